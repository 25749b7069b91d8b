//! Resident pages, which need no probe.

use nix::sys::signal::Signal;

use super::{attached, bytes_of};
use crate::harness::{Lab, assert_near};

const SIZE: f64 = (16 << 20) as f64;

#[test]
fn pages_are_followed_however_they_come_and_go() {
    let lab = Lab::new();
    let report = attached(lab.build("pages"), "./pages", "");
    assert!(
        report.event == "resident_space" && report.memory["heap_hidden"] == true,
        "{report:#?}"
    );
    for way in ["private", "shared", "populated", "break", "huge"] {
        assert_near(way, report.row(&format!("keeps_{way}")).self_weight as f64, SIZE, SIZE / 20.0);
    }
    assert!(bytes_of(&report, |it| it.starts_with("frees_")) < 1e6, "{:#?}", report.rows);
    let [before, growth] =
        ["resident_before", "resident_growth"].map(|it| report.memory[it].as_f64().unwrap());
    assert_near("what was there before", before, SIZE + 2e6, 2e6);
    assert_near("the kernel's count", growth, 5.0 * SIZE, SIZE / 10.0);
    assert_near("all pages", report.weight as f64, growth, growth / 20.0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a shell that is not static")]
fn a_command_has_the_pages_of_its_exit() {
    let lab = Lab::new();
    // The two never run at once.
    let report = lab.build("grows").profile("--memory sh -c './grows; ./grows'");
    let resident = report.of_event("resident_space");
    let growth = resident.memory["resident_growth"].as_f64().unwrap();
    assert!(resident.rows[0].symbol == "leak" && (40e6..60e6).contains(&growth), "{resident:#?}");
    assert_near("all pages", resident.weight as f64, growth, growth / 20.0);
    assert_near("the peak", report.weight as f64, 120e6, 2e6);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn pages_lead_where_the_allocator_cannot_be_seen() {
    let lab = Lab::new();
    lab.run("GOCACHE=$PWD/cache go build \"$WORKLOADS/keeps.go\"").succeeds();
    let objects = "/usr/bin/python3 -c 'import os, time\ndef leak():\n  kept = None\n  for it in range(2000000): kept = (kept, it)\n  os._exit(0)\ntime.sleep(0.3); leak()'";
    for (line, function) in [("./keeps", "main.leak"), (objects, "leak")] {
        let text = lab.run(&format!("rperf profile --memory {line}")).succeeds().stdout;
        assert!(
            text.starts_with("# Event:   resident_space") && text.contains("cannot be seen"),
            "{text}"
        );
        assert_eq!(lab.report("").rows[0].symbol, function, "{text}");
    }
    // This one gives its pages back before it exits.
    let orderly = objects.replace("os._exit(0)", "return");
    let run = lab.run(&format!("rperf profile --format json --memory {orderly}")).succeeds();
    let report = run.says("PYTHONMALLOC=malloc").report();
    assert!(
        report.event == "peak_resident_space" && report.row("leak").self_weight > 100_000_000,
        "{report:#?}"
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn the_whole_machine_has_the_pages_of_what_still_runs() {
    let lab = Lab::new();
    let rperf = lab.build("grows").build("pages").attach("--memory -a");
    lab.run("./grows").succeeds();
    let mut program = lab.start("./pages");
    program.send_line();
    program.await_stderr("done");
    rperf.signal(Signal::SIGINT);
    let report = rperf.finish().succeeds().report();
    let of = |comm: &str| {
        report.rows.iter().filter(|it| it.comm == comm).map(|it| it.self_weight as f64).sum()
    };
    assert_near("what runs", of("pages"), 6.0 * SIZE, SIZE / 3.0);
    assert!(of("grows") < 1e6 && report.more_events.is_empty());
}
