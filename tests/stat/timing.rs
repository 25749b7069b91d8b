//! Intervals, delays, repeats and endings.

use nix::sys::signal::Signal;

use super::GETPPID;
use crate::harness::{Counts, Lab, assert_near};

#[test]
fn intervals_do_not_drift() {
    let lab = Lab::new();
    let asleep = lab.start("sleep 1000");
    let counts = lab.stat(&format!("-e cs -I 20 --interval-count 50 -p {}", asleep.pid()));
    let mut late: Vec<f64> = counts
        .column("interval")
        .iter()
        .map(|time| time.parse::<f64>().unwrap() * 1e3 % 20.0)
        .collect();
    assert_eq!(late.len(), 50);
    // Were each to start when the last was printed, they would be spread evenly over the 20 ms.
    late.sort_by(f64::total_cmp);
    assert!(late[25] < 5.0, "{late:?}");
}

#[test]
fn intervals_add_up_to_the_whole() {
    let lab = Lab::new();
    let line = "sh -c './exact 1000; sleep 0.05; ./exact 2000'";
    let counts = lab
        .build("exact")
        .stat(&format!("-e {GETPPID} --filter 'comm == \"exact\"' -I 10 --summary {line}"));
    let (intervals, summary) = counts.0.into_iter().partition(|row| row.contains_key("interval"));
    let (intervals, summary) = (Counts(intervals), Counts(summary));
    assert!(intervals.0.len() > 1 && summary.0.len() == 1);
    intervals.assert_exact(GETPPID, 3000);
    summary.assert_exact(GETPPID, 3000);
}

#[test]
fn a_delay_leaves_out_the_start() {
    let lab = Lab::new();
    lab.build("exact");
    let mut rperf = lab.start(&format!(
        "rperf stat -v -j -e {GETPPID} -D 1500 sh -c './exact 11 < /dev/null; exec ./exact 22'"
    ));
    rperf.await_stderr("rperf: counting");
    rperf.finish().succeeds().counts().assert_exact(GETPPID, 22);
}

#[test]
fn a_timeout_or_a_duration_ends_the_command_without_failing() {
    let lab = Lab::new();
    for flags in ["--timeout 100", "--time 100", "0.1"] {
        assert!(
            lab.stat(&format!("-e duration_time {flags} sleep 1000")).of("duration_time") >= 1e8
        );
    }
}

#[test]
fn a_command_runs_on_after_the_last_interval() {
    let lab = Lab::new();
    let run =
        lab.run("rperf stat -j -e cs,user_time -I 10 --interval-count 1 sh -c 'sleep 0.5; exit 7'");
    // A command's time is known only at its end.
    assert_eq!(run.exits_with(7).counts().row("user_time")["counter-value"], "<not counted>");
}

#[test]
fn a_target_that_ends_before_its_timer_is_no_failure() {
    let lab = Lab::new();
    let mut shell = lab.start("sh -c 'read line'");
    let timer = format!("-p {} sleep 1000", shell.pid());
    let [counting, sampling] = [lab.attach_stat(&timer), lab.attach(&timer)];
    shell.send_line();
    assert!(counting.finish().succeeds().counts().of("task-clock") > 0.0);
    assert_eq!(sampling.finish().succeeds().report().schema, 1);
}

#[test]
fn repeats_give_the_mean_and_its_spread() {
    let lab = Lab::new();
    // Each run makes 100 calls more than the last: 100, 200 and 300.
    let line = "--pre 'echo >> runs' --post 'echo >> done' sh -c './exact $(wc -l < runs)00'";
    let counts =
        lab.build("exact").stat(&format!("-r 3 -e {GETPPID} --filter 'comm == \"exact\"' {line}"));
    counts.assert_exact(GETPPID, 200);
    assert_near("spread", counts.row(GETPPID)["variance"].as_f64().unwrap(), 28.87, 0.01);
    assert_eq!(lab.read("done"), "\n\n\n");
    lab.run("rperf stat -r 3 true")
        .succeeds()
        .says("'true' (3 runs):")
        .says(" seconds time elapsed  ( +-");
}

#[test]
fn a_commands_status_becomes_rperfs() {
    let lab = Lab::new();
    for (command, status) in [("sh -c 'exit 3'", 3), ("sh -c 'kill -KILL $$'", 137)] {
        lab.run(&format!("rperf stat {command}")).exits_with(status).says("task-clock");
    }
    lab.run("rperf stat sh -c 'kill -SEGV $$'").says("`sh` was killed by SIGSEGV");
    let missing = lab.run("rperf stat no-such-command").exits_with(127).says("no such command");
    assert!(!missing.stderr.contains("task-clock"));
}

#[test]
fn a_signal_ends_every_run_and_keeps_the_counts() {
    let lab = Lab::new();
    for flags in ["", "-r 1000", "-r 0"] {
        let rperf = lab.attach_stat(&format!("-e task-clock,duration_time {flags} sleep 1000"));
        rperf.signal(Signal::SIGTERM);
        assert!(rperf.finish().exits_with(143).counts().of("duration_time") > 0.0);
    }
}
