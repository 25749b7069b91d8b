//! Each kind of target and event is counted exactly.

use super::GETPPID;
use crate::harness::{Container, Counts, Lab, assert_near, cpus};

#[test]
#[cfg_attr(feature = "guest", ignore = "needs make and the time to copy 4 GiB")]
fn everyday_lines_work_as_typed() {
    let lab = Lab::new();
    let dd = "dd if=/dev/zero of=/dev/null bs=1M count=4096";
    let text = lab.run(&format!("rperf stat {dd}")).succeeds().says(&format!("stats for '{dd}':"));
    text.says("msec task-clock")
        .says("CPUs utilized")
        .says("branch-misses")
        .says("seconds time elapsed")
        .says("seconds sys");
    lab.run(&format!("rperf stat -e L1-dcache-loads -e instructions {dd}"))
        .succeeds()
        .says("L1-dcache-loads");
    lab.run(
        "printf 'all:\\n\\ttouch made\\n' > Makefile; rperf stat -d -d make -j && test -e made",
    )
    .succeeds()
    .says("iTLB-load-misses");

    let mut spin = lab.build("spin").start("./spin 1000");
    let pid = spin.announcement();
    lab.run(&format!("rperf stat -p {pid} sleep 0.2"))
        .succeeds()
        .says(&format!("process id '{pid}'"));
    let raw = lab.start(&format!("rperf stat -e r302 -p {pid}"));
    for line in ["-a -I 1000", "-e instructions -I 1000 -x , -o stat.csv"] {
        lab.run(&format!("timeout --preserve-status -s INT 1.5 rperf stat {line}")).succeeds();
    }
    assert_eq!(
        Counts::from_csv(&lab.read("stat.csv"), ',', &["interval"], &[]).column("event")[0],
        "instructions"
    );
    drop(spin);
    raw.finish().succeeds().says("r302");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn exact_counts_equal_perfs() {
    let lab = Lab::new();
    lab.build("exact");
    let args = "stat -j -e 'syscalls:sys_enter_getp?id,syscalls:sys_enter_write,raw_syscalls:sys_enter' ./exact 5000";
    let [ours, theirs] =
        ["rperf", "perf"].map(|tool| lab.run(&format!("{tool} {args}")).succeeds().counts());
    for event in theirs.column("event") {
        assert_near(&event, ours.of(&event), theirs.of(&event), 0.0);
    }
    theirs.assert_exact(GETPPID, 5000);
}

#[test]
fn a_tracepoint_is_counted_exactly_with_children_unless_told() {
    let lab = Lab::new();
    let line = "sh -c './exact 300; ./exact 400; true'";
    let alone = lab.build("exact").stat(&format!("-i -e {GETPPID} {line}")).of(GETPPID);
    // A shell asks for its parent too.
    assert!(alone <= 2.0);
    assert_near("calls", lab.stat(&format!("-e {GETPPID} {line}")).of(GETPPID), 700.0 + alone, 0.0);
}

#[test]
fn a_filter_applies_to_the_tracepoint_before_it() {
    let lab = Lab::new();
    let write = "syscalls:sys_enter_write";
    let events = format!(
        "-e {write} --filter 'count == 1' -e cs,{write} --filter 'count <= 2' --filter 'count >= 2' -e {write}"
    );
    let values = lab.build("exact").stat(&format!("{events} ./exact 250")).column("counter-value");
    assert_eq!([&values[0], &values[2], &values[3]], ["250.000000", "1.000000", "252.000000"]);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs hardware breakpoints")]
fn a_breakpoint_counts_the_writes_to_an_address() {
    let lab = Lab::new();
    let address: u64 = lab.build("exact").run("./exact").stdout.trim().parse().unwrap();
    let event = format!("mem:{address:#x}:w:u");
    lab.stat(&format!("-e {event} ./exact 321")).assert_exact(&event, 321);
}

#[test]
fn an_event_that_is_refused_costs_the_others_nothing() {
    let lab = Lab::new();
    lab.build("exact");
    for events in [
        format!("1:999,{GETPPID}"),
        format!("{{1:999,{GETPPID}}}"),
        format!("{{cs,1:999,{GETPPID}}}"),
    ] {
        let counts = lab.stat(&format!("-e '{events}' ./exact 50"));
        assert_eq!(counts.row("1:999")["counter-value"], "<not supported>");
        counts.assert_exact(GETPPID, 50);
    }
}

#[test]
fn an_event_that_never_ran_is_not_counted() {
    let lab = Lab::new();
    let asleep = lab.start("sleep 1000");
    lab.run(&format!("until grep -q 'sleep) S' /proc/{}/stat; do sleep 0.01; done", asleep.pid()));
    let text = lab
        .run(&format!("rperf stat -p {} 0.05", asleep.pid()))
        .succeeds()
        .says("<not counted> msec task-clock");
    assert!(
        !text.stderr.contains("NaN")
            && !text.stderr.contains("inf")
            && !text.stderr.contains(" # "),
        "{}",
        text.stderr
    );
}

#[test]
fn a_process_is_counted_once_in_every_thread_until_it_ends() {
    let lab = Lab::new();
    let mut crowd = lab.build("crowd").start("./crowd 150");
    // Threads are still being born.
    let rperf = lab.attach_stat(&format!("-e {GETPPID} -p {}", crowd.announcement()));
    crowd.send_line();
    rperf.finish().succeeds().counts().assert_exact(GETPPID, 150 * 100);
}

#[test]
fn threads_are_counted_singly_or_each_in_its_row() {
    let lab = Lab::new();
    let mut crowd = lab.build("crowd").start("./crowd 10");
    let [pid, _] = [crowd.announcement(), crowd.announcement()];
    let thread = lab.run(&format!("ls /proc/{pid}/task | grep -vx {pid} | head -1")).stdout;
    let one = lab.attach_stat(&format!("-e {GETPPID} -t {thread}"));
    let each = lab.attach_stat(&format!("-e {GETPPID} --per-thread -p {pid}"));
    crowd.send_line();
    one.finish().succeeds().counts().assert_exact(GETPPID, 100);
    let each = each.finish().succeeds().counts();
    assert_eq!(
        each.column("counter-value"),
        [["100.000000"; 10].as_slice(), &["0.000000"]].concat()
    );
    assert_eq!(each.column("thread")[10], format!("crowd-{pid}"));
}

#[test]
fn whole_cpus_are_counted_and_split() {
    let lab = Lab::new();
    let cpu = *cpus().last().unwrap();
    let ours = format!("-e {GETPPID} --filter 'comm == \"exact\"' taskset -c {cpu} ./exact 400");
    lab.build("exact");
    for flags in [
        "-a".to_owned(),
        format!("-C {cpu}"),
        "-a --per-core".to_owned(),
        "-a --per-socket".to_owned(),
    ] {
        lab.stat(&format!("{flags} {ours}")).assert_exact(GETPPID, 400);
    }
    let each = lab.stat(&format!("-a -A {ours}"));
    for (label, count) in each.column("cpu").into_iter().zip(each.column("counter-value")) {
        assert_eq!(count, if label == cpu.to_string() { "400.000000" } else { "0.000000" });
    }
    // With no target it is the whole machine.
    let utilized = lab.stat("0.3").row("cpu-clock")["metric-value"].as_f64().unwrap();
    assert_near("CPUs", utilized / each.0.len() as f64, 1.0, 0.3);
}

#[test]
fn cgroups_go_to_the_events_before_them() {
    let lab = Lab::new();
    let container = Container::new();
    require!(container.is_some(), "a writable cgroup v2 hierarchy");
    let container = container.unwrap();
    let (id, event) = (&container.id[..12], format!("-e {GETPPID} --filter 'comm == \"exact\"'"));
    lab.build("exact");
    for (flags, expected) in [
        (format!("-G {id} {event} {event}"), [70, 70]),
        (format!("{event} {event} -G {id}"), [70, 70]),
        (format!("{event} {event} -G ,{id}"), [100, 70]),
        (format!("{event} -G {id} -a {event}"), [70, 100]),
    ] {
        let mut inside = container.start(&lab, "./exact 70");
        let rperf = lab.attach_stat(&flags);
        lab.run("./exact 30").succeeds();
        inside.send_line();
        inside.finish().succeeds();
        let counts = rperf.finish().succeeds().counts();
        assert_eq!(
            counts.column("counter-value"),
            expected.map(|count| format!("{count}.000000")),
            "{flags}"
        );
        assert_eq!(
            counts.column("cgroup"),
            expected.map(|count| if count == 70 { id } else { "" })
        );
    }
}

#[test]
fn every_event_is_counted_in_each_cgroup_that_a_pattern_matches() {
    let lab = Lab::new();
    let container = Container::new();
    require!(container.is_some(), "a writable cgroup v2 hierarchy");
    let container = container.unwrap();
    let mut inside = container.start(lab.build("exact"), "./exact 70");
    let event = format!("-e {GETPPID} --filter 'comm == \"exact\"'");
    let rperf = lab.attach_stat(&format!(
        "{event} --for-each-cgroup '/,.*{}[^/]*$' 1000",
        &container.id[..12]
    ));
    lab.run("./exact 30").succeeds();
    inside.send_line();
    inside.finish().succeeds();
    rperf.press_ctrl_c();
    let counts = rperf.finish().succeeds().counts();
    assert_eq!(counts.column("counter-value"), ["100.000000", "70.000000"]);
    assert!(counts.column("cgroup")[1].contains(&container.id), "{counts:?}");
}

#[test]
fn a_cgroups_events_run_no_longer_than_rperf_beside_other_events() {
    let lab = Lab::new();
    // With these on the CPUs, the kernel's clock of a cgroup leaps by the time since its last use.
    let _others = lab.attach_stat("-a -e cs 1000");
    for _ in 0..3 {
        lab.run("sleep 0.5").succeeds();
        let start = std::time::Instant::now();
        let counts = lab.stat("-a -A -e cs -G / sleep 0.01");
        let most = start.elapsed().as_nanos() as f64;
        for row in &counts.0 {
            let [time, share] =
                ["event-runtime", "pcnt-running"].map(|it| row[it].as_f64().unwrap());
            assert!(time < most && share > 99.0, "{row:?} in {most} ns");
        }
    }
}

#[test]
fn clusters_and_caches_split_the_cpus_and_a_table_lists_each_run() {
    let lab = Lab::new();
    for (flag, key, mark) in
        [("--per-cluster", "cluster", "-CLS"), ("--per-cache=L1", "cache", "-L1-ID")]
    {
        let counts = lab.stat(&format!("-a {flag} -e cpu-clock true"));
        let sizes = counts.column("aggregate-number");
        let online: usize = lab.run("getconf _NPROCESSORS_ONLN").stdout.trim().parse().unwrap();
        assert_eq!(sizes.iter().map(|it| it.parse::<usize>().unwrap()).sum::<usize>(), online);
        assert!(counts.column(key).iter().all(|label| label.contains(mark)), "{counts:?}");
    }
    let text = lab.run("rperf stat -n -r 3 --table true").succeeds().stderr;
    let times =
        text.lines().filter(|line| line.ends_with('#')).map(|line| line.split_whitespace().next());
    let times: Vec<f64> = times.map(|time| time.unwrap().parse().unwrap()).collect();
    let mean: f64 = text
        .split("Final result:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(times.len(), 3, "{text}");
    assert_near("the mean", times.iter().sum::<f64>() / 3.0, mean, mean * 0.05);
}

#[test]
fn the_tools_own_times_are_the_targets() {
    let lab = Lab::new();
    let events = "-e duration_time,user_time,system_time";
    let mut shell =
        lab.build("spin").start("sh -c 'echo 1; read line; ./spin 0.5; echo 2; read line'");
    shell.announcement();
    let attached = lab.attach_stat(&format!("{events} -p {}", shell.pid()));
    shell.send_line();
    let _pid_then_done = [shell.announcement(), shell.announcement()];
    attached.press_ctrl_c();
    for counts in [attached.finish().succeeds().counts(), lab.stat(&format!("{events} ./spin 0.5"))]
    {
        assert_near("time", (counts.of("user_time") + counts.of("system_time")) / 1e9, 0.5, 0.08);
        assert!(
            counts.of("user_time") > counts.of("system_time") && counts.of("duration_time") > 0.5e9
        );
    }
}

#[test]
fn tracefs_is_found_anywhere_and_is_not_left_mounted() {
    let lab = Lab::new();
    let unmount =
        "grep ' tracefs ' /proc/mounts | cut -d' ' -f2 | while read path; do umount $path; done";
    let stat = format!(
        "cat /proc/mounts > before; rperf stat -j -e {GETPPID} sh -c 'cat /proc/mounts > during; ./exact 9'"
    );
    lab.build("exact");
    for mount in ["true", "mkdir 'odd place'; mount -t tracefs none 'odd place'"] {
        std::fs::write(
            lab.path("script"),
            format!("{unmount}\n{mount}\n{stat}\ncat /proc/mounts > after"),
        )
        .unwrap();
        assert!(lab.run("unshare --mount sh script").succeeds().counts().of(GETPPID) >= 9.0);
        assert_eq!(
            [lab.read("during"), lab.read("after")],
            [lab.read("before"), lab.read("before")]
        );
        assert_eq!(lab.read("before").contains(" tracefs "), mount != "true");
    }
}

#[test]
fn the_limit_on_open_files_is_raised_or_the_need_is_named() {
    let lab = Lab::new();
    let mut crowd = lab.build("crowd").start("./crowd 99");
    let [pid, _] = [crowd.announcement(), crowd.announcement()];
    let stat = format!("rperf stat -j -e cs,faults,task-clock -p {pid} 0.01");
    assert_eq!(lab.run(&format!("ulimit -Sn 64; {stat}")).succeeds().counts().0.len(), 3);
    let refused =
        lab.run(&format!("ulimit -n 64; {stat}")).exits_with(1).says("cannot open 300 counters");
    let needed = refused.figure_before(" open files");
    lab.run(&format!("ulimit -n {needed}; {stat}")).succeeds();

    let limits =
        lab.run("ulimit -Sn 64; rperf stat -r 2 -e cs sh -c 'ulimit -n'").succeeds().stdout;
    assert_eq!(limits, "64\n64\n");
}
