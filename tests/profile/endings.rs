//! However a measurement ends, it gives its result and the right status.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::Lab;

#[test]
fn a_commands_status_becomes_rperfs() {
    let lab = Lab::new();
    lab.build("spin");
    for (ending, status) in [("exit 3", 3), ("kill -KILL $$", 137), ("kill -TERM $$", 143)] {
        let run = lab.run(&format!("rperf profile --format json sh -c './spin 0.2; {ending}'"));
        run.exits_with(status).report().assert_hot("hot_loop", 0.2);
    }
}

#[test]
fn a_command_that_cannot_run_leaves_the_earlier_recording() {
    let lab = Lab::new();
    lab.run("echo earlier > rperf.data");
    for (command, status) in [("no-such-command", 127), ("./rperf.data", 126)] {
        let run = lab.run(&format!("rperf profile {command}")).exits_with(status).says(command);
        assert_eq!(run.stdout, "");
    }
    assert_eq!(lab.files(), ["rperf.data"]);
    assert_eq!(lab.read("rperf.data"), "earlier\n");
}

#[test]
fn a_duration_ends_it_and_flags_may_follow() {
    let lab = Lab::new();
    let mut spin = lab.build("spin").start("./spin 1000");
    let pid = spin.announcement();
    for args in [format!("-p {pid} 0.3"), format!("300ms --pid={pid} -F 499")] {
        let report = lab.profile(&args);
        assert!(report.duration_ns >= 300_000_000 && report.has("hot_loop"));
    }
}

#[test]
fn a_command_that_outlasts_the_duration_is_ended_without_failing() {
    let lab = Lab::new();
    assert!(lab.build("spin").profile("0.3 ./spin 1000").has("hot_loop"));
}

#[test]
fn a_signal_ends_it_with_a_result() {
    let lab = Lab::new();
    lab.build("spin");
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let mut shell = lab.start("sh -c 'read line; ./spin 0.2; echo 1; read line'");
        let rperf = lab.attach(&format!("-p {}", shell.pid()));
        shell.send_line();
        let _pid_then_done = [shell.announcement(), shell.announcement()];
        rperf.signal(signal);
        rperf.finish().succeeds().says("Wrote rperf.data").report().assert_hot("hot_loop", 0.2);
    }
}

#[test]
fn under_nohup_a_hangup_does_not_end_it() {
    let lab = Lab::new();
    let line =
        "trap '' HUP; rperf profile --format json sh -c 'kill -HUP $PPID; sleep 0.5; exit 4'";
    assert!(lab.run(line).exits_with(4).report().duration_ns >= 500_000_000);
}

#[test]
fn an_interrupted_command_is_ended_and_gives_a_result() {
    let lab = Lab::new();
    lab.build("spin");
    for (by_terminal, status) in [(true, 130), (false, 143)] {
        // The shell would swallow a Ctrl-C that came just before its `exec`.
        let mut rperf =
            lab.attach("sh -c './spin 0.2; echo $$ > pid; echo ready > note; exec tail -f note'");
        rperf.await_stderr("ready");
        if by_terminal {
            rperf.press_ctrl_c();
        } else {
            rperf.signal(Signal::SIGTERM);
        }
        rperf.finish().exits_with(status).report().assert_hot("hot_loop", 0.2);
        assert!(kill(Pid::from_raw(lab.read("pid").trim().parse().unwrap()), None).is_err());
    }
}

#[test]
fn the_words_after_a_commands_first_are_its_own() {
    let lab = Lab::new();
    lab.run("printf '#!/bin/sh\necho \"$*\"' > 5; chmod +x 5").succeeds();
    for line in
        ["./5 -a 5 -- -o x", "-- ./5 -a 5 -- -o x", "-- 5 -a 5 -- -o x", "60 -- 5 -a 5 -- -o x"]
    {
        let run = lab.run(&format!("PATH=$PATH:. rperf profile --no-save {line}")).succeeds();
        assert_eq!(run.stdout.lines().next(), Some("-a 5 -- -o x"));
    }
}

#[test]
fn a_command_inherits_nothing_of_rperfs() {
    let lab = Lab::new();
    let probe = "sh -c 'ulimit -n; ls /proc/self/fd; grep -E \"^Sig(Ign|Blk)\" /proc/self/status'";
    let alone = lab.run(&format!("ulimit -Sn 500; {probe}")).succeeds().stdout;
    let profiled = lab.run(&format!("ulimit -Sn 500; rperf profile {probe}")).succeeds().stdout;
    assert_eq!(profiled.split_once("# Event").unwrap().0, alone);
}
