//! Top-down and `-M`. The guest with a PMU counts them for real.

use std::{env, fs};

use serde_json::Value;

use super::sysfs;
use super::vendors::{HASWELL, ICE_LAKE, SAPPHIRE_RAPIDS, SKYLAKE_X, ZEN_3, ZEN_4};
use crate::harness::{Lab, assert_near};

const LEVEL_1: [&str; 4] = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];

fn set_smt(lab: &Lab, tree: &str, is_on: bool) {
    let system = lab.path(tree).join("devices/system");
    if system.is_symlink() {
        fs::remove_file(&system).unwrap();
    }
    fs::create_dir_all(system.join("cpu/smt")).unwrap();
    fs::write(system.join("cpu/online"), "0\n").unwrap();
    fs::write(system.join("cpu/smt/active"), format!("{}\n", u8::from(is_on))).unwrap();
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn the_top_down_formulas_give_what_perfs_do() {
    let lab = Lab::new();
    let new_perf = env::var("NEW_PERF").unwrap_or_default();
    require!(!new_perf.is_empty() && cfg!(target_arch = "x86_64"), "an x86 perf that knows Zen 4");
    let older =
        ["GenuineIntel-6-2A-7", "GenuineIntel-6-3E-4", "GenuineIntel-6-4F-1", HASWELL, SKYLAKE_X];
    let threads = [("formula", 0, 1), ("formula", 1, 0), ("'on whole cores'", 1, 1)];
    let older = older.into_iter().flat_map(|id| threads.map(|threads| (id, "intel", 4, threads)));
    let newer = [(ICE_LAKE, "slots", 4), (SAPPHIRE_RAPIDS, "slots-2", 12), (ZEN_4, "amd", 13)];
    for (id, tree, count, (heading, smt, wide)) in
        older.chain(newer.map(|(a, b, c)| (a, b, c, threads[1])))
    {
        let machine = format!("{} PERF_CPUID={id}", sysfs::make(&lab, tree));
        set_smt(&lab, tree, smt == 1);
        let perf = if id == ZEN_4 { &new_perf } else { "perf" };
        let line =
            format!("{machine} python3 \"$WORKLOADS/formulas.py\" {perf} {heading} {smt} {wide}");
        let text = lab.run(&line).succeeds().stdout;
        assert_eq!(text.lines().count(), count, "{id}: {text}");
        for line in text.lines() {
            let values: Vec<f64> = line.split(' ').skip(1).map(|it| it.parse().unwrap()).collect();
            assert_near(&format!("{id}, {heading}, {line}"), values[0], values[1], 1e-9);
        }
    }
}

#[test]
fn each_group_fits_the_counters_of_one_hardware_thread() {
    let lab = Lab::new();
    // Beside the cycles of the NMI watchdog.
    for (id, tree, counters) in [(HASWELL, "intel", 4), (ZEN_4, "amd", 5), ("0x410fd490", "amd", 6)]
    {
        let machine = format!("{} PERF_CPUID={id}", sysfs::make(&lab, tree));
        set_smt(&lab, tree, true);
        let listed = lab.run(&format!("{machine} rperf list --all -j metrics")).succeeds().stdout;
        let metrics: Vec<Value> = serde_json::from_str(&listed).unwrap();
        let details = metrics.iter().flat_map(|metric| metric["Details"].as_array().unwrap());
        let groups: Vec<&str> =
            details.filter_map(|it| it.as_str()?.strip_prefix("counted together: ")).collect();
        assert!(
            groups.len() > 12 && groups.iter().all(|it| it.split(", ").count() <= counters),
            "{groups:#?}"
        );
    }
}

/// A made-up core whose slots are software events: each part is page faults, or nothing.
fn top_down(lab: &Lab, flags: &str) -> String {
    let machine = format!("{} PERF_CPUID=GenuineIntel-6-F0-0", sysfs::make(lab, "faulting"));
    lab.run(&format!("{machine} rperf stat {flags} true")).succeeds().stderr
}

#[test]
fn the_shares_add_up_and_a_line_says_what_limits_the_program() {
    let lab = Lab::new();
    let text = top_down(&lab, "--topdown --td-level 1");
    let lines: Vec<Vec<&str>> = text
        .lines()
        .map(|line| line.split_whitespace().filter(|&it| it != "%").collect())
        .collect();
    assert_eq!(lines[3], LEVEL_1.map(|name| format!("tma_{name}")), "{text}");
    assert_eq!(lines[4], ["0.0", "0.0", "0.0", "100.0"], "{text}");
    assert!(
        text.contains("Limited by the back end (100%)") && !text.contains("Most of it"),
        "{text}"
    );
    let text = top_down(&lab, "--topdown");
    assert!(text.contains("Most of it is waits for the caches and memory (100%)."), "{text}");
}

#[test]
fn metrics_are_in_every_layout() {
    let lab = Lab::new();
    let lines = top_down(&lab, "-x, -M backend_bound -e cs");
    let lines: Vec<Vec<&str>> = lines.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!([lines[0][2], lines[1][2]], ["cs", "slots"], "the slots lead their group");
    assert!(lines.iter().all(|line| line.len() == 7), "{lines:?}");
    assert_eq!(lines[lines.len() - 1][5..], ["100.0", "%  tma_backend_bound"]);
    let text = top_down(&lab, "-j -M TopdownL1 -r 2");
    let last: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    assert!(
        last["metric-value"] == 100.0 && last["metric-unit"] == "%  tma_backend_bound",
        "{text}"
    );
    let text = top_down(&lab, "-x, --metric-only -M retiring,backend_bound");
    assert_eq!(text, "%  tma_retiring,%  tma_backend_bound\n0.0,100.0\n");
    let text = top_down(&lab, "-j --metric-only -M backend_bound");
    assert_eq!(text, "{\"%  tma_backend_bound\" : \"100.0\"}\n");

    let text = lab
        .run("rperf stat -x, --metric-only -e cpu-clock -a -A -I 50 --interval-count 2")
        .succeeds()
        .stderr;
    let lines: Vec<&str> = text.lines().collect();
    assert!(
        lines[0] == ",,CPUs utilized" && lines[1..].iter().all(|it| it.contains(",CPU")),
        "{text}"
    );
}

#[test]
fn what_cannot_be_counted_is_told() {
    let lab = Lab::new();
    let none = sysfs::make(&lab, "counting");
    lab.run(&format!("{none} rperf stat --topdown true")).exits_with(1).says("has no PMU");
    lab.run(&format!("{none} rperf stat -M IPC true")).exits_with(1).says("has no PMU");
    let zen = format!("{} PERF_CPUID={ZEN_3} rperf stat", sysfs::make(&lab, "amd"));
    lab.run(&format!("{zen} --topdown true")).exits_with(1).says("Zen 3").says("-M ipc");
    lab.run(&format!("{zen} -M cachs true")).exits_with(2).says("did you mean `caches`");
    let skylake = format!("{} PERF_CPUID={SKYLAKE_X} rperf stat", sysfs::make(&lab, "intel"));
    lab.run(&format!("{skylake} -M TopdownL2 true")).exits_with(1).says("no second level");
}
