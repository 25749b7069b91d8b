//! `rperf record`.

use crate::harness::{Lab, assert_near};

#[test]
fn it_prints_one_line_and_takes_perfs_idle_flags() {
    let lab = Lab::new();
    let dd = "dd if=/dev/urandom of=/dev/null bs=1M count=16 status=none";
    for flags in ["-f", "-g -m 8 -z -N -B", "--compression-level=3 -F 499 -o rperf.data"] {
        let run = lab.run(&format!("rperf record {flags} {dd}")).succeeds();
        let report = lab.report("");
        assert_eq!((&*run.stdout, run.stderr.lines().count()), ("", 1), "{}", run.stderr);
        run.says("Wrote rperf.data (").says(&format!(" {} samples", report.samples));
        assert!(report.rows[0].kernel && report.rows[0].comm == "dd");
    }
    assert_eq!(lab.run(&format!("rperf record -q {dd}")).succeeds().stderr, "");
    lab.run("rperf record sh -c 'exit 3'").exits_with(3).says("Wrote");
}

#[test]
fn each_event_gets_its_own_table() {
    let lab = Lab::new();
    lab.build("faults").build("spin");
    lab.run("rperf record -e cpu-clock -e page-faults sh -c './faults; ./spin 0.3'").succeeds();
    let both = lab.report("");
    both.assert_hot("hot_loop", 0.3);
    for faults in [&both.more_events[0], &lab.report("--event page-faults")] {
        assert_eq!((&*faults.event, faults.frequency), ("page-faults", None));
        assert_near("faults", faults.row("touch_pages").self_weight as f64, 20_000.0, 200.0);
    }
    assert_eq!(lab.run("rperf report").succeeds().stdout.matches("# Event:").count(), 2);
    lab.run("rperf report --event cycles").exits_with(2).says("it has cpu-clock, page-faults");
}

#[test]
fn command_lines_are_kept_only_when_asked_for() {
    let lab = Lab::new();
    let line = "sh -c './spin 0.2 secret; ./spin 0.01 other'";
    lab.build("spin").run(&format!("rperf record {line}")).succeeds();
    lab.run("zcat < rperf.data | grep -c '0.2 secret'").exits_with(1);
    lab.run("rperf report --sort cmdline").succeeds().says("--args");
    lab.run(&format!("rperf record --args {line}")).succeeds();
    let rows = lab.run("rperf report -q -t '|' --no-children --sort cmdline").succeeds().stdout;
    let lines: Vec<&str> = rows.lines().map(|row| row.split_once('|').unwrap().1).collect();
    assert!(lines[0] == "./spin 0.2 secret" && lines.contains(&"./spin 0.01 other"), "{rows}");
}

#[test]
fn children_the_start_or_a_mode_can_be_left_out() {
    let lab = Lab::new();
    lab.build("first_build").build("other_build");
    lab.run("rperf record -i sh -c './first_build 0.2; exec ./other_build 0.2'").succeeds();
    assert!(!lab.report("").has("first_build"));
    lab.report("").assert_hot("other_build", 0.2);

    lab.run("rperf record -D 900 sh -c './first_build 0.05; sleep 1; ./other_build 0.2'")
        .succeeds();
    assert!(!lab.report("").has("first_build"));
    lab.report("").assert_hot("other_build", 0.2);

    for (flag, in_kernel) in [("--all-user", false), ("--all-kernel", true)] {
        let line = "sh -c './first_build 0.1; head -c 9999999 /dev/urandom > /dev/null'";
        lab.run(&format!("rperf record {flag} {line}")).succeeds();
        let rows = lab.report("--no-children").rows;
        assert!(!rows.is_empty() && rows.iter().all(|row| row.kernel == in_kernel), "{flag}");
    }
    assert_eq!(lab.profile("--all-user -e page-faults:k true").event, "page-faults:u");
}

#[test]
fn the_whole_machine_can_be_told_by_cpu() {
    let lab = Lab::new();
    let cpu = crate::harness::cpus()[0];
    lab.build("spin").run(&format!("rperf record -a taskset -c {cpu} ./spin 0.3 ours")).succeeds();
    let rows = lab.run("rperf report -q -t, --sort=cpu --comms ours --percentage relative");
    assert_eq!(rows.succeeds().stdout, format!("100.00%,100.00%,{cpu:03}\n"));
}
