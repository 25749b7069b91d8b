//! Recordings of perf's own, beside what perf makes of them.

use std::fs;

use crate::harness::{Lab, assert_near, cpus};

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

/// Gives the kernel's mapping in `perf.data` another name and offset, and writes that file as `to`.
fn rewrite_kernels_mapping(lab: &Lab, to: &str, name: &str, offset: Option<u64>) {
    let (mut bytes, old) = (fs::read(lab.path("perf.data")).unwrap(), b"[kernel.kallsyms]_");
    let at = bytes.windows(old.len()).position(|it| it == old).unwrap();
    bytes[at..at + 24].copy_from_slice(format!("{name:\0<24}").as_bytes());
    if let Some(offset) = offset {
        bytes[at - 8..at].copy_from_slice(&offset.to_le_bytes());
    }
    fs::write(lab.path(to), bytes).unwrap();
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn the_kernel_and_its_modules_are_told_by_perfs_mappings() {
    let lab = Lab::new();
    record(&lab, "-e cpu-clock", "dd if=/dev/urandom of=/dev/null bs=1M count=40 status=none");
    let hottest = |file: &str| {
        let mut rows = lab.report(&format!("-i {file}")).rows.into_iter();
        rows.find(|row| row.kernel).map(|row| (row.dso, row.symbol)).unwrap()
    };
    // As a newer `perf inject -B` leaves it.
    rewrite_kernels_mapping(&lab, "injected", "[kernel.kallsyms]", Some(0));
    assert!(hottest("injected") == hottest("perf.data") && hottest("injected").1 != "[kernel]");
    rewrite_kernels_mapping(&lab, "moved", "[kernel.kallsyms]_text", Some(4096));
    assert_eq!(hottest("moved"), ("[kernel.kallsyms]".into(), "[kernel]".into()));
    rewrite_kernels_mapping(&lab, "module", "/lib/snd-hda.ko.xz", None);
    assert_eq!(hottest("module"), ("[snd_hda]".into(), "[kernel]".into()));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn a_folder_of_perfs_threads_is_one_recording() {
    let lab = Lab::new();
    lab.build("shares");
    // The program is mapped on one CPU and runs on the other, so the files must be merged by time.
    let [first, last] = [cpus()[0], *cpus().last().unwrap()];
    let moving =
        format!("taskset -c {last} ./shares 0.3 & sleep 0.1; taskset -pc {first} $!; wait");
    for flags in ["--threads", "--threads -z -g -e page-faults"] {
        lab.run("rm -rf perf.data").succeeds();
        record(&lab, &format!("-e cpu-clock {flags}"), &format!("sh -c '{moving}'"));
        let perfs =
            "HOME=$PWD perf script -i perf.data -G -F event,ip,sym | grep -c 'cpu-clock.* sixty$'";
        let perfs: u64 = lab.run(perfs).succeeds().stdout.trim().parse().unwrap();
        for input in ["", "-i perf.data/", "-i perf.data/data"] {
            assert_eq!(lab.report(input).row("sixty").self_samples, perfs, "{flags} {input}");
        }
    }
    lab.run("cp perf.data/data alone; rperf report -i alone").exits_with(1).says("--threads");
    lab.run("mv perf.data/data.0 perf.data/data.9999; rperf report").says("lacks data.0");
    lab.run("echo 1234 >> perf.data/data.9999; rperf report").succeeds().says("cut short");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf and Node")]
fn the_code_that_perf_injects_from_a_jitdump_has_names() {
    let lab = Lab::new();
    let script =
        "function churn() { let sum = 0; for (let at = 0; at < 1e6; at++) sum ^= at; return sum }
        for (let turn = 0; turn < 300; turn++) churn()";
    fs::write(lab.path("churn.js"), script).unwrap();
    record(&lab, "-k 1 -e cpu-clock", "node --perf-prof --no-turbo-inlining churn.js");
    lab.run("HOME=$PWD perf inject --jit -i perf.data -o injected").succeeds();
    let rows = lab.report("-i injected").rows;
    let hottest = rows.iter().find(|row| row.dso.starts_with("jitted-")).unwrap();
    assert!(hottest.symbol.contains("churn"), "{hottest:?}");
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
