//! Scripts that read `perf stat` read `rperf stat`.

use std::os::unix::fs::MetadataExt;

use serde_json::Value;

use super::GETPPID;
use crate::harness::{Counts, Lab};

/// Flags, the columns that they put before the count, and those after the event.
const LAYOUTS: [(&str, &[&str], &[&str]); 9] = [
    ("", &[], &[]),
    ("-I 100000", &["interval"], &[]),
    ("-r 2", &[], &["variance"]),
    ("-a -A", &["cpu"], &[]),
    ("-a -A -I 100000", &["interval", "cpu"], &[]),
    ("-a -A -r 2", &["cpu"], &["variance"]),
    ("-a --per-core", &["core", "aggregate-number"], &[]),
    ("-a --per-socket -I 100000", &["interval", "socket", "aggregate-number"], &[]),
    ("-a --per-die", &["die", "aggregate-number"], &[]),
];

/// All that does not vary from run to run: the keys, the types, the labels and the exact count.
fn shape(counts: &Counts) -> Vec<String> {
    let field = |row: &std::collections::BTreeMap<String, Value>, key: &str| match (key, &row[key])
    {
        ("counter-value", Value::String(value)) if row["event"] == "cpu-clock" => {
            format!("{} decimals", value.split_once('.').unwrap().1.len())
        }
        ("metric-unit", Value::String(unit)) => unit.trim_start_matches(['K', 'M', 'G']).to_owned(),
        // perf gives up on an event at the first CPU that refuses it.
        ("aggregate-number", number) if row["event"] != "none" => number.to_string(),
        (_, Value::Number(_)) => "a number".to_owned(),
        (_, other) => other.to_string(),
    };
    counts
        .0
        .iter()
        .map(|row| {
            row.keys().map(|key| format!("{key}={} ", field(row, key))).collect::<Vec<_>>().concat()
        })
        .collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn one_parser_reads_both_tools() {
    let lab = Lab::new();
    let events = format!(
        "-e cpu-clock,software/config=999,name=none/ -e {GETPPID} --filter 'comm == \"exact\"'"
    );
    lab.build("exact");
    for (flags, before, after) in LAYOUTS {
        let output = |tool: &str, format: &str| {
            lab.run(&format!(
                "{tool} stat {format} -o out {flags} {events} taskset -c 0 ./exact 123"
            ))
            .succeeds();
            lab.read("out")
        };
        let [ours, theirs] = ["rperf", "perf"]
            .map(|tool| Counts::from_csv(&output(tool, "-x ';'"), ';', before, after));
        assert_eq!(shape(&ours), shape(&theirs), "-x {flags}");
        ours.assert_exact(GETPPID, 123);
        let [ours, theirs] = ["rperf", "perf"].map(|tool| Counts::from_json(&output(tool, "-j")));
        assert_eq!(shape(&ours), shape(&theirs), "-j {flags}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn the_default_events_and_the_text_are_perfs() {
    let lab = Lab::new();
    // Each word with the column that it ends in, and every number alike.
    let words = |text: &str| -> Vec<(usize, String)> {
        let words = text.lines().flat_map(|line| {
            let before_figure = line.split(" # ").next().unwrap();
            before_figure.split_whitespace().map(move |word| {
                (word.as_ptr() as usize - line.as_ptr() as usize + word.len(), word)
            })
        });
        words
            .map(|(end, word)| {
                (end, if word.parse::<f64>().is_ok() { "0" } else { word }.to_owned())
            })
            .collect()
    };
    // With no PMU in sysfs, perf adds no events for the model of processor.
    let tree = super::sysfs::make(&lab, "counting");
    let both = |flags: &str| {
        let printed =
            |tool: &str| lab.run(&format!("{tree} {tool} stat {flags} true")).succeeds().stderr;
        // perf prints no interval if the command has ended before it first looks.
        let theirs = (0..50).map(|_| printed("perf")).find(|text| !text.is_empty());
        [printed("rperf"), theirs.unwrap()]
    };
    for flags in ["", "-d", "-dd", "-d -d -d", "-a"] {
        let [ours, theirs] =
            both(&format!("-j {flags}")).map(|text| Counts::from_json(&text).column("event"));
        assert_eq!(ours, theirs, "{flags}");
    }
    for flags in
        ["", "-a", "-a -A", "-a --per-core", "-a --per-socket", "-I 100000", "-a -A -I 100000"]
    {
        let [ours, theirs] = both(&format!("-e task-clock,faults,1:999/name=none/ {flags}"));
        assert_eq!(words(&ours), words(&theirs), "{flags}:\n{ours}\n{theirs}");
    }
}

#[test]
fn the_long_flags_are_perfs() {
    let lab = Lab::new();
    let flags = "--event=cs --detailed --interval-print 100000 --field-separator '\\t' --all-cpus --cpu=0 --no-aggr --output out";
    lab.run(&format!("rperf stat {flags} true")).succeeds();
    let counts = Counts::from_csv(&lab.read("out"), '\t', &["interval", "cpu"], &[]);
    assert_eq!(
        counts.column("event"),
        ["cs", "L1-dcache-loads", "L1-dcache-load-misses", "LLC-loads", "LLC-load-misses"]
    );
    assert_eq!(counts.column("cpu"), ["CPU0"; 5]);

    let line = "rperf stat -x, -e cs -g --scale --inherit -I 0 --timeout 0 --summary";
    for (flag, before) in [("", &["summary"][..]), ("--no-csv-summary", &[])] {
        let text = lab.run(&format!("{line} {flag} true")).succeeds().stderr;
        assert_eq!(Counts::from_csv(&text, ',', before, &[]).column("event"), ["cs"]);
    }
    assert_eq!(lab.run("rperf stat --quiet true").succeeds().stderr, "");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs localedef")]
fn decimal_commas_change_the_text_but_not_csv_or_json() {
    let lab = Lab::new();
    lab.build("exact").run("localedef -i de_DE -f UTF-8 ./de_DE.UTF-8").succeeds();
    let stat = |flags: &str| {
        let line = format!(
            "LOCPATH=$PWD LC_ALL=de_DE.UTF-8 rperf stat {flags} -e task-clock,{GETPPID} ./exact 12345"
        );
        lab.run(&line).succeeds()
    };
    stat("").says(" 12.345 ").says(" 0,");
    stat("--no-big-num").says(" 12345 ");
    for counts in [Counts::from_csv(&stat("-x,").stderr, ',', &[], &[]), stat("-j").counts()] {
        counts.assert_exact(GETPPID, 12345);
        assert!(counts.of("task-clock") > 0.0 && counts.row("task-clock")["metric-value"].is_f64());
    }
}

#[test]
fn a_file_is_replaced_or_appended_to_and_belongs_to_the_user_behind_sudo() {
    let lab = Lab::new();
    for (flag, rows) in [("", 1), ("--append", 2), ("", 1)] {
        let run = lab
            .run(&format!(
                "SUDO_UID=1234 SUDO_GID=1234 rperf stat -x, -e cs -o out {flag} echo hello"
            ))
            .succeeds();
        assert_eq!((&*run.stdout, &*run.stderr), ("hello\n", ""));
        assert_eq!(lab.read("out").matches("# started on ").count(), rows);
        assert_eq!(Counts::from_csv(&lab.read("out"), ',', &[], &[]).0.len(), rows);
    }
    assert_eq!(lab.path("out").metadata().unwrap().uid(), 1234);
    let earlier = lab.read("out");
    lab.run("rperf stat -o out no-such-command").exits_with(127);
    assert_eq!(lab.read("out"), earlier);
    assert!(lab.run("rperf stat -x, -e cs --log-fd 1 true").succeeds().stdout.contains(",cs,"));
}

#[test]
fn a_threads_name_stays_one_field() {
    let lab = Lab::new();
    let mut spin = lab.build("spin").start("./spin 1000 '=a,\"b\n\x1b'");
    let pid = spin.announcement();
    let args = format!("-e cs --per-thread -p {pid} 0.05");
    let csv = lab.run(&format!("rperf stat -x, {args}")).succeeds().stderr;
    assert_eq!(
        Counts::from_csv(&csv, ',', &["thread"], &[]).column("thread"),
        [format!("_=a__b\\n\\u{{1b}}-{pid}")]
    );
    assert_eq!(lab.stat(&args).column("thread"), [format!("=a,\"b\n\x1b-{pid}")]);
    assert!(!lab.run(&format!("rperf stat {args}")).succeeds().stderr.contains('\x1b'));
}

#[test]
fn one_line_says_that_there_is_no_pmu() {
    let lab = Lab::new();
    let [without, with] = ["counting", "amd"].map(|machine| super::sysfs::make(&lab, machine));
    for (line, notes) in [
        (format!("{without} rperf stat -d"), 1),
        (format!("{without} rperf stat -e cs"), 0),
        (format!("{with} rperf stat"), 0),
    ] {
        assert_eq!(
            lab.run(&format!("{line} true")).succeeds().stderr.matches("has no PMU").count(),
            notes,
            "{line}"
        );
    }
}
