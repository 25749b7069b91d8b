//! Text, intervals, CSV and Prometheus's format.

use std::os::unix::fs::MetadataExt;

use crate::harness::{Histograms, Lab};

const SIZES: &str = "sys_enter_read --value count --filter 'fd == 99'";

#[test]
fn intervals_sum_to_the_total() {
    let lab = Lab::new();
    let turns: u64 = if cfg!(feature = "guest") { 5000 } else { 100_000 };
    let run = lab
        .build("reads")
        .run(&format!("rperf hist {SIZES} -I 10 --format json ./reads {turns}"))
        .succeeds();
    let mut pages: Vec<Histograms> = run.stdout.lines().map(Histograms::parse).collect();
    let total = pages.pop().unwrap();
    assert!(total.total && pages.iter().all(|page| !page.total));
    assert!(pages.iter().filter(|page| page.only().count > 0).count() > 2);
    let sums = pages
        .iter()
        .fold((0, 0), |(count, sum), it| (count + it.only().count, sum + it.only().sum));
    assert_eq!(
        [sums, (total.only().count, total.only().sum)],
        [(3 * turns, 4197 * turns.cast_signed()); 2]
    );
}

#[test]
fn intervals_end_when_nobody_reads_them() {
    let lab = Lab::new();
    assert!(
        lab.run("rperf hist runq -I 10 sleep 1000 | head -1")
            .succeeds()
            .stdout
            .starts_with("# runq")
    );
}

#[test]
fn the_text_has_a_table_bars_and_a_heatmap() {
    let lab = Lab::new();
    let text = lab
        .build("sleeps")
        .run("rperf hist offcpu --heatmap -o out.csv ./sleeps wall")
        .succeeds()
        .stdout;
    for words in ["Count", "p99.9", " ms ", "████", "over time", "537 ms │"] {
        assert!(text.contains(words), "no `{words}` in {text}");
    }
    assert!(lab.read("out.csv").lines().nth(1).unwrap().starts_with("total,0,"));
}

#[test]
fn a_threads_name_stays_text() {
    let lab = Lab::new();
    let name = "\"$(printf '=a,\"b\\033[2J\\\\')\"";
    let hist = |format: &str| {
        let line =
            format!("rperf hist oncpu --by comm --format {format} -o out ./spin 0.05 {name}");
        assert!(!lab.run(&line).succeeds().stdout.contains('\x1b'));
        lab.read("out")
    };
    lab.build("spin");
    assert!(hist("csv").contains(",\"'=a,\"\"b\\u{1b}[2J\\\","), "{}", lab.read("out"));
    assert!(
        hist("prometheus").contains("comm=\"=a,\\\"b\\\\u{1b}[2J\\\\\""),
        "{}",
        lab.read("out")
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs promtool")]
fn promtool_accepts_the_prometheus_text() {
    let lab = Lab::new();
    lab.build("reads");
    for what in [
        "syscalls --by syscall,comm",
        "sched_switch",
        "sys_exit_read --value ret",
        "sys_enter_read --by __syscall_nr",
        "block",
    ] {
        let line = format!(
            "rperf hist {what} -o out.prom ./reads 9 && ${{PROMTOOL:-promtool}} check metrics < out.prom"
        );
        lab.run(&line).succeeds();
    }
    lab.run(&format!("rperf hist {SIZES} -o out.prom ./reads 9")).succeeds();
    for words in
        ["le=\"1\"} 9\n", "le=\"127\"} 18\n", "le=\"4095\"} 18\n", "le=\"8191\"} 27\n", "} 37773\n"]
    {
        assert!(lab.read("out.prom").contains(words), "no `{words}` in {}", lab.read("out.prom"));
    }
}

#[test]
fn each_interval_replaces_a_prometheus_file_whole() {
    let lab = Lab::new();
    let mut rperf = lab
        .build("reads")
        .start(&format!("rperf hist -v {SIZES} -I 10 -o out.prom ./reads 1000000000"));
    rperf.await_stderr("rperf: tracing");
    let mut counts: Vec<u64> = Vec::new();
    while counts.len() < 10 {
        let Ok(file) = std::fs::File::open(lab.path("out.prom")) else { continue };
        // What has been opened stays as it is, while another takes its name.
        while std::fs::metadata(lab.path("out.prom")).unwrap().ino()
            == file.metadata().unwrap().ino()
        {
            std::thread::yield_now();
        }
        let text = std::io::read_to_string(file).unwrap();
        assert!(text.ends_with("cause=\"unpaired\"} 0\n"), "{text}");
        let count = text.lines().find(|line| line.starts_with("rperf_value_count")).unwrap();
        counts.push(count.rsplit(' ').next().unwrap().parse().unwrap());
    }
    assert!(counts.is_sorted() && counts[0] < counts[9], "{counts:?}");
    rperf.press_ctrl_c();
    rperf.finish();
}
