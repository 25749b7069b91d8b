//! Heavy loads, kills and long runs: `cargo xtask stress`. Each prints its figures.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::harness::{Lab, Report, Running, Steal, assert_near};

#[track_caller]
pub fn assert_adds_up(what: &str, report: &Report, counted: f64, steal: &Steal) {
    println!("{what}: {}", report.beside(counted));
    assert_near(what, report.accounted_seconds(), counted, 0.05 * counted + steal.seconds());
}

fn under_load(load: &str) {
    let lab = Lab::new();
    let steal = Steal::start();
    let run = lab.build("horde").run(&format!("rperf profile --format json ./horde {load}"));
    assert_adds_up(load, &run.report(), run.announced_seconds(), &steal);
    // Events that follow a task end before it does, so theirs is another count than `getrusage`'s.
    let perf = "perf stat -x ' ' -e task-clock";
    let run = lab.run(&format!("rperf profile --format json --no-bpf {perf} ./horde {load}"));
    let counted =
        run.stderr.lines().find_map(|line| line.split_once(" msec")?.0.parse::<f64>().ok());
    assert_adds_up("without eBPF", &run.report(), counted.unwrap() / 1e3, &steal);
}

#[test]
#[ignore = "stress"]
fn short_processes() {
    under_load("processes 20000");
}

#[test]
#[ignore = "stress"]
fn threads() {
    under_load("threads 2000");
}

#[test]
#[ignore = "stress"]
fn four_at_once() {
    let lab = Lab::new();
    let mut shell = lab.build("horde").start("sh -c 'read line; exec ./horde paths 10'");
    let all = [(); 4].map(|()| lab.attach(&format!("-p {}", shell.pid())));
    let steal = Steal::start();
    shell.send_line();
    let counted = f64::from(shell.announcement()) / 1e3;
    shell.finish();
    for rperf in all {
        assert_adds_up("one of four", &rperf.finish().succeeds().report(), counted, &steal);
    }
    assert_adds_up("the file that they all wrote", &lab.report(""), counted, &steal);
}

fn cpu_seconds(process: &Running) -> f64 {
    let figures = fs::read_to_string(format!("/proc/{}/schedstat", process.pid())).unwrap();
    figures.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

#[test]
#[ignore = "stress"]
fn kills() {
    let lab = Lab::new();
    let mut spin = lab.build("spin").start("./spin 100000");
    let pid = spin.announcement();
    let state = || {
        let probes = "unshare -m sh -c 'mount -t tracefs none /mnt; cat /mnt/dynamic_events'";
        lab.run(&format!(
            "cat /proc/self/mounts; {probes}; grep -c 'State:.[tT]' /proc/{pid}/status"
        ))
        .stdout
    };
    let (before, mut random) = (state(), fastrand::Rng::with_seed(1));
    let commands = [
        "record",
        "record --wall",
        "record --no-bpf",
        "top",
        "hist runq",
        "stat",
        "record -e func:./spin:caller",
    ];
    let (mut objects, mut most_behind) = (0, 0f64);
    for turn in 0..100 {
        let is_long = turn % 10 == 0;
        let command = if is_long { "record -v" } else { commands[turn % commands.len()] };
        let mut rperf = lab.start(&format!("rperf {command} -p {pid}"));
        if is_long {
            rperf.await_stderr("rperf: sampling");
        }
        let (since, steal, mut used) = (Instant::now(), Steal::start(), Vec::new());
        let length = f64::from(random.u32(if is_long { 8500..20_000 } else { 0..400 })) / 1e3;
        while since.elapsed().as_secs_f64() < length {
            used.push((since.elapsed().as_secs_f64(), cpu_seconds(&spin)));
            sleep(Duration::from_millis(10));
        }
        let held = rperf.bpf_objects();
        rperf.signal(Signal::SIGKILL);
        rperf.finish();
        objects += held.len();
        lab.assert_gone(&held);
        assert_eq!(state(), before, "after {command}");
        if is_long {
            let report = lab.report("");
            let kept = report.duration_ns as f64 / 1e9;
            most_behind = most_behind.max(length - kept);
            let (_, by_then) = used.iter().rfind(|(time, _)| *time <= kept).unwrap();
            assert_adds_up("killed", &report, by_then - used[0].1, &steal);
            fs::remove_file(lab.path("rperf.data")).unwrap();
        }
    }
    println!(
        "100 kills: {objects} programs, maps and links gone; at most {most_behind:.1} s missing"
    );
    assert!(most_behind < 10.0 && objects > 0);
}

#[test]
#[ignore = "stress"]
fn failures_of_each_system_call() {
    let lab = Lab::new();
    lab.build("spin");
    let (mut results, mut refusals) = (0, 0);
    for call in ["bpf", "perf_event_open", "ioctl"] {
        for nth in 1.. {
            let run = lab.run(&format!(
                "strace -o trace -e trace={call} -e inject={call}:error=ENOMEM:when={nth} \
                 rperf profile --no-save --format json ./spin 0.1"
            ));
            if !lab.read("trace").contains("INJECTED") {
                break;
            }
            assert!(!run.stderr.contains("panicked"), "{call} {nth}: {}", run.stderr);
            if run.status == Some(0) {
                run.report().assert_hot("hot_loop", 0.1);
                results += 1;
            } else {
                run.exits_with(1).says("error: cannot");
                refusals += 1;
            }
        }
    }
    println!("failed calls: {results} gave a profile all the same, and {refusals} an error");
    assert!(results > 20);
}

#[test]
#[ignore = "stress"]
fn ten_times_the_recording() {
    let lab = Lab::new();
    lab.build("horde");
    let timed = "/usr/bin/time -f '%U %S %M' -o cost";
    let cost = || -> Vec<f64> {
        lab.read("cost").split_whitespace().map(|it| it.parse().unwrap()).collect()
    };
    let mut figures = [10, 100].map(|seconds| {
        let steal = Steal::start();
        let line = format!("{timed} rperf profile --format json ./horde paths {seconds}");
        let run = lab.run(&format!("{line} && mv rperf.data {seconds}.data")).succeeds();
        let (counted, capture) = (run.announced_seconds(), cost());
        assert_adds_up("a recording", &run.report(), counted, &steal);
        [capture[0] + capture[1] - counted, capture[2], 0.0, 0.0]
    });
    // In turns, since the machine's speed drifts. Each reads as many samples.
    for _ in 0..10 {
        for (own, (seconds, times)) in figures.iter_mut().zip([(10, 10), (100, 1)]) {
            let report = format!("rperf report -i {seconds}.data > /dev/null");
            lab.run(&format!("{timed} sh -c 'for turn in $(seq {times}); do {report}; done'"))
                .succeeds();
            let report = cost();
            own[2] += (report[0] + report[1]) / f64::from(10 * times);
            own[3] = report[2];
        }
    }
    let [usual, tenfold] = figures;
    let names = ["s to record", "KiB to record", "s to report", "KiB to report"];
    for ((name, usual), tenfold) in names.into_iter().zip(usual).zip(tenfold) {
        println!("{usual:.2} and {tenfold:.2} {name}: {:.1} times", tenfold / usual);
        assert!(tenfold < 13.0 * usual);
    }
}

/// It changes the machine.
#[cfg(feature = "guest")]
#[test]
fn at_the_top_rate() {
    let lab = Lab::new();
    lab.build("horde");
    // The kernel lowers its limit when samples take too long, and then throttles those beyond it.
    for (limit, flags) in [(100_000, ""), (2000, ""), (2000, "--no-bpf")] {
        let setting = "sysctl -qw kernel.perf_event_max_sample_rate";
        let run = lab.run(&format!(
            "rperf profile --format json -F max {flags} sh -c '{setting}={limit}; exec ./horde paths 3'; \
             {setting}=100000"
        ));
        let (report, counted) = (run.report(), run.announced_seconds());
        println!("with a limit of {limit} {flags}: {}", report.beside(counted));
        assert_near("the time", report.accounted_seconds(), counted, 0.05 * counted);
    }
}
