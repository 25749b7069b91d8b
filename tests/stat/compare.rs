//! `--compare` tells a change from noise.

use super::GETPPID;
use crate::harness::{Lab, assert_near};

#[test]
fn an_exact_change_is_given_exactly() {
    let lab = Lab::new();
    lab.build("exact");
    for (second, change, verdict) in [
        ("./exact 1100", 10.0, "more"),
        ("./exact 900 > /dev/null", -10.0, "less"),
        ("./exact 1000", 0.0, "noise"),
    ] {
        let counts = lab.stat(&format!(
            "-r 4 -e {GETPPID} --filter 'comm == \"exact\"' --compare './exact 1000' '{second}'"
        ));
        let row = counts.row(GETPPID);
        assert_near("change", row["change-percent"].as_f64().unwrap(), change, 1e-9);
        assert_eq!(row["verdict"], verdict);
    }
    let text = lab
        .run(&format!("rperf stat -r 4 -e {GETPPID},1:999 --compare './exact 1000' './exact 1100'"))
        .succeeds();
    text.says("4 pairs")
        .says("B: ./exact 1100")
        .says("+10.00%  [+9.95%, +10.05%]")
        .says("<not supported>")
        .says("duration_time");
}

#[test]
fn a_tenth_more_time_is_found_and_a_command_against_itself_is_noise() {
    let lab = Lab::new();
    lab.build("punctual");
    let verdict = |second: &str| {
        let counts =
            lab.stat(&format!("-e task-clock --compare './punctual 0.05' './punctual {second}'"));
        counts.row("task-clock")["verdict"].as_str().unwrap().to_owned()
    };
    // By its own promise, one comparison in a hundred may be wrong.
    assert!((0..4).any(|_| verdict("0.055") == "more"));
    assert!((0..4).any(|_| verdict("0.05") == "noise"));
}

#[test]
fn the_runs_are_interleaved_and_a_failure_stops_them() {
    let lab = Lab::new();
    lab.stat("-r 3 -e cs --compare 'printf A >> order' 'printf B >> order'");
    assert_eq!(lab.read("order"), "ABBAABBA");
    lab.run("rperf stat --compare true false").exits_with(1).says("`false` failed with status 1");
}
