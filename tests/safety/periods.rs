//! `record --switch-output`, and reading its folder.

use nix::sys::signal::Signal;

use crate::harness::{Lab, Steal, assert_near};

fn files(lab: &Lab) -> Vec<String> {
    lab.run("printf '%s\\n' day/rperf-*").succeeds().stdout.lines().map(str::to_owned).collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs pprof")]
fn each_period_is_a_whole_file_and_together_they_lack_nothing() {
    let lab = Lab::new();
    let steal = Steal::start();
    lab.build("shares")
        .run("rperf record --switch-output 1s --slice 100ms -o day ./shares 3.3")
        .succeeds();
    let (names, all) = (files(&lab), lab.report("-i day"));
    assert!(names.len() >= 4);
    assert_near("the time", all.accounted_seconds(), 3.3, 0.1 + steal.seconds());
    let parts: Vec<_> = names.iter().map(|name| lab.report(&format!("-i {name}"))).collect();
    assert_eq!(parts.iter().map(|it| it.samples).sum::<u64>(), all.samples);
    assert_eq!(parts.iter().map(|it| it.duration_ns).sum::<u64>(), all.duration_ns);
    lab.run(&format!("go tool pprof -top {} | grep sixty", names[0])).succeeds();

    let early =
        lab.run("rperf report --format json -i day --time 0.5,1.5").succeeds().says("Read 2 of");
    assert!(early.report().has("sixty") && !early.report().has("thirty"));
    assert!(lab.run("rperf report -i day --time 2.2,2.8").stdout.contains("from 2.2"));
    assert!(lab.report("-i day --time 97%,").has("ten"));
    // The second file's name has the time at which it starts, rounded down to a millisecond.
    let at = &names[1]["day/rperf-".len()..][..19];
    let at = format!("{}-{}-{}:{}:{}999Z", &at[..4], &at[4..6], &at[6..11], &at[11..13], &at[13..]);
    assert_eq!(lab.report(&format!("-i day --time ,{at}")).samples, parts[0].samples);

    lab.run(&format!("truncate -s 100 {}", names[1])).succeeds();
    let damaged = lab
        .run("rperf report --format json -i day")
        .succeeds()
        .says("left out")
        .says("nothing was recorded")
        .report();
    assert_eq!(damaged.samples, all.samples - parts[1].samples);
}

#[test]
fn only_the_newest_are_kept_and_a_signal_ends_a_period() {
    let lab = Lab::new();
    lab.run("mkdir day; touch day/notes day/rperf-29990101T000000.000Z.pb.gz day/rperf-20010101T000000.000Z.pb.gz.partial").succeeds();
    let mut rperf =
        lab.start("rperf record -v --switch-output --switch-max-files 2 -o day sleep 600");
    rperf.await_stderr("rperf: sampling");
    for _ in 0..3 {
        let before = files(&lab);
        rperf.signal(Signal::SIGUSR2);
        assert!((0..3000).any(|_| files(&lab).iter().any(|name| !before.contains(name))));
    }
    rperf.signal(Signal::SIGTERM);
    assert_eq!(rperf.finish().stderr.matches("Wrote day/rperf-").count(), 4);
    assert!(
        files(&lab).len() == 2
            && !files(&lab)[1].contains("rperf-2999")
            && lab.path("day/notes").exists()
    );

    for (flags, words) in
        [("1s -o day/notes", "is not a folder"), ("0G", "such as 100M"), ("5ms", "at least 1s")]
    {
        lab.run(&format!("rperf record --switch-output {flags} true")).exits_with(2).says(words);
    }
    lab.run("rperf report -i .").exits_with(1).says("no recording");
}
