//! `rperf diff`, on saved recordings, since two live runs differ by whatever the machine does.

use serde_json::Value;

use crate::harness::{Lab, Steal, assert_near};

#[test]
fn it_fails_when_one_function_or_all_do_more_work() {
    let lab = Lab::new();
    lab.with_fixture("same-0").with_fixture("one-grew").with_fixture("all-grew");
    let run =
        lab.run("rperf diff --fail-above 10 same-0 one-grew").exits_with(1).says("thirty grew by");
    assert!(!run.stderr.contains("sixty"), "{}", run.stderr);
    lab.run("rperf diff --fail-above 10% same-0 all-grew").exits_with(1).says("the total grew by");
    for passing in
        ["same-0 all-grew", "--fail-above 50 same-0 all-grew", "--fail-above 10 all-grew same-0"]
    {
        lab.run(&format!("rperf diff {passing}")).succeeds();
    }

    lab.run("mv same-0 rperf.data.old; mv one-grew rperf.data").succeeds();
    let json = lab.run("rperf diff --format json").succeeds().stdout;
    let rows = serde_json::from_str::<Value>(&json).unwrap()["rows"].take();
    assert_eq!((&rows[0]["symbol"], &rows[0]["noise"]), (&"thirty".into(), &false.into()));
    assert_near("growth", rows[0]["growth_percent"].as_f64().unwrap(), 30.0, 3.0);
    let sixty = rows.as_array().unwrap().iter().find(|row| row["symbol"] == "sixty");
    assert_eq!(sixty.unwrap()["noise"], true);
}

#[test]
fn it_passes_on_twenty_pairs_of_runs_of_one_program() {
    let lab = Lab::new();
    for run in 0..5 {
        lab.with_fixture(&format!("same-{run}"));
    }
    for (old, new) in (0..25).map(|pair| (pair / 5, pair % 5)).filter(|(old, new)| old != new) {
        lab.run(&format!("rperf diff --fail-above 10 same-{old} same-{new}")).succeeds();
    }
}

#[test]
fn on_a_cpu_that_has_slowed_the_gate_says_that_it_cannot_tell() {
    let lab = Lab::new();
    lab.with_fixture("paced").with_fixture("slowed");
    let run = lab.run("rperf diff --fail-above 10 paced slowed").exits_with(3).says("could hide");
    assert!(run.stdout.contains("the CPUs ran a fixed test"), "{}", run.stdout);
    // Field 7270 again, with no CPU speed in it.
    lab.run("(zcat < slowed; printf '\\262\\306\\003\\003\\210\\001\\000') > unpaced");
    lab.run("rperf diff --fail-above 10 paced unpaced").exits_with(1).says("the total grew by");

    lab.build("shares").run("rperf record ./shares 0.3; rperf record ./shares 0.3").succeeds();
    let json = lab.run("rperf diff --format json").succeeds().stdout;
    assert!(serde_json::from_str::<Value>(&json).unwrap()["slowdown_percent"].is_f64(), "{json}");
}

#[test]
fn names_match_across_builds() {
    let lab = Lab::new();
    lab.run("printf 'f.isra.0 900\\ng.llvm.12 901\\n' > old; printf 'f 800\\nf.cold 100\\ng 901\\n' > new");
    let printed = lab.run("rperf diff --fail-above 0 old new").succeeds().stdout;
    assert_eq!(printed.lines().filter(|line| line.contains("+0.0%")).count(), 3, "{printed}");
}

#[test]
fn recordings_of_different_events_are_refused() {
    let lab = Lab::new();
    lab.with_fixture("same-0").run("rperf record -e page-faults true").succeeds();
    lab.run("rperf diff same-0").exits_with(2).says("different events: cpu-clock and page-faults");
}

#[test]
fn an_alias_is_the_same_event() {
    let lab = Lab::new();
    lab.run("rperf record -e faults true && rperf record -e cs,page-faults true").succeeds();
    lab.run("rperf diff && rperf report --event faults").succeeds();
    assert_eq!(lab.report("-i rperf.data -i rperf.data.old").more_events.len(), 1);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs g++")]
fn a_function_is_itself_whether_or_not_its_overload_was_sampled() {
    let lab = Lab::new();
    lab.compile("g++", "overloads.cpp", "-o both")
        .run("rperf record -F 4000 ./both first; rperf record -F 4000 ./both");
    let json = lab.run("rperf diff --format json").succeeds().stdout;
    let rows = serde_json::from_str::<Value>(&json).unwrap()["rows"].take();
    let row = rows.as_array().unwrap().iter().find(|row| row["symbol"] == "shapes::draw(int)");
    // Each run spends 0.15 s there.
    let tolerance = (10.0 + 100.0 * Steal::in_this_test() / 0.15).min(50.0);
    assert_near("growth", row.unwrap()["growth_percent"].as_f64().unwrap(), 0.0, tolerance);
    assert!(!lab.report("-i rperf.data -i rperf.data.old").has("shapes::draw"));
    assert!(lab.report("-S shapes::draw").has("shapes::draw(double)"));
    assert!(lab.report("-i rperf.data.old -S 'shapes::draw(int)'").has("shapes::draw"));
}

#[test]
fn round_counts_in_folded_stacks_are_counts() {
    let lab = Lab::new();
    lab.run("printf 'a 10000\\nb 20000\\n' > old; printf 'a 20000\\nb 40000\\n' > new").succeeds();
    lab.run("rperf diff --fail-above 10 old new").exits_with(1).says("only a guess");
}
