//! Recordings of perf's own, beside what perf makes of them.

use crate::harness::{Lab, assert_near};

const WORK: &str =
    "sh -c './shares 0.5; dd if=/dev/urandom of=/dev/null bs=1M count=40 status=none'";

fn record(lab: &Lab, flags: &str, line: &str) {
    lab.run(&format!(
        "HOME=$PWD perf record -o perf.data -q --no-bpf-event -F 999 {flags} -- {line}"
    ))
    .succeeds();
}

/// Checks each row above 1% of the first event.
#[track_caller]
fn assert_agrees(lab: &Lab, flags: &str) {
    let perf = "HOME=$PWD perf report -i perf.data --stdio -g none --no-inline -t '|' --no-children -s comm,sym";
    let table = lab.run(perf).succeeds().stdout;
    let report = lab.report("");
    let first_event = table.split("# Samples: ").nth(1).unwrap();
    let mut checked = 0;
    for row in first_event.lines().filter(|line| !line.starts_with('#') && line.contains('|')) {
        let fields: Vec<&str> = row.split('|').map(str::trim).collect();
        let [.., comm, symbol] = fields[..] else { panic!("{row}") };
        let (percent, symbol): (f64, _) =
            (fields[0].trim_end_matches('%').parse().unwrap(), &symbol[4..]);
        // The two choose among the C library's aliases differently, and spell no name differently.
        if percent > 1.0 && !symbol.starts_with('0') && !symbol.contains("libc") {
            let own = report.rows.iter().find(|own| (&*own.comm, &*own.symbol) == (comm, symbol));
            let own = own.unwrap_or_else(|| panic!("{flags}: no row for {row}"));
            assert_near(&format!("{flags}: {row}"), own.self_percent, percent, 0.1);
            checked += 1;
        }
    }
    assert!(checked >= 4, "{flags}: {table}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn rows_match_perfs_for_each_way_of_recording() {
    let lab = Lab::new();
    lab.compile("gcc", "shares.c", "-fno-omit-frame-pointer -o shares");
    for flags in ["", "-g", "-z -g", "--buildid-mmap", "-e page-faults", "--call-graph dwarf"] {
        record(&lab, &format!("-e cpu-clock {flags}"), WORK);
        assert_agrees(&lab, flags);
        assert_eq!(lab.report("").more_events.len(), usize::from(flags == "-e page-faults"));
    }
    let report = lab.report("");
    assert!(report.whole_stacks.unwrap() > 0.95, "{:?}", report.truncated);
    assert!(report.row("main").total_percent >= report.row("sixty").total_percent * 1.5);

    // With `:S` each sample has its counter, from which it gets its weight.
    record(&lab, "-g -e cpu-clock:S", WORK);
    lab.report("").assert_hot("sixty", 0.3);
    record(&lab, "-g -e '{cpu-clock,page-faults}:S'", "./shares 0.5");
    lab.report("").assert_hot("sixty", 0.3);
    assert!(lab.report("").row("main").total_percent > 80.0);

    let piped =
        "HOME=$PWD perf record -q -e cpu-clock -o - ./shares 0.2 | rperf report -i - --format json";
    lab.run(piped).succeeds().report().assert_hot("sixty", 0.12);
    // There the formats of tracepoints lie between the records.
    let traced = piped.replace("cpu-clock", "sched:sched_process_exit");
    assert_eq!(lab.run(&traced).succeeds().report().samples, 1);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn a_cut_file_gives_what_it_holds() {
    let lab = Lab::new();
    record(lab.build("shares"), "-e cpu-clock --call-graph dwarf", "./shares 0.5");
    let whole = lab.report("");
    lab.run("head -c $(($(stat -c %s perf.data) / 2)) perf.data > half").succeeds();
    let half = lab.run("rperf report --format json -i half").succeeds().says("cut short").report();
    assert_near("samples", half.samples as f64, whole.samples as f64 / 2.0, 10.0);
    assert!(half.event == "cpu-clock" && half.has("sixty"));
    lab.run("HOME=$PWD perf record -q -e cpu-clock -o - ./shares 0.2 > piped").succeeds();
    assert!(!lab.run("rperf report -i piped").stderr.contains("cut short"));
    lab.run("head -c -1001 piped | rperf report -i -").succeeds().says("cut short");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn another_build_or_another_boot_gives_no_names() {
    let lab = Lab::new();
    record(lab.build("shares"), "-N -e cpu-clock", WORK);
    assert!(lab.report("").rows.iter().any(|row| row.kernel && row.symbol != "[kernel]"));
    lab.build("spin").run("mv spin shares; touch -d 2001-01-01 perf.data").succeeds();
    let run = lab.run("rperf report --format json").succeeds().says("another boot").says("/shares");
    for row in run.report().rows {
        assert!(!row.kernel || row.symbol == "[kernel]", "{row:?}");
        assert!(row.dso != "shares" || row.symbol.starts_with("shares+0x"), "{row:?}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn the_newer_of_the_two_files_is_read() {
    let lab = Lab::new();
    record(lab.with_fixture("same-0").build("spin"), "-e cpu-clock", "./spin 0.1");
    lab.run("cp same-0 rperf.data; touch -d '3 hours ago' rperf.data").succeeds();
    lab.run("rperf report").succeeds().says("Read perf.data");
    lab.run("touch -d '4 hours ago' perf.data; rperf report")
        .says("Read rperf.data, written 3 hours ago");
}
