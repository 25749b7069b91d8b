//! The text of `perf script`, and folded stacks with fractions or two weights.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use inferno::collapse::Collapse;
use inferno::collapse::perf::Folder;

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
    lab.run("HOME=$PWD perf record -qgd --no-bpf-event --sample-cpu -o perf.data -e cpu-clock -F 999 './worker 1' 0.4").succeeds();
    let data = lab.report("");
    for (fields, pipe) in [
        ("", "cat"),
        ("-F +pid --ns --header --show-mmap-events --show-task-events", "gzip"),
        ("-F comm,ip,sym", "sed 's/$/\\r/'"),
        ("-F comm,tid,event,ip,sym,dso", "expand"),
        ("-F comm,period,event,ip,sym,symoff", "iconv -t UTF-16"),
        ("-F comm,time,ip,sym,srcline", "cat"),
        ("-F +misc,+cpu", "cat"),
        ("-F +addr,+insn", "cat"),
        // As a newer perf's `-F +dsoff`.
        ("", "sed 's/)$/+0x1f)/'"),
        ("--inline", "cat"),
    ] {
        let inline = if fields == "--inline" { "" } else { "--no-inline" };
        lab.run(&format!("HOME=$PWD perf script -i perf.data {inline} {fields} | {pipe} > text"))
            .succeeds();
        let text = lab.report("-i text -s comm,symbol");
        assert_eq!((own_rows(&text), text.samples), (own_rows(&data), data.samples), "{fields}");
        let row = lab.report("-i text").rows.into_iter().find(|row| row.symbol == "sixty").unwrap();
        let has_dso = !fields.starts_with("-F comm") || fields.ends_with("dso");
        assert!(row.comm == "worker 1" && (row.dso == "worker 1") == has_dso, "{fields}: {row:?}");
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

    let text =
        lab.run("HOME=$PWD perf script -i perf.data --no-inline | tee text").succeeds().stdout;
    let infernos = fs::File::create(lab.path("infernos")).unwrap();
    // It would misread the space.
    Folder::default().collapse(text.replace("worker 1", "worker").as_bytes(), infernos).unwrap();
    let own = lab.run("rperf report -i text --format folded").succeeds().stdout;
    let in_workload = |folded: &str| {
        let stacks = folded.lines().filter_map(|line| Some(line.split_once(";main;")?.1));
        let stacks = stacks.filter(|stack| !stack.contains(';')).map(str::to_owned);
        stacks.collect::<BTreeSet<String>>()
    };
    assert!(in_workload(&own).len() >= 3);
    assert_eq!(in_workload(&own), in_workload(&lab.read("infernos")));
    // Folded stacks name no event, so they compare only with one another.
    lab.run("rperf report -i perf.data -o data.folded").succeeds();
    for other in
        ["perf.data text", "perf.data flat", "data.folded text.folded", "data.folded infernos"]
    {
        let diff = lab.run(&format!("rperf diff {other} --format json")).succeeds();
        let diff: serde_json::Value = serde_json::from_str(&diff.stdout).unwrap();
        assert_eq!(diff["total"]["new"]["weight"], data.weight, "{other}");
        for name in ["sixty", "thirty", "ten"] {
            let row = diff["rows"].as_array().unwrap().iter().find(|row| row["symbol"] == name);
            let weights = ["old", "new"].map(|side| row.unwrap()[side]["weight"].as_u64());
            assert_eq!(weights, [Some(data.row(name).self_weight); 2], "{other}: {name}");
        }
    }
}

#[test]
fn a_texts_names_are_spelt_as_those_of_perfs_file() {
    let lab = Lab::new();
    let sample = |frames: &[&str]| {
        let lines: Vec<String> =
            frames.iter().map(|frame| format!("\t  4005b1 {frame}\n")).collect();
        format!("app     7 cycles:\n{}\n", lines.concat())
    };
    let first = sample(&[
        "ext4_read (/lib/modules/6.1/ext4.ko)",
        "read@@GLIBC_2.17 (/lib/libc.so.6)",
        "draw(int) (/bin/app)",
        "void fill<char>(char) (/bin/app)",
        "[unknown] (/bin/app)",
    ]);
    fs::write(lab.path("one"), &first).unwrap();
    fs::write(lab.path("both"), first + &sample(&["draw(double) (/bin/app)"])).unwrap();
    let folded = |file: &str| lab.run(&format!("rperf report -i {file} --format folded")).stdout;
    assert_eq!(folded("one"), "app;[app];fill<char>;draw;read;ext4_read_[k] 1\n");
    assert!(folded("both").contains(";draw(int);") && folded("both").contains(";draw(double) "));
    assert_eq!(lab.report("-i one").row("ext4_read").dso, "[ext4]");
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

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn a_text_without_call_chains_has_its_frame_after_any_other_field() {
    let lab = Lab::new();
    lab.build("reads");
    for (event, choices) in [
        ("page-faults -d", &["comm,tid,addr,ip,sym", "+addr", "+srccode"][..]),
        ("raw_syscalls:sys_exit", &["+ip,+sym", "+ip,+sym,+dso"]),
    ] {
        lab.run(&format!(
            "HOME=$PWD perf record -q --no-bpf-event -o perf.data -c 1 -e {event} ./reads"
        ))
        .succeeds();
        let rows = |file: &str| {
            let rows = lab.report(&format!("-i {file} -s comm,symbol")).rows.into_iter();
            // Of the C library's aliases, each tool prefers its own.
            let mut sums = BTreeMap::<_, u64>::new();
            for row in rows {
                let name = if row.kernel { row.symbol } else { String::new() };
                *sums.entry((row.comm, name)).or_default() += row.self_samples;
            }
            sums
        };
        for fields in choices {
            lab.run(&format!("HOME=$PWD perf script -i perf.data -F {fields} > text")).succeeds();
            assert_eq!(rows("text"), rows("perf.data"), "{fields}");
        }
    }
    let script = lab.run("rperf script").succeeds().says("fields are left out");
    assert_eq!(script.stdout.lines().count() as u64, lab.report("").samples);
    assert!(!lab.run("rperf script -F comm,ip,sym").succeeds().stderr.contains("left out"));
}

#[test]
fn a_text_is_cut_at_its_samples_own_times_or_says_that_it_is_not() {
    let lab = Lab::new();
    let write = |samples: u32| {
        let line = |at: u32| {
            let name = if at < samples / 2 { "early" } else { "late" };
            format!(
                "app     7 15748.{at:06}: cycles:            4005b1 {name} (/bin/app)\n|8        f();\n"
            )
        };
        fs::write(lab.path("text"), (0..samples).map(line).collect::<String>()).unwrap();
    };
    write(100);
    let half = lab.report("-i text --time 0%-50%");
    assert_eq!((half.samples, half.has("late")), (50, false));
    let diff = lab.run("rperf diff text text --time 0%-50%:50%-100% --fail-above 10");
    assert!(!diff.exits_with(1).says("late is new").stderr.contains("only a guess"));
    lab.run("rperf report -i text --time 15748.0,15748.1").exits_with(2).says("not from boot");
    write(70_000);
    assert_eq!(lab.report("-i text").row("late").self_samples, 35_000);
    for line in ["report -i text", "diff text text"] {
        lab.run(&format!("rperf {line} --time 0%-50%")).succeeds().says("added up in slices");
    }
}
