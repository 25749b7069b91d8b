//! The figures are true, and every sample is accounted for.

use std::collections::HashSet;

use nix::sys::signal::Signal;

use crate::harness::{Finished, Folded, Lab, Steal, assert_near};

/// The CPU time that the `timed` workload wrote to the file `used`.
fn seconds_used(lab: &Lab) -> f64 {
    lab.read("used").parse::<f64>().unwrap() / 1e9
}

/// The samples that the kernel program counted, apart from the tables.
fn reached(run: &Finished) -> f64 {
    run.figure_before(" samples reached the program")
}

#[test]
fn shares_and_the_number_of_samples_are_true() {
    let lab = Lab::new();
    lab.build("shares").build("timed");
    let steal = Steal::start();
    let report = lab.profile("./timed used ./shares 3");
    let (used, stolen) = (seconds_used(&lab), steal.seconds());
    for (function, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        assert_near(
            function,
            report.row(function).self_percent,
            share,
            3.0 + 100.0 * stolen / used,
        );
    }
    // Stolen time can only add samples.
    let expected = (used + stolen / 2.0) * 999.0;
    assert_near("samples", report.samples as f64, expected, (used * 0.03 + stolen / 2.0) * 999.0);
    assert_eq!(report.weight, report.samples * (1_000_000_000 / 999));
}

#[test]
fn processes_shorter_than_a_period_get_their_time() {
    let lab = Lab::new();
    lab.build("brief").build("timed");
    let steal = Steal::start();
    let report = lab.profile("./timed used ./brief 5000 0.0005");
    let (used, stolen) = (seconds_used(&lab), steal.seconds());
    assert_near("time", report.seconds(|_| true), used + stolen / 2.0, used * 0.1 + stolen / 2.0);
    let unnamed = report.seconds(|row| row.dso == "[unknown]");
    assert!(unnamed < used * 0.01, "{unnamed} s have no file");
    assert!(report.seconds(|row| row.dso.starts_with("ld-")) > 0.0);
}

#[test]
fn a_task_that_naps_does_not_fall_into_step_with_the_samples() {
    let lab = Lab::new();
    lab.build("naps").build("timed");
    for microseconds in [50, 100, 140] {
        let report = lab.profile(&format!("./timed used ./naps {microseconds}"));
        // In step, it gets a fifth. A CPU's way out of idle is charged to it, but sampled as idle.
        let seen = (report.samples + report.lost["unsampled"]) as f64 / 999.0;
        assert!(seen > seconds_used(&lab) * 0.7, "{microseconds}: {seen}");
    }
}

#[test]
fn a_sleeping_target_loses_nothing_to_idle_cpus() {
    let lab = Lab::new();
    let mut asleep = lab.start("sh -c 'echo 1; read line'");
    asleep.announcement();
    let report = lab.profile(&format!("-F 20000 -p {} 1", asleep.pid()));
    assert_eq!((report.samples, report.lost["unsampled"]), (0, 0));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn the_top_rows_of_dd_agree_with_perf() {
    let lab = Lab::new();
    let dd = lab.start("dd if=/dev/urandom of=/dev/null bs=1M");
    // At the same time, at rates that do not keep in step.
    let perf = lab.start(&format!(
        "perf record -o perf.data -q -N --no-bpf-event -e cpu-clock -F 4001 -p {} sleep 4",
        dd.pid()
    ));
    let report = lab.profile(&format!("-F 4999 -p {} 4", dd.pid()));
    perf.finish().succeeds();
    let table = lab.run("perf report -i perf.data --stdio -q --sort symbol").succeeds().stdout;
    let in_perf = |symbol: &str| {
        let line = table.lines().find(|line| line.split_whitespace().nth(2) == Some(symbol));
        line.map_or(0.0, |line| line.trim().split_once('%').unwrap().0.parse().unwrap())
    };
    assert!(report.rows[0].kernel && report.rows[0].self_percent > 10.0);
    for row in &report.rows[..5] {
        assert_near(&row.symbol, row.self_percent, in_perf(&row.symbol), 3.0);
    }
}

#[test]
fn a_hot_loop_is_added_up_in_the_kernel() {
    let lab = Lab::new();
    let run = lab.build("spin").run("rperf profile -v --format json ./spin 8").succeeds();
    assert!(run.figure_before("%) crossed to user space") < 1.0, "{}", run.stderr);
    assert_near("samples", run.report().samples as f64, reached(&run), 0.0);
}

#[test]
fn more_stacks_than_the_tables_hold_are_all_kept_and_never_merged() {
    let lab = Lab::new();
    lab.build("paths");
    let run = lab.run("rperf profile -v -c 100000 --slice 1m -o out.folded ./paths 2").succeeds();
    assert!(run.figure_before(" of them for want of a slot") > 1000.0, "{}", run.stderr);
    let folded = Folded::parse(&lab.read("out.folded"));
    assert_near("samples", (folded.weight() / 100_000) as f64, reached(&run), 0.0);

    // The leaf is counted apart from its callers, so a merged stack would have the wrong one.
    let mut paths = HashSet::new();
    for (frames, _) in &folded.0 {
        let calls: Vec<_> =
            frames.iter().filter(|frame| ["left", "right"].contains(&frame.as_str())).collect();
        let leaf = frames.iter().find(|frame| ["even", "odd"].contains(&frame.as_str()));
        if let Some(leaf) = leaf.filter(|_| calls.len() == 16) {
            let rights = calls.iter().filter(|call| **call == "right").count();
            assert_eq!(leaf, ["even", "odd"][rights % 2], "{frames:?}");
            paths.insert(calls);
        }
    }
    assert!(paths.len() > 5000, "only {} paths", paths.len());
}

#[test]
fn samples_lost_to_a_full_ring_are_counted() {
    let lab = Lab::new();
    lab.build("paths");
    let mut shell =
        lab.start("sh -c 'read line; ./paths 0.5 > /dev/null; echo 1; read line; ./paths 4'");
    let rperf = lab.attach(&format!("-F 15000 -p {}", shell.pid()));
    // The first run gives the kernel the program's tables.
    shell.send_line();
    shell.announcement();
    rperf.signal(Signal::SIGSTOP);
    shell.send_line();
    shell.finish().succeeds();
    rperf.signal(Signal::SIGCONT);
    let run = rperf.finish().succeeds().says("kernel: the ring of CPU");
    let report = run.report();
    assert!(report.lost["ring_full"] > 0 && report.has("odd"));
    assert_near("samples", (report.samples + report.lost["ring_full"]) as f64, reached(&run), 0.0);
}

#[test]
fn what_the_kernel_never_delivered_is_shown_as_unsampled() {
    let lab = Lab::new();
    lab.build("unseen").build("timed");
    let report = lab.profile("./timed used ./unseen");
    let unsampled = report.lost["unsampled"];
    assert!(unsampled > 100, "{unsampled}");
    // It never sleeps, so it held a CPU for between its CPU time and the time that went by. If it
    // shares that CPU, a gap with another task at both ends is not put down to it.
    let bounds = seconds_used(&lab) * 0.8..report.duration_ns as f64 / 1e9 * 1.01;
    let accounted = (report.samples + unsampled) as f64 / 999.0;
    assert!(bounds.contains(&accounted), "{accounted} is not in {bounds:?}");
}

#[test]
fn samples_of_other_events_are_weighted_by_their_period() {
    let lab = Lab::new();
    lab.build("faults");
    let every = lab.profile("-e page-faults ./faults");
    assert_near("faults", every.row("touch_pages").self_weight as f64, 20_000.0, 2.0);
    let some = lab.profile("-e faults -c 50 ./faults");
    assert_eq!(some.weight, some.samples * 50);
    assert_near("faults", some.row("touch_pages").self_weight as f64, 20_000.0, 1000.0);
}

#[test]
fn a_modifier_keeps_one_mode_and_loses_nothing() {
    let lab = Lab::new();
    let line = "sh -c './spin 0.3; timeout 0.5 dd if=/dev/urandom of=/dev/null bs=1M; true'";
    let steal = Steal::start();
    let user = lab.build("spin").profile(&format!("-e cpu-clock:u {line}"));
    assert!(user.rows.iter().all(|row| !row.kernel) && user.has("hot_loop"));
    assert!((user.lost["unsampled"] as f64) < 100.0 + steal.seconds() * 999.0);
    let kernel = lab.profile(&format!("-e cpu-clock:k {line}"));
    assert!(
        kernel.rows.iter().all(|row| row.kernel || row.self_samples == 0) && kernel.samples > 100
    );
    assert!(kernel.rows.iter().any(|row| !row.kernel), "their callers in user space are missing");
}

#[test]
fn a_rate_above_the_kernels_limit_is_clamped_with_a_warning() {
    let lab = Lab::new();
    let limit = std::fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate").unwrap();
    let limit = limit.trim().parse::<u64>().unwrap().min(100_000);
    // On one CPU and for next to no time, since such a rate slows the machine.
    for rate in ["-F 50000000", "-c 1"] {
        let run = lab.run(&format!("rperf profile --format json -C 0 {rate} 1ms")).succeeds();
        assert_eq!(run.says("warning:").report().frequency, Some(limit));
    }
}
