//! Turns on a CPU, blocks, and waits for a CPU.

use crate::harness::{Container, Histograms, Lab, assert_near, cpus};

#[test]
fn two_lengths_of_sleep_are_two_peaks() {
    let lab = Lab::new();
    let run = lab.build("sleeps").hist("offcpu sh -c 'exec ./sleeps peaks > times'");
    let blocks = run.only();
    // It may also have waited for the disk, for a moment.
    let naps = blocks.count_within(1_900_000..i64::MAX);
    assert!(naps >= 100 && blocks.count <= 102, "{blocks:?}");
    assert!(
        blocks.count_within(1_900_000..40_000_000) >= 88
            && blocks.count_within(49_000_000..i64::MAX) >= 10
    );

    let mut own: Vec<f64> = lab.read("times").lines().map(|line| line.parse().unwrap()).collect();
    own.sort_by(f64::total_cmp);
    // Its own clock also has the wait for a CPU, and the way in and out of the kernel.
    for (found, by_clock) in [(blocks.p50, own[49]), (blocks.p99, own[98])] {
        assert_near("a percentile", found.unwrap() as f64, by_clock, by_clock / 100.0 + 150_000.0);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow there")]
fn one_stall_among_many_short_waits_has_its_stack() {
    let lab = Lab::new();
    let run = lab.build("sleeps").hist("offcpu --over 10ms ./sleeps stall");
    assert!(
        run.only().count > 99_000 && run.only().p50 < Some(1_000_000),
        "{:?}",
        run.only().count
    );
    let stall = run.slowest.iter().find(|slow| slow.user_symbols().contains(&"stall")).unwrap();
    assert!(stall.value >= 49_900_000 && stall.comm.as_deref() == Some("sleeps"));
    assert!(
        stall.user_symbols()[0] == "_start" && stall.stack[0].symbol == "__schedule",
        "{stall:?}"
    );
    assert!(run.slowest.iter().all(|slow| slow.value > 10_000_000));
}

#[test]
fn every_switch_is_a_turn_and_a_wait_for_a_cpu() {
    let lab = Lab::new();
    let (tool, turns) = if cfg!(feature = "guest") { ("rperf", 5000) } else { ("perf", 510_000) };
    let counted =
        format!("taskset -c {} {tool} stat -x, -o counted -e cs ./volley {turns}", cpus()[0]);
    let run = lab
        .build("volley")
        .hist(&format!("sched_switch --by comm --filter 'comm == volley' {counted}"));
    let by_counter: f64 =
        lab.read("counted").lines().find_map(|it| it.split(',').next()?.parse().ok()).unwrap();
    // Some kernels do not tell of the switches from a few of their tasks.
    let untold = run.lost["unpaired"] as f64;
    assert!(by_counter >= 2.0 * f64::from(turns) && untold < by_counter / 1000.0, "{untold}");
    assert_eq!([run.lost["full"], run.lost["skipped"]], [0, 0]);
    let [on_cpu, off_cpu, runq] = &run.all[..] else { panic!("{run:#?}") };
    assert_eq!([&on_cpu.name, &off_cpu.name, &runq.name], ["on-cpu", "off-cpu", "runq"]);
    // A counter misses each process's last switch.
    assert_near("turns", on_cpu.count as f64 + untold, by_counter, 10.0);
    assert_near("waits", runq.count as f64 + untold, by_counter, 10.0);
    assert!(off_cpu.count > 0 && off_cpu.count < on_cpu.count);
}

#[test]
fn attaching_to_a_running_program_invents_no_wait() {
    let lab = Lab::new();
    let sleeper = lab.build("sleeps").start("./sleeps stall");
    let waited = || {
        let accounts = std::fs::read_to_string(format!("/proc/{}/schedstat", sleeper.pid()));
        accounts.ok()?.split(' ').nth(1)?.parse::<i64>().ok()
    };
    let before = waited();
    require!(before.is_some(), "the scheduler's accounts");
    let run = lab.hist(&format!("runq -p {} 100ms", sleeper.pid()));
    let by_kernel = waited().unwrap() - before.unwrap();
    assert!(
        run.only().count > 0 && run.only().max < Some(by_kernel + 10_000_000),
        "{:?}",
        run.only().max
    );
}

#[test]
fn a_preempted_thread_waits_and_the_idle_task_does_not() {
    let lab = Lab::new();
    let spin = format!("taskset -c {} ./spin 0.5", cpus()[0]);
    let run = lab.build("spin").hist(&format!(
        "runq -a --by comm,pid sh -c '{spin} first & {spin} second; wait; sleep 0.1'"
    ));
    // Each waits while the other runs.
    assert!(run.with("first").sum > 400_000_000 && run.with("second").sum > 400_000_000);
    assert!(!run.all.iter().any(|it| it.key["comm"].as_str().unwrap().starts_with("swapper")));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs runqlat")]
fn two_busy_threads_wait_as_runqlat_says() {
    let lab = Lab::new();
    let spin = format!("taskset -c {} ./spin 100", cpus()[0]);
    let (_other, mut own) = (lab.build("spin").start(&spin), lab.start(&spin));
    let pid = own.announcement();
    let mut rperf = lab.start(&format!("rperf hist runq -v --format json -p {pid}"));
    rperf.await_stderr("rperf: tracing");
    let peer = lab.run(&format!("PATH=$PATH:/usr/sbin runqlat -p {pid} 3 1")).succeeds().stdout;
    rperf.press_ctrl_c();
    let run = Histograms::parse(&rperf.finish().succeeds().stdout);

    // `LOW -> HIGH : COUNT`, in microseconds.
    let rows: Vec<Vec<i64>> = (peer.lines().filter(|line| line.contains("->")))
        .map(|line| line.split_whitespace().filter_map(|word| word.parse().ok()).collect())
        .collect();
    let all: i64 = rows.iter().map(|row| row[2]).sum();
    assert!(all > 50, "{peer}");
    let mut so_far = 0;
    for row in rows {
        so_far += row[2];
        let own = run.only().count_within(0..(row[1] + 1) * 1000) as f64 / run.only().count as f64;
        let below = so_far as f64 / all as f64;
        assert_near(&format!("the share up to {} µs of {peer}", row[1]), own, below, 0.15);
    }
}

#[test]
fn the_target_is_the_thread_that_waits_whoever_wakes_it() {
    let lab = Lab::new();
    let container = Container::new();
    require!(container.is_some(), "cgroup v2");
    let container = container.unwrap();
    lab.build("calls").build("spin");
    let _bystander = lab.start("./spin 100");
    let inside =
        format!("sh -c 'echo $$ > {}/inner/cgroup.procs; exec ./calls'", container.path.display());
    let run =
        lab.hist(&format!("offcpu --by comm,cgroup -G {} {inside}", container.path.display()));
    assert!((45..=55).contains(&run.with("calls").count), "{run:#?}");
    assert!(
        run.all
            .iter()
            .all(|it| it.key["comm"] != "spin" && it.key["cgroup"].as_str().unwrap().len() > 1)
    );
}
