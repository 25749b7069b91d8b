//! Mistakes, each of which is told before the command runs.

use crate::harness::Lab;

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn a_mistake_names_its_cause_and_the_next_step() {
    let lab = Lab::new();
    lab.compile("gcc", "calls.c", "-fcf-protection=none -o calls");
    for (args, cause, step) in [
        ("hist sched_swich", "no tracepoint `sched_swich`", "`sched_switch`"),
        ("hist runqq", "no tracepoint", "`runq`"),
        ("hist '*:*'", "more than 512", "narrower"),
        ("hist sys_enter_read --value cuont", "`cuont` is not a field", "did you mean `count`"),
        ("hist sched_switch --value prev_comm", "it is a string", "--by prev_comm"),
        ("hist runq --value pid", "is of durations", "one tracepoint"),
        ("hist runq --by nothing", "is not a field", "comm, pid, tid, cpu, cgroup"),
        (
            "hist sys_enter_read --filter 'count > && fd == 1'",
            "count > && fd == 1\n               ^^",
            "write it like",
        ),
        ("hist sys_enter_read --filter 'comm > 3'", "no order", "`==`"),
        ("hist sys_enter_read --filter 'fd == many'", "only with a number", "whole number"),
        ("hist sys_enter_read --filter 'comm == \"dd'", "no end", "write it like"),
        ("hist runq --over 10", "--over 10", "with its unit"),
        ("hist --from sys_enter_read --to sys_exit_read --match fd", "is not a field", "ret"),
        ("hist func:./calls:recurs", "no such function", "`recurse`"),
        ("hist func:./calls:wrapper", "its first instruction", "what it jumps to"),
        ("hist func:./nothing:main", "no such file", "func:"),
        ("hist func:no_such_function", "the kernel has no function", "PATH"),
        ("hist runq --heatmap --format json", "only the text", "-I"),
        ("profile --value count", "tracepoint's fields", "-e"),
    ] {
        lab.run(&format!("rperf {args} touch ran")).exits_with(2).says(cause).says(step);
    }
    lab.run("rperf hist 1").exits_with(2).says("rperf list hist");
    assert!(!lab.path("ran").exists());
}

#[test]
fn a_commands_status_is_rperfs_and_list_has_what_is_ready_made() {
    let lab = Lab::new();
    assert!(lab.run("rperf hist runq sh -c 'exit 3'").exits_with(3).stdout.contains("p50"));
    let listed = lab.run("rperf list hist").succeeds().stdout;
    assert!(
        ["runq", "offcpu", "syscalls", "block", "irq", "func:"]
            .iter()
            .all(|it| listed.contains(it))
    );
    lab.run_as_nobody("./rperf hist runq 0.1").exits_with(1).says("sudo");
}
