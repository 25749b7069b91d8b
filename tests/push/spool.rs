//! A store that fails, and a run that is killed.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{Store, has_otlp_classes, requests, taken, total, wait_until};
use crate::harness::Lab;

/// The figure of a line of the health file that starts so.
fn health(lab: &Lab, name: &str) -> f64 {
    let text = fs::read_to_string(lab.path("health.prom")).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix("rperf_")?.strip_prefix(name));
    value.map_or(0.0, |value| value.trim().parse().unwrap())
}

fn periods(lab: &Lab, outcome: &str) -> u64 {
    format!("{}", health(lab, &format!("periods_total{{outcome=\"{outcome}\"}}"))).parse().unwrap()
}

fn agent(store: &Store, pid: u32, flags: &str) -> String {
    format!(
        "rperf record -p {pid} --switch-output 1s -o spool --health health.prom --push {} {flags}",
        store.url
    )
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn through_failures_and_kills_the_store_gets_what_is_on_disk() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let store = Store::start(&lab, "429 take lose 503 take hang cut lose take take hang take");
    let mut spin = lab.build("spin").start("./spin 600");
    let agent = agent(&store, spin.announcement(), "");
    for (answered, later) in [(3, 0), (6, 1300), (8, 250), (11, 700)] {
        let rperf = lab.start(&agent);
        wait_until("the store has had its requests", || requests(&lab).len() >= answered);
        std::thread::sleep(Duration::from_millis(later));
        rperf.signal(Signal::SIGKILL);
        rperf.finish();
    }
    lab.run(&format!("{agent} 1.5")).succeeds();
    let (all, taken) = (requests(&lab), taken(&lab));
    assert_eq!(total(&taken), lab.report("-i spool").weight);
    assert!(all[1].time - all[0].time >= 1.0, "it did not wait as it was asked to");
    for (index, request) in all.iter().enumerate().filter(|(_, it)| it.answer != "take") {
        assert!(all[index + 1..].iter().any(|it| it.id == request.id), "{request:?} was given up");
    }
    assert!(
        health(&lab, "spool_periods") < 0.5 && health(&lab, "last_push_timestamp_seconds") > 1e9
    );

    // What has been acknowledged is not sent again.
    lab.run(&format!("{agent} 0.2")).succeeds();
    let before: BTreeSet<&String> = all.iter().map(|it| &it.id).collect();
    let later = &requests(&lab)[all.len()..];
    assert!(!later.is_empty() && later.iter().all(|it| !before.contains(&it.id)), "{later:#?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn a_killed_runs_checkpoint_is_sent_by_the_next() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let store = Store::start(&lab, "take");
    let mut spin = lab.build("spin").start("./spin 600");
    // A size makes checkpoints come each second.
    let agent = agent(&store, spin.announcement(), "--switch-output 1M");
    let rperf = lab.start(&agent);
    wait_until("there is a checkpoint", || lab.run("ls spool/*.partial").status == Some(0));
    lab.run(&format!("{agent} --health other.prom 0.1"))
        .exits_with(1)
        .says("another rperf is pushing");
    rperf.signal(Signal::SIGKILL);
    rperf.finish();
    assert!(requests(&lab).is_empty());
    lab.run(&format!("{agent} 0.2")).succeeds();
    assert_eq!((total(&taken(&lab)), taken(&lab).len()), (lab.report("-i spool").weight, 2));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn a_refusal_is_counted_and_logged_once_and_a_barred_period_waits_for_a_success() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes and promtool");
    let store = Store::start(&lab, "400 400 401 page take");
    let mut spin = lab.build("spin").start("./spin 600");
    let agent = agent(&store, spin.announcement(), "");
    let rperf = lab.start(&agent);
    wait_until("a period is pushed", || periods(&lab, "pushed") > 0);
    rperf.signal(Signal::SIGTERM);
    let said = rperf.finish().says("401 Unauthorized: reason 401").says("web page").stderr;
    assert_eq!(said.matches("400 Bad Request: reason 400").count(), 1, "{said}");
    assert_eq!(
        [periods(&lab, "refused"), periods(&lab, "written") - periods(&lab, "pushed")],
        [2, 2]
    );
    let report = lab.report("-i spool");
    assert_eq!(format!("{}", health(&lab, "samples_total")), report.samples.to_string());
    assert!(
        health(&lab, "whole_stacks_ratio") > 0.9
            && health(&lab, "cost_cpus{part=\"process\"}") > 0.0
    );
    lab.run("${PROMTOOL:-promtool} check metrics < health.prom").succeeds();

    let all = requests(&lab);
    let times = |index: usize| all.iter().filter(|it| it.id == all[index].id).count();
    assert_eq!([0, 1, 2, 3, 4].map(times), [1, 1, 2, 2, 1]);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn a_store_that_hangs_holds_nothing_up_and_what_the_bound_drops_is_counted() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let store = Store::start(&lab, "503 hang");
    let mut spin = lab.build("spin").start("./spin 600");
    // There is room for only the newest.
    let rperf = lab.start(&agent(&store, spin.announcement(), "--switch-max-size 100"));
    wait_until("two periods are dropped", || periods(&lab, "dropped") >= 2);
    rperf.signal(Signal::SIGKILL);
    let said = rperf.finish().stderr;
    for words in ["removed before the store had them", "reason 503"] {
        assert_eq!(said.matches(words).count(), 1, "{said}");
    }
    let waiting = periods(&lab, "written") - periods(&lab, "dropped");
    assert!(waiting <= 3 && lab.run("ls spool/*.gz").stdout.lines().count() <= 2, "{waiting}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenTelemetry's classes")]
fn a_full_disk_costs_only_the_periods_that_it_hits() {
    let lab = Lab::new();
    require!(has_otlp_classes(), "OpenTelemetry's classes");
    let store = Store::start(&lab, "take");
    let work = "cat /dev/zero > spool/full; until grep -q 'unwritten.. [1-9]' health.prom; do ./spin 0.1; done
                rm spool/full; ./spin 0.2";
    fs::write(lab.path("work"), work).unwrap();
    let record = format!(
        "rperf record --switch-output 1s -o spool --health health.prom --push {} sh work",
        store.url
    );
    let line =
        format!("mkdir spool; unshare -m sh -c 'mount -t tmpfs -o size=512k none spool; {record}'");
    lab.build("spin").run(&line).succeeds().says("periods are lost until there is room");
    assert!(
        periods(&lab, "unwritten") > 0 && periods(&lab, "pushed") > 0 && total(&taken(&lab)) > 0
    );
}
