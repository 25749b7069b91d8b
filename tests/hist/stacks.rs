//! Profiles of tracepoints, of functions and of waits.

use crate::harness::{Folded, Lab, assert_near};

fn weight(folded: &Folded, path: &[&str]) -> u64 {
    let is_whole =
        |frames: &[&str]| frames.iter().find(|it| !it.starts_with('[')) == Some(&"_start");
    folded
        .filter(|frames| is_whole(frames) && frames.windows(path.len()).any(|run| run == path))
        .weight()
}

#[test]
fn every_hit_of_a_tracepoint_counts_under_its_stack() {
    let lab = Lab::new();
    let hits = lab.build("reads").folded("-e syscalls:sys_enter_read ./reads 100");
    assert_eq!(
        [weight(&hits, &["main", "small", "ask"]), weight(&hits, &["main", "large", "ask"])],
        [200, 100]
    );
    let bytes =
        lab.folded("-e syscalls:sys_exit_read --value ret --filter 'ret != 832' ./reads 100");
    assert_eq!(
        [weight(&bytes, &["small"]), weight(&bytes, &["large"]), bytes.weight()],
        [10_100, 409_600, 419_700]
    );

    let switches = lab.build("calls").folded("-e sched:sched_switch ./calls");
    assert!(
        weight(&switches, &["main", "recurse"]) >= 28
            && switches.hottest().last() == Some(&"__schedule_[k]"),
        "{switches:#?}"
    );
}

#[test]
fn every_call_of_a_function_counts_under_its_stack() {
    let lab = Lab::new();
    // Folded stacks are of the event that was written first.
    let calls = lab.build("calls").folded("-e func:./calls:recurse,cs ./calls");
    for depth in 1..=3 {
        let path = [&["main"], &["recurse"].repeat(depth)[..]].concat();
        let whole = calls.filter(|frames| frames[0] == "_start" && frames.ends_with(&path));
        assert_eq!(whole.weight(), 10, "{calls:#?}");
    }
    assert_eq!(calls.weight(), 30);
}

#[test]
fn wall_time_is_running_and_blocked_under_the_right_stacks() {
    let lab = Lab::new();
    lab.build("sleeps").run("rperf record --wall ./sleeps wall").succeeds();
    let (report, folded) =
        (lab.report(""), Folded::parse(&lab.run("rperf report --format folded").stdout));
    assert_near("the time", report.weight as f64, report.duration_ns as f64, 5e7);
    // What others have taken of its CPU is no part of the answer.
    let ready = folded.filter(|frames| frames[0] != "[runnable]").weight() as f64;
    for (state, path, percent) in
        [("[running]", ["main", "compute"], 30.0), ("[blocked]", ["main", "rest"], 70.0)]
    {
        let own = weight(&folded.filter(|frames| frames[0] == state), &path);
        assert_near(state, 100.0 * own as f64 / ready, percent, 3.0);
    }
}

#[test]
fn a_thread_that_sleeps_throughout_is_off_cpu_for_the_whole_run() {
    let lab = Lab::new();
    let mut sleeper = lab.build("sleeps").start("./sleeps always");
    let pid = sleeper.announcement();
    lab.run(&format!("until grep -q '^State:.S' /proc/{pid}/status; do :; done")).succeeds();
    lab.run(&format!("rperf record --off-cpu -p {pid} 500ms")).succeeds();
    let folded = Folded::parse(&lab.run("rperf report --format folded").stdout);
    assert_eq!(
        weight(&folded, &["main", "listen_for_ever"]),
        lab.report("").duration_ns,
        "{folded:?}"
    );
    assert_eq!(lab.profile(&format!("--off-cpu --state D -p {pid} 100ms")).samples, 0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "rperf starts too slowly there")]
fn threads_that_block_while_rperf_starts_have_whole_stacks() {
    let lab = Lab::new();
    let mut settlers = lab.build("settlers").start("./settlers 4000");
    let report = lab.profile(&format!("--off-cpu -p {} 1", settlers.announcement()));
    assert!(report.row("settle").total_percent > 50.0, "{report:#?}");
    assert_eq!(report.whole_stacks, Some(1.0));
}

#[test]
fn a_zombie_does_not_wait() {
    let lab = Lab::new();
    let mut parent = lab.start("sh -c 'sleep 0.1 & echo $!; exec sleep 600'");
    let zombie = parent.announcement();
    lab.run(&format!("until grep -q '^State:.Z' /proc/{zombie}/status; do :; done")).succeeds();
    lab.run("rperf record --off-cpu -a 100ms").succeeds();
    let of = |pid: String| lab.report(&format!("--pid {pid}")).rows.len().min(1);
    assert_eq!([of(parent.pid().to_string()), of(zombie.to_string())], [1, 0]);
}

#[test]
fn short_blocks_can_be_left_out() {
    let lab = Lab::new();
    let line = "sh -c 'exec ./sleeps peaks > /dev/null'";
    let long = lab.build("sleeps").profile(&format!("--off-cpu --min-block 45ms --state S {line}"));
    assert!((10..15).contains(&long.samples) && long.weight >= 499_000_000, "{long:?}");
    assert!(lab.profile(&format!("--off-cpu {line}")).samples >= 99);
}

#[test]
fn a_wait_is_in_each_slice_that_it_lasts_through() {
    let lab = Lab::new();
    lab.run("rperf record --off-cpu --slice 100ms sleep 1").succeeds();
    assert_near("the wait", lab.report("--time 0.3,0.6").weight as f64 / 1e9, 0.3, 0.1);
}

#[test]
fn a_wait_is_one_row_whenever_it_began() {
    let lab = Lab::new();
    let mut pollers = lab.build("pollers").start("./pollers");
    let report = lab.profile(&format!("--off-cpu -p {} 1s", pollers.announcement()));
    assert!(report.rows[0].self_percent > 90.0, "{:#?}", &report.rows[..3]);
    assert_near("the time", report.weight as f64 / 1e9, 2.0, 0.3);
}
