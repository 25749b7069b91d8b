//! A profile of memory over time, and in every command.

use nix::sys::signal::Signal;

use super::bytes_of;
use crate::harness::{Folded, Lab, Terminal, assert_near};

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn every_view_works_on_all_four_events() {
    let lab = Lab::new();
    lab.build("hoard");
    for (seconds, name) in [(1, "old"), (2, "new")] {
        lab.run(&format!("rperf record --memory --slice 250ms -o {name} ./hoard steady {seconds}"))
            .succeeds();
    }
    for name in ["inuse_space", "alloc_space", "peak_space", "resident_space"] {
        let run = |line: &str| lab.run(&line.replace("$1", name)).succeeds().stdout;
        let later = lab.report(&format!("-i new --event {name} --time 0.75,"));
        assert!(
            later.rows[0].symbol == "leak" && !later.has("start_up"),
            "{name}: {:#?}",
            later.rows
        );
        let folded = Folded::parse(&run("rperf report -i new --event $1 --format folded"));
        assert!(folded.hottest_symbols().ends_with(&["main", "leak"]), "{folded:?}");
        let diff = run("rperf diff --event $1 old new");
        assert!(diff.lines().any(|it| it.ends_with(" leak") && it.contains(" MB")), "{diff}");
        // Left to itself, pprof chooses its unit by the smallest row, which varies.
        let top = run("go tool pprof -top -unit=B -sample_index=$1 new");
        let first = top.lines().skip_while(|line| !line.contains("flat%")).nth(1).unwrap();
        assert!(first.ends_with(" leak"), "{top}");
        assert_near(name, first.split_once('B').unwrap().0.trim().parse().unwrap(), 40e6, 2e6);
        let annotation = lab.annotate(&format!("-i new --event {name}"));
        assert!(annotation.lines[0].text.as_ref().unwrap().ends_with("// The leak."), "{name}");
    }
    let text = lab.run("rperf report -i new").succeeds().stdout;
    assert!(text.contains("64.0 MB ± ") && text.contains("40.0 MB  hoard"), "{text}");
    // Only `--native` has the C library's part, and nothing has rperf's.
    let native = lab.run("rperf report -i new --native").succeeds().stdout;
    let has_memset =
        |text: &str| text.lines().any(|it| it.contains("memset") && it.contains("< leak"));
    assert!(has_memset(&native) && !has_memset(&text) && !native.contains("rperf"), "{native}");
    lab.run("rperf report -i new -o page.html").succeeds();
    assert_eq!(lab.page_data("page.html").matches(r#""unit":"bytes""#).count(), 4);
    let mut terminal = Terminal::start(&lab, "rperf report -i new");
    terminal.selects("40.0 MB").press("q").ends_with(0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn periods_tell_all_that_is_in_use_and_do_not_add_it_twice() {
    let lab = Lab::new();
    lab.build("hoard")
        .run("rperf record --memory --switch-output 1s -o day ./hoard steady 3")
        .succeeds();
    let report = lab.report("-i day");
    for name in ["inuse_space", "alloc_space", "peak_space", "resident_space"] {
        assert_near(name, bytes_of(report.of_event(name), |it| it == "leak"), 60e6, 3e6);
    }
    let tables =
        lab.run("rperf top --memory -d 0.5 --iterations 3 ./hoard steady").succeeds().stdout;
    let last =
        tables.rsplit("# Event:   inuse_space").next().unwrap().split("# Event").next().unwrap();
    assert!(last.contains("24.0 MB") && last.contains("[.] leak"), "{tables}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn a_killed_run_keeps_its_last_checkpoint() {
    let lab = Lab::new();
    let mut program = lab.build("hoard").start("./hoard steady");
    program.await_stderr("ready");
    let rperf = lab.attach(&format!("--memory -p {}", program.pid()));
    lab.run("until rperf report > /dev/null 2>&1; do sleep 0.2; done").succeeds();
    rperf.signal(Signal::SIGKILL);
    let report = lab.report("");
    assert!(report.event == "inuse_space" && report.rows[0].symbol == "leak", "{report:#?}");
    assert_near(
        "its pages",
        report.of_event("resident_space").weight as f64,
        report.weight as f64,
        5e6,
    );
}

#[test]
fn mistakes_in_the_flags_are_told_and_sizes_are_read_as_typed() {
    let lab = Lab::new();
    for (flags, words) in [
        ("--memory -e faults", "and no other"),
        ("-e inuse_space", "give `--memory`"),
        ("--memory --wall", "cannot be used with"),
        ("--memory --no-bpf", "without eBPF"),
        ("--memory -c 2G", "at most 1GiB"),
        ("--memory --max-slowdown much", "or `none`"),
        ("--max-slowdown 5", "--memory"),
    ] {
        lab.run(&format!("rperf profile {flags} true")).exits_with(2).says(words);
    }
    for (typed, shown) in [("64k", "64.0 kB"), ("64KiB", "65.5 kB"), ("'2 MB'", "2.0 MB")] {
        let text = lab.run(&format!("rperf profile --memory -c {typed} true")).succeeds().stdout;
        assert!(text.contains(&format!("alloc_space sampled every {shown}")), "{text}");
    }
}
