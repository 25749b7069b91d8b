//! Mistakes are pointed at before the command starts, and a lack of privilege is explained.

use super::sysfs;
use super::vendors::SKYLAKE_X;
use crate::harness::Lab;

#[test]
fn a_bad_event_is_pointed_at() {
    let lab = Lab::new();
    let tree = sysfs::make(&lab, "intel");
    // The brackets mark what the error must point at.
    for (marked, hint) in [
        ("cs,«cylces»,faults", "did you mean `cycles`?"),
        ("«instrucions»:u", "did you mean `instructions`?"),
        ("«L1-dcache-load-mises»", "did you mean `L1-dcache-load-misses`?"),
        ("«iTLB-stores»", "did you mean"),
        ("«sched:sched_swich»", "did you mean `sched:sched_switch`? `rperf list sched`"),
        ("«sched_switch»", "did you mean `sched:sched_switch`?"),
        ("«nothing:at_all*»", "`rperf list tracepoint`"),
        ("«no_vendors.name»", "`rperf list --all WORD`"),
        ("cpu/«no_vendors.name»/", "`rperf list --all pmu`"),
        ("«cs faults»", "commas"),
        ("cs:u«z»", "`:k` the kernel"),
        ("cycles:ppp«p»", "`ppp`"),
        ("cs,«»,faults", "name is missing"),
        ("«{»cs,faults", "never closed"),
        ("cs«}»", "out of place"),
        ("{cs,«{»faults}}", "missing"),
        ("{cs}«u»", "only `:`"),
        ("cpu«/»event=1", "never closed"),
        ("«cpo»/event=1/", "did you mean `cpu`?"),
        ("cpu/event=1,«umaks»=1/", "did you mean `umask`?"),
        ("cpu/event=«0x100»/", "the most is 0xff"),
        ("cpu/umask=«zz»/", "hexadecimal"),
        ("cpu/event=«»/", "incomplete"),
        ("imc/«by_rank»/", "needs a term `umask=NUMBER`"),
        ("cs/«event»=1/", "it takes `name`"),
        ("mem:0x10/«3»", "1, 2, 4 or 8"),
        ("mem:«here»", "hexadecimal"),
        ("mem:0x10:«rx»", "`r`, `w`, `rw` or `x`"),
    ] {
        let events = marked.replace(['«', '»'], "");
        let run = lab
            .run(&format!("{tree} PERF_CPUID={SKYLAKE_X} rperf stat -e '{events}' touch ran"))
            .exits_with(2)
            .says(hint);
        let (before, rest) = marked.split_once('«').unwrap();
        let pointer =
            format!("{}{}", " ".repeat(before.len()), "^".repeat(rest.find('»').unwrap().max(1)));
        let lines: Vec<_> = run.stderr.lines().map(|line| &line[7..]).collect();
        assert_eq!(lines[1..3], [events, pointer], "{}", run.stderr);
        assert!(!lab.path("ran").exists());
    }
}

#[test]
fn mistakes_in_the_flags() {
    let lab = Lab::new();
    for (flags, status, words) in [
        ("-A", 2, "add `-a`"),
        ("--per-thread", 2, "add `-p`"),
        ("-a -A --per-core", 2, "cannot be used with"),
        ("-I 0.5", 2, "the least is 1 millisecond"),
        ("--smi-cost", 2, "rperf has no `--smi-cost`"),
        ("record", 2, "rperf has no `stat record`"),
        ("-D -1", 2, "--control"),
        ("--interval-count 2", 2, "--interval-print"),
        ("-x ''", 2, "separator"),
        ("-e cs --filter 'a == 1'", 2, "follows no tracepoint"),
        (
            "-e sched:sched_switch --filter 'nope == 1'",
            2,
            "rperf list --details sched:sched_switch",
        ),
        ("-e cs -G /,/", 2, "put -G before -e"),
        ("-p 4194304", 1, "no such process"),
        ("-o missing/out", 1, "cannot write missing/out"),
        ("--log-fd 99", 2, "`99>FILE`"),
        ("--compare true true", 2, "cannot be used with"),
    ] {
        lab.run(&format!("rperf stat {flags} touch ran")).exits_with(status).says(words);
        assert!(!lab.path("ran").exists(), "{flags}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "the guests test every level")]
fn without_privilege_it_counts_user_space_and_says_so() {
    let lab = Lab::new();
    require!(
        lab.run("cat /proc/sys/kernel/perf_event_paranoid").stdout == "2\n",
        "perf_event_paranoid at 2"
    );
    let run = lab
        .build("faults")
        .run_as_nobody("./rperf stat -e faults,software/config=2/ ./faults")
        .succeeds();
    let run = run.says("faults:u").says("software/config=2/u").says("perf_event_paranoid is 2");
    assert_eq!(run.stderr.matches("warning:").count(), 1);
    assert!(
        lab.run_as_nobody("./rperf stat -j -e faults ./faults").succeeds().counts().of("faults:u")
            >= 20_000.0
    );

    let roots = lab.start("sleep 1000");
    for (flags, words) in [
        ("-a".to_owned(), "perf_event_paranoid is 2, and that needs 0 or less"),
        ("-e cs:k".to_owned(), "perf_event_paranoid is 2, and that needs 1 or less"),
        (format!("-p {}", roots.pid()), "another user's"),
    ] {
        lab.run_as_nobody(&format!("./rperf stat {flags} touch ran"))
            .exits_with(1)
            .says(words)
            .says("sudo");
        assert!(!lab.path("ran").exists());
    }
}
