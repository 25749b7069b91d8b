//! The flags of `report`, `diff` and `script`.

use serde_json::Value;

use crate::harness::Lab;

/// A lab with a `perf.data` of two programs, one of which runs in the kernel.
fn with_perfs_file() -> Lab {
    let lab = Lab::new();
    let work = "./shares 0.2; dd if=/dev/urandom of=/dev/null bs=1M count=20";
    lab.build("shares")
        .run(&format!("perf record -N -o perf.data -e cpu-clock sh -c '{work}'"))
        .succeeds();
    lab
}

/// The lines that have one of the words, with single spaces.
fn lines_with(text: &str, words: &[&str]) -> Vec<String> {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let lines = lines.filter(|line| line.last().is_some_and(|last| words.contains(last)));
    lines.map(|line| line.join(" ")).collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn levels_and_columns_have_perfs_figures() {
    let lab = with_perfs_file();
    for flags in [
        "--hierarchy",
        "--hierarchy -n --percent-limit 20 -s comm,sym",
        "-F overhead,sample,period,sym",
        "-F period,overhead -s comm",
        "-F overhead,overhead_sys,overhead_us,comm",
        "--no-children -s comm --show-cpu-utilization -n --show-total-period",
        "--no-children -s comm -F +period",
    ] {
        let [own, peer] = ["rperf", "perf"].map(|tool| {
            let text =
                lab.run(&format!("{tool} report -i perf.data --stdio {flags}")).succeeds().stdout;
            let mut lines = lines_with(&text, &["shares", "sixty", "thirty"]);
            // Rows of equal weight may come in any order.
            lines.sort();
            lines
        });
        assert!(!own.is_empty() && own == peer, "{flags}: {own:#?} {peer:#?}");
    }
    let nested = lab.run("rperf report -q -H -s comm,sym --comms shares -S sixty").stdout;
    let indents: Vec<usize> = nested.lines().map(|line| line.find('%').unwrap()).collect();
    assert_eq!(indents, [6, 9]);
    lab.run("rperf report -H --format json").exits_with(2).says("`--hierarchy`");
    lab.run("rperf report -F overhead,mem").exits_with(2).says("`mem` is not a column");
}

#[test]
fn under_any_key_each_rows_tree_has_all_of_its_samples() {
    let lab = Lab::new();
    let keys = "comm pid tid cpu dso sym srcline srcfile cgroup cmdline state wait waker";
    lab.build("shares").run("rperf record --wall sh -c './shares 0.1; sleep 0.02'").succeeds();
    for key in keys.split(' ') {
        for order in ["caller", "callee"] {
            let flags = format!("-q -t, -F period -s {key} -g folded,0,{order},period");
            let text = lab.run(&format!("rperf report {flags}")).succeeds().stdout;
            let (mut rows, mut chains) = (0, 0);
            for line in text.lines() {
                let (weight, rest) = line.split_at(line.find([',', ' ']).unwrap());
                *(if rest.starts_with(',') { &mut rows } else { &mut chains }) +=
                    weight.parse::<u64>().unwrap();
            }
            assert!(rows > 0 && rows == chains, "{flags}:\n{text}");
        }
    }
    let all = lab.report("--sleepers");
    for state in ["running", "blocked"] {
        let own = lab.report(&format!("--sleepers --state {state} --percentage relative"));
        let rows = all.rows.iter().filter(|row| row.state == state);
        assert_eq!(own.weight, rows.map(|row| row.self_weight).sum::<u64>());
        assert!(own.weight > 0 && own.weight < all.weight);
    }
    lab.run("rperf report --state D").exits_with(2).says("running, runnable or blocked");
    lab.with_fixture("same-0")
        .run("rperf report -i same-0 --state blocked")
        .exits_with(2)
        .says("--wall");
}

#[test]
fn a_time_may_be_before_the_end_or_several() {
    let lab = Lab::new();
    lab.build("shares").run("rperf record --timeline ./shares 0.3").succeeds();
    let samples = |time: &str| lab.report(&format!("--time '{time}'")).samples;
    let [first, third] = ["0%-25%", "25%/3"].map(samples);
    assert_eq!(samples("25%/3,25%/1"), first + third);
    assert_eq!(samples("0,0.1 0.05,0.2"), samples("0,0.2"));
    assert!(lab.run("rperf report --time 25%/1,25%/3").stdout.contains(" s and from "));
    let (all, last) = (lab.report("").samples, samples("-0.2s"));
    assert!(last < all && last + samples(",-0.2s") == all);
    assert_eq!(lab.report("--time -5m").samples, all);

    let diff = |flags: &str| {
        let line = format!("rperf diff --format json rperf.data rperf.data {flags}");
        let total =
            serde_json::from_str::<Value>(&lab.run(&line).succeeds().stdout).unwrap()["total"]
                .take();
        ["old", "new"].map(|side| total[side]["samples"].as_u64().unwrap())
    };
    assert_eq!(diff("--time 0%-50%"), [samples("0%-50%"); 2]);
    assert_eq!(diff("--time 0%-50%:-0.2s"), [samples("0%-50%"), last]);
    assert_eq!(diff("-C shares -S ten"), [lab.report("").row("ten").self_samples; 2]);
    lab.run("rperf diff rperf.data rperf.data -C typo --fail-above 1")
        .exits_with(2)
        .says("filters");

    // Without a timeline, both lie in one slice.
    lab.with_fixture("same-0");
    let [one, two] =
        ["1%/1", "1%/1,1%/3"].map(|time| lab.report(&format!("-i same-0 --time {time}")));
    assert_eq!(one.samples, two.samples);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs kernel frames at a system call's tracepoint")]
fn script_has_fields_for_each_type_of_event() {
    let lab = Lab::new();
    let events = "-e syscalls:sys_enter_getppid -e page-faults";
    lab.build("exact").run(&format!("echo | rperf record {events} ./exact 3")).succeeds();
    let script = |flags: &str| lab.run(&format!("rperf script {flags}")).succeeds().stdout;
    let calls = script("-G -F comm,event -F sw: -F +misc -F sw:-misc");
    assert_eq!(
        lines_with(&calls, &["syscalls:sys_enter_getppid:"]),
        ["exact K syscalls:sys_enter_getppid:"; 3]
    );
    assert_eq!(calls.lines().count(), 3);
    let faults = script("-G -F trace: -F sw:event,ip,sym");
    assert!(faults.contains("_start") && faults.lines().all(|it| it.starts_with("page-faults: ")));
    assert!(script("--header-only").lines().all(|line| line.starts_with('#')));
}
