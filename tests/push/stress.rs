//! An agent that is left on: `cargo xtask stress half_an_hour`.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use super::{Store, has_otlp_classes, taken, total};
use crate::harness::{Lab, Steal};
use crate::stress::assert_adds_up;

/// Each turn has new processes of every language, and over a thousand short ones.
const WORK: &str = r#"end=$(($(date +%s) + 1800)) work=$WORKLOADS/scripts/work
while [ $(date +%s) -le $end ]; do
    for program in "/usr/bin/python3 $work.py" "/usr/bin/ruby $work.rb" "/usr/bin/php $work.php" \
        "/usr/bin/perl $work.pl" "node $work.cjs" "java Work"; do
        $program split 0.5 > /dev/null || exit
    done
    ./horde paths 2; ./horde processes 1000; ./horde threads 200; sleep 7
done
times"#;

#[test]
#[ignore = "stress"]
fn half_an_hour_of_pushed_periods() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    fs::write(lab.path("work"), WORK).unwrap();
    lab.build("horde").run("javac -d . $WORKLOADS/scripts/Work.java").succeeds();
    let (store, steal) = (Store::start(&lab, "take"), Steal::start());
    let rperf =
        lab.start(&format!("rperf record --switch-output 15s -o day --push {} sh work", store.url));
    let held = || {
        let status = fs::read_to_string(format!("/proc/{}/status", rperf.pid())).ok()?;
        let memory: u64 =
            status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()?;
        Some([memory, fs::read_dir(format!("/proc/{}/fd", rperf.pid())).ok()?.count() as u64])
    };
    let readings: Vec<[u64; 2]> =
        std::iter::from_fn(held).inspect(|_| sleep(Duration::from_secs(1))).collect();
    let times = rperf.finish().succeeds().stdout;
    let figures = times.split_whitespace().filter_map(|it| it.strip_suffix('s')?.split_once('m'));
    let counted = figures.map(|(minutes, seconds)| {
        60.0 * minutes.parse::<f64>().unwrap() + seconds.parse::<f64>().unwrap()
    });
    let fifths = readings.chunks_exact(readings.len() / 5);
    let most = |index: usize| -> Vec<u64> {
        fifths.clone().map(|fifth| fifth.iter().map(|it| it[index]).max().unwrap()).collect()
    };
    let (memory, descriptors) = (most(0), most(1));
    println!("the most in each fifth: {memory:?} KiB, {descriptors:?} descriptors");

    let report = lab.report("-i day");
    assert_adds_up("periods", &report, counted.sum(), &steal);
    assert_eq!(total(&taken(&lab)), report.weight);
    assert!([memory, descriptors].iter().all(|most| most[4] <= most[1] * 115 / 100));
}
