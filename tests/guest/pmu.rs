//! The arm64 guest's emulated PMU, which has six counters and one for cycles.

use crate::harness::{Counts, Lab, assert_near};

/// What the `instructions` workload runs in its loop.
const LOOP: f64 = 300e6;

/// On Arm, this raw code is "instruction retired".
const RAW: &str = "r08:u";

fn assert_loop(counts: &Counts, event: &str, tolerance: f64) {
    assert_near(event, counts.of(event), LOOP, LOOP * tolerance);
}

#[test]
#[cfg_attr(not(all(feature = "guest", target_arch = "aarch64")), ignore = "needs the arm64 guest")]
fn a_known_loop_is_counted_launched_and_attached() {
    let lab = Lab::new();
    let events = format!("-e instructions:u,{RAW},cycles:u,task-clock");
    let mut waiting = lab.build("instructions").start("./instructions");
    waiting.announcement();
    let rperf = lab.attach_stat(&format!("{events} -p {}", waiting.pid()));
    waiting.send_line();
    for counts in
        [rperf.finish().succeeds().counts(), lab.stat(&format!("{events} ./instructions"))]
    {
        assert_loop(&counts, "instructions:u", 0.001);
        assert_loop(&counts, RAW, 0.001);
        // The guest runs an instruction every 4 ns, and counts cycles at 1 GHz.
        for (event, value, unit) in
            [("instructions:u", 0.25, "insn per cycle"), ("cycles:u", 1.0, "GHz")]
        {
            assert_near(
                unit,
                counts.row(event)["metric-value"].as_f64().unwrap(),
                value,
                value * 0.05,
            );
            assert_eq!(counts.row(event)["metric-unit"], unit);
        }
    }
}

#[test]
#[cfg_attr(not(all(feature = "guest", target_arch = "aarch64")), ignore = "needs the arm64 guest")]
fn twelve_events_are_multiplexed_and_scaled() {
    let lab = Lab::new();
    let events = ["instructions:u", RAW].repeat(6).join(",");
    let counts = lab.build("instructions").stat(&format!("-e {events} ./instructions"));
    assert_eq!(counts.0.len(), 12);
    for row in counts.0 {
        assert_near("share of time", row["pcnt-running"].as_f64().unwrap(), 50.0, 15.0);
        let event = row["event"].as_str().unwrap().to_owned();
        assert_loop(&Counts(vec![row]), &event, 0.01);
    }
    let unscaled =
        lab.run(&format!("rperf stat --no-scale -e {events} ./instructions")).succeeds().says("%)");
    assert!(
        unscaled
            .stderr
            .lines()
            .filter(|line| line.contains(RAW))
            .all(|line| line.trim().starts_with('1'))
    );
}

#[test]
#[cfg_attr(not(all(feature = "guest", target_arch = "aarch64")), ignore = "needs the arm64 guest")]
fn what_the_pmu_refuses_costs_the_other_events_nothing() {
    let lab = Lab::new();
    let counts = lab
        .build("instructions")
        .stat("-e 'node-loads,{instructions:u,ref-cycles}' ./instructions");
    assert_eq!(
        counts.column("counter-value").iter().filter(|value| *value == "<not supported>").count(),
        2
    );
    assert_loop(&counts, "instructions:u", 0.001);

    let group = [RAW; 8].join(",");
    let strict = lab
        .run(&format!("rperf stat -e '{{{group}}}' ./instructions"))
        .succeeds()
        .says("does not fit in its group");
    assert_eq!(strict.stderr.matches("<not supported>").count(), 2);
    assert_near(
        "weak",
        lab.stat(&format!("-e '{{{group}}}:W' ./instructions")).of(RAW),
        8.0 * LOOP,
        0.08 * LOOP,
    );
}

#[test]
#[cfg_attr(not(all(feature = "guest", target_arch = "aarch64")), ignore = "needs the arm64 guest")]
fn a_profile_samples_cycles_at_the_precision_that_is_asked_for() {
    let lab = Lab::new();
    let cycles = lab.build("instructions").stat("-e cycles ./instructions").of("cycles");
    lab.run("rperf record -v -e cycles true").succeeds().says("at precision 0");
    let run = lab
        .run("rperf profile -v --format json -e cycles:P ./instructions")
        .succeeds()
        .says("at precision 3");
    let report = run.report();
    assert!(report.row("known_loop").self_percent > 90.0 && report.samples > 500);
    assert_near("cycles", report.weight as f64, cycles, cycles * 0.1);

    // A precise event's kernel stack comes another way, and must be the same.
    let [by_cycles, by_clock] = ["cycles:P", "cpu-clock"]
        .map(|event| lab.build("faults").folded(&format!("-e {event} ./faults")));
    assert!(by_clock.0.iter().any(|(frames, _)| *frames == by_cycles.hottest()), "{by_cycles:?}");
}

#[test]
#[cfg_attr(not(all(feature = "guest", target_arch = "aarch64")), ignore = "needs the arm64 guest")]
fn a_counter_that_is_throttled_is_told_of() {
    let lab = Lab::new();
    let setting = "sysctl -qw kernel.perf_event_max_sample_rate";
    let line = "rperf record -e cycles -c 100k ./instructions";
    lab.build("instructions")
        .run(&format!("{setting}=250; {line}; {setting}=100000"))
        .says("throttled");
}

#[test]
#[cfg_attr(not(all(feature = "guest", target_arch = "aarch64")), ignore = "needs the arm64 guest")]
fn the_machines_limit_on_samples_is_left_as_it_was() {
    let lab = Lab::new();
    let limit = "/proc/sys/kernel/perf_event_max_sample_rate";
    let read = |text: &str| text.trim().parse::<u64>().unwrap();
    lab.build("deep");
    for ending in ["true", "kill -9 $PPID"] {
        // A write also resets the time that the kernel allows a sample.
        lab.run(&format!("echo 100000 > {limit}")).succeeds();
        let job = format!("./deep 100 0.5; cat {limit} > during; {ending}");
        let after = lab.run(&format!("rperf record -e cycles sh -c '{job}'; sleep 1; cat {limit}"));
        assert!(read(&lab.read("during")) < 100_000, "the kernel has not lowered it");
        assert_eq!(read(&after.stdout), 100_000, "{ending}");
    }
}

#[test]
#[cfg_attr(not(all(feature = "guest", target_arch = "aarch64")), ignore = "needs the arm64 guest")]
fn a_vendors_name_counts_what_its_code_does_and_metrics_are_worked_out() {
    let lab = Lab::new();
    // The emulated core has the Neoverse N1's architectural events.
    let rperf = "PERF_CPUID=0x410fd0c0 rperf";
    let stat = |flags: &str| lab.run(&format!("{rperf} stat {flags} ./instructions")).succeeds();
    lab.build("instructions");
    let named = "arm_n1::INST_RETIRED:u";
    let counts = stat(&format!("-j -e '{{{named},{RAW}}}'")).counts();
    assert_loop(&counts, named, 0.001);
    assert_near("the code's count", counts.of(RAW), counts.of(named), 0.0);
    // The guest runs an instruction every 4 ns, and counts cycles at 1 GHz.
    assert_eq!(
        stat("-x, --all-user --metric-only -M ipc")
            .stderr
            .lines()
            .rev()
            .take(2)
            .collect::<Vec<_>>(),
        ["0.25,4.00", "ipc,cpi"]
    );
    let line = format!("{rperf} profile --format json -e {named} -c 1000000 ./instructions");
    let report = lab.run(&line).succeeds().report();
    assert_near("the samples' instructions", report.weight as f64, LOOP, LOOP * 0.05);
}
