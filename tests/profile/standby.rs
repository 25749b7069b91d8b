//! While the target sleeps, the CPUs take no interrupts for it.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::harness::{Lab, Running, Steal, assert_near};

const ASLEEP: &str = "rperf: the target sleeps, so the CPUs' timers stop";

fn attach_to_sleeper(lab: &Lab, sleeper: &Running, flag: &str) -> Running {
    let mut rperf = lab.attach(&format!("{flag} {}", sleeper.pid()));
    rperf.await_stderr(ASLEEP);
    rperf
}

/// The local timer interrupts of all CPUs, in half a second.
fn interrupts(lab: &Lab) -> f64 {
    let total = || {
        let line = lab.run("grep -E 'LOC:|arch_timer' /proc/interrupts").succeeds().stdout;
        let counts = line.split_whitespace().skip(1).map_while(|it| it.parse::<f64>().ok());
        counts.sum::<f64>()
    };
    let before = total();
    sleep(Duration::from_millis(500));
    total() - before
}

#[test]
#[cfg_attr(feature = "guest", ignore = "its clock skips idle time")]
fn a_sleeping_target_causes_no_interrupts() {
    let lab = Lab::new();
    let sleeper = lab.start("sleep 600");
    let _rperf = attach_to_sleeper(&lab, &sleeper, "-F 20000 -p");
    let _busy = lab.build("spin").start("./spin 600");
    // The timer of that busy CPU alone would give 10,000.
    let interrupts = interrupts(&lab);
    assert!(interrupts < 5000.0, "{interrupts}");
}

#[test]
fn a_target_that_wakes_is_sampled_from_its_start() {
    let lab = Lab::new();
    lab.build("brief").build("timed").build("spin");
    let wake = |work: &str| {
        let mut shell = lab.start(&format!("sh -c 'read line; {work}'"));
        let rperf = attach_to_sleeper(&lab, &shell, "-p");
        shell.send_line();
        shell.finish().succeeds();
        rperf.finish().succeeds().says("the target has woken").report()
    };
    wake("exec ./spin 0.5").assert_hot("hot_loop", 0.5);

    // A thread's own timer would never fire in a process that is shorter than its period.
    let (steal, report) = (Steal::start(), wake("./timed used ./brief 1000 0.0002"));
    let used = lab.read("used").parse::<f64>().unwrap() / 1e9;
    assert_near("the time", report.weight as f64 / 1e9, used, 0.15 * used + steal.seconds());
}

#[test]
fn the_threads_own_timers_sample_them_until_rperf_sees_them_wake() {
    let lab = Lab::new();
    lab.build("wakes");
    // One thread's long run, and a pool's burst in which no thread runs for a whole period.
    for (arguments, noise) in [("0.3 1", 0.02), ("0.0008 60", 0.012)] {
        let mut waker = lab.start(&format!("./wakes {arguments}"));
        waker.announcement();
        let (rperf, steal) = (attach_to_sleeper(&lab, &waker, "-p"), Steal::start());
        rperf.signal(Signal::SIGSTOP);
        waker.send_line();
        let seconds = f64::from(waker.announcement()) / 1e6;
        rperf.signal(Signal::SIGCONT);
        rperf.signal(Signal::SIGINT);
        let report = rperf.finish().succeeds().report();
        let sampled = report.row("woken").total_samples as f64 / 999.0;
        // Where a sample takes longer than the timers' period, as in a guest, it costs the next overflow.
        assert_near(arguments, sampled + report.lost_seconds(), seconds, noise + steal.seconds());
        assert!(sampled > 0.6 * seconds - steal.seconds(), "{sampled} of {seconds}");
    }
}
