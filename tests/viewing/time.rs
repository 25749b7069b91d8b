//! `--timeline`, exact times, and the tree of processes.

use nix::sys::signal::Signal;
use serde_json::Value;

use super::parallel_build;
use crate::harness::{Lab, assert_near};

/// The time and the weight, in seconds, of each record of `script` that has the function.
fn records_of(lab: &Lab, function: &str, flags: &str) -> Vec<[f64; 2]> {
    let text = lab.run(&format!("rperf script -F time,period,sym {flags}")).succeeds().stdout;
    let records =
        text.split("\n\n").filter(|record| record.lines().any(|line| line.trim() == function));
    let figures = |record: &str| {
        let mut words = record.split([' ', ':', '\n']).filter_map(|word| word.parse::<f64>().ok());
        [words.next().unwrap(), words.next().unwrap() / 1e9]
    };
    records.map(figures).collect()
}

fn processes(lab: &Lab, flags: &str) -> Vec<Value> {
    let text =
        lab.run(&format!("rperf report --processes --format json {flags}")).succeeds().stdout;
    serde_json::from_str::<Value>(&text).unwrap()["processes"].as_array().unwrap().clone()
}

/// Checks that the stall's samples have their own times, and that `--time` cuts between them.
fn assert_cuts_exactly(lab: &Lab) {
    let stall = records_of(lab, "rebuild_index", "");
    assert!(stall.len() >= 8 && stall.is_sorted_by(|a, b| a[0] < b[0]), "{stall:?}");
    let quartiles = [stall.len() / 4, stall.len() * 3 / 4 - 1];
    let [from, to] = quartiles.map(|index| (stall[index][0] * 1e3).round() / 1e3);
    let within =
        |slack: f64| stall.iter().filter(|it| (from - slack..to + slack).contains(&it[0])).count();
    let cut =
        lab.report(&format!("--time {from},{to}")).row("rebuild_index").total_samples as usize;
    assert!(
        (within(-2e-6)..=within(2e-6)).contains(&cut) && cut < stall.len(),
        "{cut} of {stall:?}"
    );
    lab.run(&format!("rperf report --time {from},{to} -o part.pprof")).succeeds();
    let part = records_of(lab, "rebuild_index", "-i part.pprof");
    assert!(part.len() == cut && part.iter().all(|it| it[0] <= to - from), "{part:?}");
}

#[test]
fn a_timeline_has_each_samples_time() {
    let lab = Lab::new();
    lab.build("stalls");
    for flags in ["", "--no-bpf"] {
        lab.run(&format!("rperf record --timeline {flags} ./stalls 0.6")).succeeds();
        assert_cuts_exactly(&lab);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs perf and Go")]
fn a_timeline_is_still_a_pprof_profile_and_perfs_file_is_one_too() {
    let lab = Lab::new();
    lab.build("stalls").run("rperf record --timeline ./stalls 0.6").succeeds();
    let top = lab.run("go tool pprof -sample_index=samples -top rperf.data").succeeds().stdout;
    assert!(top.contains(&format!("Total samples = {}", lab.report("").samples)), "{top}");
    lab.run("rm rperf.data; perf record -gqN --no-bpf-event -o perf.data -F 999 -e cpu-clock ./stalls 0.6")
        .succeeds();
    assert_cuts_exactly(&lab);
    assert_eq!(processes(&lab, "")[0]["comm"], "stalls");
}

#[test]
fn a_wait_has_its_start_and_its_end_across_slices() {
    let lab = Lab::new();
    lab.run("rperf record --timeline --wall --slice 50ms sleep 0.4").succeeds();
    let text = lab.run("rperf script -F time,period,sym --focus nanosleep").succeeds().stdout;
    let function =
        text.lines().find(|line| line.contains("sys_") && line.contains("nanosleep")).expect(&text);
    let mut waits = records_of(&lab, function.trim(), "");
    waits.retain(|it| it[1] > 0.2);
    let [[start, length]] = waits[..] else { panic!("{text}") };
    assert!(length > 0.39, "{length}");
    let part = lab.report(&format!("--time {:.3},{:.3}", start + 0.111, start + 0.234));
    assert_near("the part of the wait", part.weight as f64 / 1e9, 0.123, 1e-3 + 1e-5);
}

#[test]
fn a_full_ring_costs_a_sample_only_its_time() {
    let lab = Lab::new();
    lab.build("spin")
        .run("RPERF_FAULTS=ring rperf record --timeline --call-graph none -F 4000 ./spin 0.5")
        .succeeds();
    let report = lab.report("");
    // One write in eight fails, and only the few that define a task or a stack must succeed.
    assert!(report.lost["ring_full"] < report.samples / 20, "{:?}", report.lost);
    assert_eq!(lab.report("--time 0,100%").samples, report.samples);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs make")]
fn the_chain_of_a_parallel_build_has_its_serial_step() {
    let lab = Lab::new();
    let mut bystander = lab
        .build("spin")
        .start("sh -c 'echo 1; while :; do cp spin stranger; ./stranger 0; sleep 0.1; done'");
    bystander.announcement();
    lab.run(&format!("rperf record {}", parallel_build(&lab))).succeeds();
    let all = processes(&lab, "");
    let named = |name: &str| all.iter().filter(|it| it["comm"] == name).collect::<Vec<_>>();
    let (make, generator, linker) = (named("make")[0], named("generator")[0], named("linker")[0]);
    assert_eq!((all.len(), named("compiler").len()), (15, 12), "{all:#?}");
    assert_eq!(
        (&generator["parent"], &generator["programs"]),
        (&make["pid"], &["sh", "generator"].into())
    );
    let nanoseconds = |value: &Value| value.as_u64().unwrap();
    assert!(nanoseconds(&generator["wall_ns"]) >= 1_000_000_000);
    assert!(nanoseconds(&generator["end_ns"]) < nanoseconds(&linker["start_ns"]));
    assert_eq!(generator["waited_for_ns"], generator["wall_ns"]);
    assert!(named("compiler").iter().any(|it| it["waited_for_ns"].is_null()));
    assert_eq!(nanoseconds(&make["total_weight"]), lab.report("").weight);
    let text = lab.run("rperf report --processes").succeeds().stdout;
    assert!(text.lines().nth(1).unwrap().starts_with("# Longest: generator"), "{text}");
    assert!(
        text.lines().any(|line| line.contains(" * ") && line.ends_with("sh → generator")),
        "{text}"
    );
    lab.run("rperf report --comms linker -o part.pprof").succeeds();
    assert!(!lab.run("zcat part.pprof | tr -cd a-z").succeeds().stdout.contains("generator"));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it takes long there")]
fn a_killed_run_and_a_folder_of_periods_keep_times_and_tasks() {
    let lab = Lab::new();
    let line = "sh -c './stalls 1; exec sleep 20'";
    let rperf = lab.build("stalls").start(&format!("rperf record --timeline {line}"));
    lab.run(
        "timeout 30 sh -c 'until rperf report -q 2>&1 | grep -q rebuild_index; do sleep 0.5; done'",
    )
    .succeeds();
    let command = processes(&lab, "")[0]["pid"].clone();
    rperf.signal(Signal::SIGKILL);
    lab.run(&format!("kill {command}"));
    drop(rperf.finish());
    assert_cuts_exactly(&lab);
    lab.run(
        "rperf record --timeline --switch-output 1s -o day sh -c './stalls 2.5; exec sleep 0.1'",
    )
    .succeeds();
    assert!(records_of(&lab, "rebuild_index", "-i day")[0][0] > 1.2);
    for input in ["rperf.data", "day"] {
        let all = processes(&lab, &format!("-i {input}"));
        let programs: Vec<&Value> = all.iter().map(|it| &it["programs"]).collect();
        assert_eq!(programs, [&Value::from(["sh", "sleep"]), &["stalls"].into()]);
        assert!(all[1]["end_ns"].as_u64() > Some(1_000_000_000));
    }
}

#[test]
fn a_saved_timeline_reads_as_it_did() {
    let lab = Lab::new();
    let wait = lab
        .with_fixture("timeline")
        .run("rperf script -i timeline --focus flush_log -F time,period")
        .succeeds()
        .stdout;
    assert!(wait.split_whitespace().take(2).eq(["0.107733:", "20044597"]), "{wait}");
    let part = lab.report("-i timeline --time 0.05,0.115");
    assert_eq!((part.samples, part.weight), (57, 128_398_276));
    assert_eq!(processes(&lab, "-i timeline")[1]["programs"], Value::from(["stalls"]));
}

#[test]
fn an_earlier_recording_says_that_it_has_no_tasks() {
    let lab = Lab::new();
    lab.with_fixture("two-events")
        .run("rperf report --processes -i two-events")
        .exits_with(1)
        .says("--sort pid");
}
