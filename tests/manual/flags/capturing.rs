//! The flags of `record`, `profile`, `top` and `trace`.

use std::collections::{HashMap, HashSet};
use std::fs;

use serde_json::Value;

use crate::harness::Lab;

#[test]
fn flags_that_change_nothing_leave_the_command_and_the_figures_alone() {
    let lab = Lab::new();
    let idle = "-gRP -z3 -m 8 --realtime=1 --aio --threads=cpu --no-buffering --no-no-buildid \
                --synth task --no-branch-any --exclude-perf";
    let work = "-e syscalls:sys_enter_getppid ./exact 7";
    lab.build("exact").run(&format!("echo | rperf record {idle} --out kept {work}")).succeeds();
    assert_eq!(lab.report("-i kept --objdump none --demangle -w 9,9 --no-child").weight, 7);
    assert_eq!(lab.run("rperf record -q echo --aio --no-buf").stdout, "--aio --no-buf\n");
    assert!(!lab.run("rperf record --help; rperf completions bash").stdout.contains("--aio"));
    lab.run("rperf report -- -m").exits_with(2);

    lab.run("rm rperf.data; rperf record --dry-run -e cs touch ran").succeeds();
    lab.run("rperf record --dry-run -e zzz").exits_with(2);
    lab.run("rperf record --strict-freq -F 9999999 touch ran").exits_with(1).says("-F ");
    assert!(!lab.path("ran").exists() && !lab.path("rperf.data").exists());
}

#[test]
fn each_tracepoint_of_a_wide_glob_has_its_own_count_and_stacks() {
    let lab = Lab::new();
    let events = "-e 'syscalls:sys_enter_get*' -e syscalls:sys_enter_write";
    lab.build("exact").run(&format!("echo | rperf record {events} ./exact 500")).succeeds();
    let all = lab.report("");
    // One write is its announcement, and one its last.
    for (event, hits) in [("getppid", 500), ("write", 502)] {
        let own = all.of_event(&format!("syscalls:sys_enter_{event}"));
        assert_eq!((own.weight, own.row("main").total_samples), (hits, hits), "{event}");
    }
    assert!(all.more_events.len() < 5 && all.more_events.iter().all(|it| it.samples > 0));

    let glob = "-e 'syscalls:sys_enter_get*'";
    lab.run(&format!("rperf record {glob} -e cs true")).exits_with(2).says("all are tracepoints");
    lab.run(&format!("rperf top {glob} 1")).exits_with(2).says("`rperf profile`");
}

#[test]
fn a_filter_takes_the_kernels_globs() {
    let lab = Lab::new();
    let long = format!("our{}.so", "x".repeat(200));
    let files = format!("ourA.so ourB.so.1 our-1 'our*' {long}");
    lab.run(&format!("touch {files}")).succeeds();
    for (filter, expected) in [
        (r#"filename ~ "our*.so""#, vec!["ourA.so", &long]),
        (r#"filename ~ "*ur[A-Z]*" && filename !~ "*.?""#, vec!["ourA.so"]),
        (r#"filename ~ "our[!a-zA-Z]*" && comm ~ "*a*""#, vec!["our-1", "our*"]),
        (r#"filename ~ "our\*""#, vec!["our*"]),
        (r#"filename ~ "our*" && filename ~ "!*.so*""#, vec!["our-1", "our*"]),
    ] {
        let line = format!("rperf trace --format json -e openat --filter '{filter}' cat {files}");
        let lines = lab.run(&line).succeeds().stdout;
        let paths = lines.split('"').filter(|word| word.starts_with("our"));
        assert_eq!(paths.collect::<Vec<_>>(), expected, "{filter}");
    }
    let execs = "-e sched:sched_process_exec sh -c '/bin/cat our-1; /bin/cat our-1; /bin/ls'";
    lab.run(&format!("rperf record --filter 'filename ~ \"*ca*\"' {execs}")).succeeds();
    assert_eq!(lab.report("").weight, 2);
    lab.run(&format!("rperf record --filter 'filename ~ *{long}' {execs}"))
        .exits_with(2)
        .says("63");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs setpriv")]
fn a_user_is_their_processes_and_nobody_elses() {
    let (lab, user) = (Lab::new(), 3_000_000 + std::process::id());
    lab.build("exact").run("chmod 755 .").succeeds();
    lab.run(&format!("rperf record -u {user} 1")).exits_with(1).says("no process");
    lab.run("rperf trace --uid no-such-user").exits_with(2).says("no user");
    let start = |user, calls| lab.start(&format!("setpriv --reuid {user} ./exact {calls}"));
    let mut all = [start(user + 1, 1000), start(user, 20), start(user, 3)];
    for workload in &mut all {
        workload.announcement();
    }
    let rperf = lab.attach(&format!("-e syscalls:sys_enter_getppid -u {user}"));
    for mut workload in all {
        workload.send_line();
        workload.finish().succeeds();
    }
    assert_eq!(rperf.finish().succeeds().report().weight, 23);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn the_clock_stands_in_for_cycles_only_where_there_are_none() {
    let lab = Lab::new();
    let lacks = lab.run("perf stat -e cycles true").stderr.contains("not supported");
    let run = lab.build("spin").run("rperf record -e cycles:u ./spin 0.1").succeeds();
    assert_eq!(run.stderr.contains("sampling `cpu-clock:u`"), lacks, "{}", run.stderr);
    let report = lab.report("");
    assert_eq!(report.event, if lacks { "cpu-clock:u" } else { "cycles:u" });
    assert!(report.has("hot_loop"));
}

#[test]
fn a_period_ends_when_its_file_has_the_size() {
    let lab = Lab::new();
    lab.build("spin");
    let work = "for turn in $(seq 600); do ./spin 0.1; ls small/*.gz && exit; done; false";
    lab.run(&format!("rperf record --switch-output 100B -o small sh -c '{work}'")).succeeds();
    assert!(lab.report("-i small").has("hot_loop"));
    lab.run("rperf record --switch-output 1M -o large ./spin 1.2").succeeds();
    assert_eq!(fs::read_dir(lab.path("large")).unwrap().count(), 1);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a shell that does not fork for its own commands")]
fn a_trace_can_limit_each_tracepoint_and_leave_out_children() {
    let lab = Lab::new();
    let events = "syscalls:sys_enter_getppi?/nr=2,max-stack=1/,syscalls:sys_enter_write/nr=3/";
    let work = "sh -c 'echo | ./exact 9; exec sleep 600'";
    let lines = lab.build("exact").run(&format!("rperf trace -e '{events}' {work}")).stderr;
    let count = |words| lines.matches(words).count();
    assert_eq!([count("getppid("), count("write("), count("[k] ")], [2, 3, 2], "{lines}");
    lab.run("rperf trace -e 'read/nr=1/' true").exits_with(2).says("a tracepoint takes");

    let mut other = lab.start("./exact 5");
    other.announcement();
    for flag in ["--no-inherit", "--no-inherit --inherit"] {
        let run = lab.run(&format!("rperf trace {flag} -e write sh -c 'echo | ./exact; true'"));
        assert_eq!(run.succeeds().stderr.contains("exact/"), flag.ends_with(" --inherit"));
    }
    let pid = other.pid();
    let mut rperf = lab.start(&format!("rperf trace -v -e getppid -p {pid} --filter-pids 1,{pid}"));
    rperf.await_stderr("rperf: tracing");
    other.send_line();
    assert!(!rperf.finish().succeeds().stderr.contains("getppid("));
}

#[test]
fn profile_and_top_take_the_reports_keys() {
    let lab = Lab::new();
    let work = "-e syscalls:sys_enter_getppid sh -c 'echo | ./exact 7 > /dev/null'";
    let rows = lab.build("exact").profile(&format!("--sort comm {work}")).rows;
    let own = rows.iter().find(|row| row.comm == "exact").unwrap();
    assert_eq!((&*own.symbol, own.self_weight), ("", 7));
    lab.run("rperf profile -s dso --format folded true").exits_with(2).says("`--sort`");
    for (flags, has_child) in [("", true), ("-i", false)] {
        let text = lab
            .run(&format!("rperf top -d 60 --fields sample,comm {flags} {work}"))
            .succeeds()
            .stdout;
        assert_eq!(text.contains(" 7  exact\n"), has_child, "{text}");
    }
}

#[test]
fn each_page_fault_has_a_line_with_its_address() {
    let lab = Lab::new();
    let faults = |flags: &str| {
        let text =
            lab.run(&format!("rperf trace --format json {flags} ./faults")).succeeds().stdout;
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>()
    };
    lab.build("faults");
    let all = faults("--no-syscalls -F all");
    let mut by_instruction: HashMap<String, HashSet<String>> = HashMap::new();
    for fields in all.iter().filter(|it| it["name"] == "minfault").map(|it| &it["args"]) {
        by_instruction
            .entry(fields["ip"].to_string())
            .or_default()
            .insert(fields["address"].to_string());
    }
    assert_eq!(by_instruction.values().map(HashSet::len).max(), Some(20_000), "{:?}", all.last());
    assert!(faults("--pf -q").iter().all(|it| it["name"] == "majfault"));
    let with_stacks = lab.run("rperf trace -F min --max-stack 1 --max-events 999 ./faults");
    assert!(with_stacks.stderr.contains("[.] touch_pages\n"), "{}", with_stacks.stderr);
}
