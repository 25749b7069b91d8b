//! The text of `perf script`, and folded stacks with fractions or two weights.

use std::collections::BTreeMap;
use std::fs;

use crate::harness::{Lab, Report};

/// The samples in and below each of the workload's functions.
fn own_rows(report: &Report) -> BTreeMap<String, [u64; 2]> {
    let rows = ["main", "sixty", "thirty", "ten"].map(|name| report.row(name));
    rows.into_iter()
        .map(|row| (row.symbol.clone(), [row.self_samples, row.total_samples]))
        .collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn one_run_gives_the_same_rows_as_perfs_file_as_its_text_and_folded() {
    let lab = Lab::new();
    lab.compile("gcc", "shares.c", "-fno-omit-frame-pointer -o shares")
        .run("mv shares 'worker 1'")
        .succeeds();
    lab.run("HOME=$PWD perf record -qg --no-bpf-event --sample-cpu -o perf.data -e cpu-clock -F 999 './worker 1' 0.4").succeeds();
    let data = lab.report("");
    for (fields, pipe) in [
        ("", "cat"),
        ("-F +pid --ns --header --show-mmap-events --show-task-events", "gzip"),
        ("-F comm,ip,sym", "sed 's/$/\\r/'"),
        ("-F comm,tid,event,ip,sym,dso", "expand"),
        ("-F comm,period,event,ip,sym,symoff", "iconv -t UTF-16"),
        ("-F comm,time,ip,sym,srcline", "cat"),
        ("--inline", "cat"),
    ] {
        let inline = if fields == "--inline" { "" } else { "--no-inline" };
        lab.run(&format!("HOME=$PWD perf script -i perf.data {inline} {fields} | {pipe} > text"))
            .succeeds();
        let text = lab.report("-i text -s comm,symbol");
        assert_eq!((own_rows(&text), text.samples), (own_rows(&data), data.samples), "{fields}");
        assert!(
            text.rows.iter().any(|row| row.comm == "worker 1" && row.symbol == "sixty"),
            "{fields}"
        );
    }
    assert_eq!(lab.report("-i text").weight, data.weight);
    assert!(lab.report("-i text --time 0,0.1").samples < data.samples / 2);

    lab.run("HOME=$PWD perf script -i perf.data -G > flat; rperf report -i text -o text.folded")
        .succeeds();
    assert_eq!(lab.report("-i flat").row("sixty").self_weight, data.row("sixty").self_weight);
    assert_eq!(
        lab.report("-i text.folded").row("sixty").self_weight,
        data.row("sixty").self_weight
    );
    lab.run("rperf diff flat text --fail-above 1").succeeds();
}

#[test]
fn a_text_that_is_cut_short_loses_only_its_last_sample() {
    let lab = Lab::new();
    let sample = "old     7 cycles:\n\tffffffff81000010 read (/boot/vmlinux)\n\t  4005b1 main (/bin/old)\n\n";
    fs::write(lab.path("text"), &sample.repeat(3)[..3 * sample.len() - 16]).unwrap();
    let report =
        lab.run("rperf report -i text --format json").succeeds().says("cut short").report();
    assert_eq!(
        (&*report.event, report.samples, report.row("main").total_samples),
        ("cycles", 2, 2)
    );
    assert!(report.row("read").kernel);
}

#[test]
fn folded_weights_may_have_fractions_or_be_two() {
    let lab = Lab::new();
    fs::write(lab.path("fractions"), "main;a 0.25\nmain;b 0.75\nmain 1.0\n").unwrap();
    assert_eq!(lab.report("-i fractions").row("a").self_percent.to_string(), "12.5");
    fs::write(lab.path("two"), "main;a 1000 3001\nmain;b 500 499\n").unwrap();
    let report = lab.report("-i two");
    assert_eq!(
        (report.row("a").self_weight, report.more_events[0].row("a").self_weight),
        (1000, 3001)
    );
    lab.run("rperf diff two --fail-above 50").exits_with(1).says("a grew by 200.1%");
}
