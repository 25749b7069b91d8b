//! Calls that fail in the kernel, as they may in an NMI or under pressure.

use crate::harness::{Histograms, Lab, Steal, assert_near};

#[test]
fn whatever_call_fails_the_totals_add_up_and_no_stack_is_wrong() {
    let lab = Lab::new();
    lab.build("horde");
    for faults in ["ring", "table", "ring,table", "user-memory,kernel-stack"] {
        let steal = Steal::start();
        let line = format!("RPERF_FAULTS={faults} rperf profile --format json ./horde paths 0.6");
        let report = lab.run(&line).succeeds().report();
        assert_near(faults, report.accounted_seconds(), 0.6, 0.04 + steal.seconds());
        let is_shown = match faults {
            "table" => report.lost["ring_full"] == 0,
            "user-memory,kernel-stack" => report.whole_stacks.unwrap() < 0.99,
            _ => report.lost["ring_full"] > 20,
        };
        assert!(
            is_shown && report.lost["undefined"] == 0,
            "{faults}: {:?} {:?}",
            report.lost,
            report.truncated
        );
        let folded = crate::harness::Folded::parse(&lab.run("rperf report --format folded").stdout);
        let whole = folded.filter(|frames| frames[0] == "_start" && frames.contains(&"horde_work"));
        let depth = |frames: &[&str]| frames.iter().filter(|&&it| it == "branch").count();
        assert!(
            whole.weight() > 0
                && whole.filter(|frames| !(24..=25).contains(&depth(frames))).0.is_empty()
        );
    }
}

#[test]
fn a_start_that_finds_no_room_is_counted() {
    let lab = Lab::new();
    let line = "rperf hist syscalls --format json dd if=/dev/zero of=/dev/null bs=1 count=2000";
    let [sound, faulty] = ["", "RPERF_FAULTS=map"]
        .map(|faults| Histograms::parse(&lab.run(&format!("{faults} {line}")).succeeds().stdout));
    let calls = |it: &Histograms| it.all.iter().map(|it| it.count).sum::<u64>() + it.lost["full"];
    assert!(faulty.lost["full"] > 300);
    assert_near("the calls", calls(&faulty) as f64, calls(&sound) as f64, 5.0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow there")]
fn a_wait_whose_end_is_never_told_is_counted() {
    let lab = Lab::new();
    lab.build("sleeps");
    let run = |command: &str| {
        lab.run(&format!("RPERF_FAULTS=arrival rperf {command} --format json ./sleeps stall"))
            .succeeds()
    };
    let (profile, hist) = (run("profile --off-cpu").report(), run("hist offcpu").stdout);
    let hist = Histograms::parse(&hist);
    for (kept, lost) in [
        (profile.samples, profile.lost.values().sum()),
        (hist.only().count, hist.lost.values().sum::<u64>()),
    ] {
        assert!(lost > 10_000, "{lost}");
        assert_near("the blocks", (kept + lost) as f64, 100_000.0, 20.0);
    }
}
