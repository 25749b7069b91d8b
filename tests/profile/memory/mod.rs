//! `--memory`: who allocated it, and who still holds it.

mod heap;
mod pages;
mod preload;
mod views;

use nix::sys::signal::Signal;

use crate::harness::{Lab, Report, assert_near};

/// The heap's usual distance between samples.
const DISTANCE: f64 = 524_288.0;

fn bytes_of(report: &Report, is_chosen: impl Fn(&str) -> bool) -> f64 {
    report.rows.iter().filter(|row| is_chosen(&row.symbol)).map(|row| row.self_weight as f64).sum()
}

/// Checks that the function leads the event, with its bytes within five standard deviations.
#[track_caller]
fn assert_leads(report: &Report, name: &str, function: &str, bytes: f64) {
    let own = report.of_event(name);
    assert!(
        own.rows[0].symbol.ends_with(function),
        "{name}: {:#?}",
        &own.rows[..own.rows.len().min(3)]
    );
    assert_near(name, own.rows[0].self_weight as f64, bytes, 5.0 * (bytes * DISTANCE).sqrt());
    assert_eq!(own.lost.values().sum::<u64>(), 0, "{name}: {:?}", own.lost);
}

/// Profiles a workload that announces itself and waits for a line, from there until it is done.
fn attached(lab: &Lab, line: &str, flags: &str) -> Report {
    let mut program = lab.start(line);
    let pid = program.pid();
    program.await_stderr(&pid.to_string());
    let rperf = lab.attach(&format!("--memory {flags} -p {pid}"));
    program.send_line();
    program.await_stderr("done");
    rperf.signal(Signal::SIGINT);
    rperf.finish().succeeds().report()
}
