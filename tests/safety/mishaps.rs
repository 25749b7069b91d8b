//! rperf is killed or stopped, or has nowhere to write.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::harness::{Lab, Steal, assert_near};

#[test]
#[cfg_attr(feature = "guest", ignore = "needs bpftool")]
fn after_a_kill_the_file_opens_and_nothing_is_left_in_the_kernel() {
    let lab = Lab::new();
    let mut spin = lab.build("spin").start("./spin 600");
    lab.run("echo earlier > rperf.data");
    let mut rperf = lab.start(&format!("rperf record -v --wall -p {}", spin.announcement()));
    rperf.await_stderr("rperf: sampling");
    let size = || fs::metadata(lab.path("rperf.data")).map_or(0, |file| file.len());
    let next_size = |before: u64| {
        let polls = (0..1000).inspect(|_| sleep(Duration::from_millis(20)));
        polls.map(|_| size()).find(|&now| now > before).unwrap()
    };
    let first = next_size(100);
    next_size(first);
    let held = rperf.bpf_objects();
    assert!(held.len() > 10);
    rperf.signal(Signal::SIGKILL);
    rperf.finish();
    lab.assert_gone(&held);

    assert_eq!(lab.read("rperf.data.old"), "earlier\n");
    let seconds = |name: &str| {
        let run = lab.run(&format!("rperf report --format json -i {name}")).succeeds();
        let report = run.says("never finished").report();
        assert!(report.has("hot_loop") && report.whole_stacks > Some(0.95));
        assert_near("the wall time", report.weight as f64 / report.duration_ns as f64, 1.0, 0.1);
        report.duration_ns / 1_000_000_000
    };
    assert!((16..20).contains(&seconds("rperf.data")));
    assert_near("a later second", lab.report("--time 10,11").weight as f64 / 1e9, 1.0, 0.3);
    lab.run("head -c -9 rperf.data > cut").succeeds();
    assert!((8..10).contains(&seconds("cut")));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs pprof")]
fn pprof_reads_every_checkpoint_of_a_killed_run() {
    let lab = Lab::new();
    lab.build("spin").compile("g++", "overloads.cpp", "-o overloads");
    // The second checkpoint has new files and functions, and meets some old ones again.
    let line = "sh -c './spin 0.3; sleep 8; ./overloads; ./spin 0.3; sleep 600'";
    let rperf = lab.start(&format!("rperf record -e cpu-clock,page-faults {line}"));
    let has_two =
        "rperf report --format json 2> /dev/null | grep -Eq '\"duration_ns\": ?1[0-9]{10}'";
    lab.run(&format!("until {has_two}; do sleep 0.5; done")).succeeds();
    drop(rperf);

    let report = lab.report("");
    report.assert_hot("hot_loop", 0.6);
    assert!(
        report.rows.iter().filter(|row| row.dso == "overloads" && row.symbol.contains('(')).count()
            >= 2
    );
    assert_eq!((report.more_events.len(), report.frequency), (1, Some(999)));
    for event in [&report, &report.more_events[0]] {
        let flags = format!("-sample_index={} -unit=ns -nodefraction=0", event.event);
        let run = lab.run(&format!("go tool pprof -top {flags} rperf.data")).succeeds();
        let total = run.stdout.split(" total").next().and_then(|it| it.rsplit(' ').next()).unwrap();
        assert_eq!(total.trim_end_matches("ns").parse(), Ok(event.weight), "{}", run.stdout);
        assert!(run.stderr.is_empty() && run.stdout.contains("Duration: 16"), "{}", run.stdout);
    }
}

#[test]
fn while_rperf_is_stopped_nothing_goes_missing_unseen() {
    let lab = Lab::new();
    lab.build("horde").build("spin").build("other_build");
    for flags in ["", "--no-bpf"] {
        // The records of so many processes do not fit, and then one that was known becomes another.
        let work = "./horde paths 0.3; kill -STOP $PPID; ./horde processes 2000; ./horde paths 0.5; \
            (sleep 0.3; kill -CONT $PPID) & exec ./other_build 1";
        let steal = Steal::start();
        let run =
            lab.run(&format!("rperf profile --format json {flags} sh -c '{work}'; :")).succeeds();
        let figures = run.stderr.lines().filter_map(|line| line.parse::<f64>().ok());
        let expected = figures.take(3).sum::<f64>() / 1000.0 + 1.0;
        let report = run.says("missed some of the kernel's records").report();
        assert_near(flags, report.accounted_seconds(), expected, 0.12 * expected + steal.seconds());
        assert!(report.seconds(|row| row.symbol == "other_build") > 0.3, "{flags}");
        assert!(
            report
                .rows
                .iter()
                .all(|row| row.kernel || row.comm != "other_build" || row.dso != "horde")
        );
    }
}

#[test]
fn a_full_disk_or_a_closed_pipe_is_a_clear_end() {
    let lab = Lab::new();
    let on_small_disk = |flags: &str| {
        lab.run(&format!(
            "mkdir -p disk; unshare -m sh -c 'mount -t tmpfs -o size=256k none disk; \
             echo earlier > disk/kept; rperf record {flags} sh -c \"cat /dev/zero > disk/full; ./spin 1.2\"; \
             status=$?; ls -A disk; cat disk/kept; exit $status'"
        ))
    };
    lab.build("spin");
    for flags in ["-o disk/kept", "--switch-output 1s -o disk"] {
        let run = on_small_disk(flags).exits_with(1).says("No space left").says("make room");
        assert!(
            run.stdout.ends_with("full\nkept\nearlier\n") && !run.stdout.contains("rperf"),
            "{run:?}"
        );
    }
    lab.run("rperf record -o - sleep 0.3 | true").says("cannot write -: broken pipe");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "has no /dev/fd")]
fn a_descriptor_is_written_to_and_its_file_stays() {
    let lab = Lab::new();
    lab.run("echo head > log; rperf profile --format json -o /dev/fd/5 true 5>> log").succeeds();
    assert!(lab.read("log").starts_with("head\n{") && lab.files() == ["log"]);
}
