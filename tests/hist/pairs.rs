//! The time from one event to another.

use crate::harness::Lab;

#[test]
fn a_threads_events_are_paired_and_fields_come_from_both() {
    let lab = Lab::new();
    let pair = "--from sys_enter_read --to sys_exit_read";
    let run = lab
        .build("reads")
        .hist(&format!("{pair} --by fd,ret --filter 'fd >= 98 && ret != 100' ./reads 50"));
    assert_eq!((run.all.len(), run.lost["unpaired"]), (3, 0));
    assert!(run.with(-9).key["fd"] == 98 && run.all.iter().all(|it| it.count == 50));

    // Each turn has four reads and no end for them, so each start takes the place of the last.
    let run = lab.hist("--from sys_enter_read --to sys_exit_write ./reads 50");
    assert!(run.only().count == 0 && run.lost["unpaired"] >= 199, "{:?}", run.lost);
}

#[test]
fn events_of_different_threads_are_paired_by_fields() {
    let lab = Lab::new();
    let pair = "--from sched_process_fork --to sched_process_exit --match child_pid=pid";
    let run = lab.hist(&format!("{pair} --over 100ms sh -c 'sleep 0.2 & sleep 0.01; wait'"));
    assert_eq!((run.only().count, run.only().count_within(199_000_000..i64::MAX)), (2, 1));
    // The stack is that of the start.
    assert!(run.slowest[0].stack.iter().any(|it| it.symbol == "kernel_clone"), "{:?}", run.slowest);
}

#[test]
fn system_calls_have_names_errors_and_stacks() {
    let lab = Lab::new();
    let run = lab.build("reads").hist("syscalls ./reads 100");
    assert!((400..410).contains(&run.with("read").count) && run.with("read").errors == Some(100));
    let run = lab
        .build("sleeps")
        .hist("syscalls --filter 'syscall == clock_nanosleep' --over 500ms ./sleeps wall");
    assert_eq!(run.only().count, 1);
    let frames = run.slowest[0].user_symbols();
    assert!(
        frames[0] == "_start" && frames.windows(3).any(|it| it == ["main", "rest", "nap"]),
        "{frames:?}"
    );
}

#[test]
fn interrupts_are_told_apart_by_name() {
    let lab = Lab::new();
    let run = lab
        .build("spin")
        .hist("irq --filter 'irq == TIMER || irq == RCU || irq == SCHED' ./spin 1");
    let names = ["TIMER", "RCU", "SCHED"];
    assert!(
        !run.all.is_empty()
            && run
                .all
                .iter()
                .all(|it| it.name == "softirq" && names.iter().any(|name| it.key["irq"] == *name))
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a disk")]
fn block_io_is_of_the_task_that_asked_for_it() {
    let lab = Lab::new();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let write = |name: &str| {
        format!(
            "dd if=/dev/zero of={}/{name} bs=4k oflag=direct status=none",
            folder.path().display()
        )
    };
    let by_perf =
        lab.run(&format!("perf stat -x, -e block:block_getrq {} count=1", write("probe")));
    require!(!by_perf.succeeds().stderr.starts_with("0,"), "a folder on a block device");
    let _bystander = lab.start(&format!("sh -c 'while :; do {} count=100; done'", write("other")));
    let run = lab.hist(&format!(
        "block --by device,comm --filter 'rwbs ~ \"W*\"' {} count=200",
        write("own")
    ));
    let requests: u64 = run.all.iter().map(|it| it.count).sum();
    assert!((180..=260).contains(&requests), "{run:#?}");
    assert!(!run.with("dd").key["device"].as_str().unwrap().is_empty());
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_call_through_the_32_bit_gate_does_not_get_another_calls_name() {
    let lab = Lab::new();
    require!(
        lab.build("gates").run("./gates").status == Some(0),
        "a kernel that runs 32-bit programs"
    );
    let run = lab.hist("syscalls ./gates");
    let seven = run.all.iter().filter(|it| it.count == 7).map(|it| it.key["syscall"].to_string());
    assert!(seven.clone().any(|name| name.contains("20")), "{run:#?}");
    assert!(!seven.clone().any(|name| name.contains("writev")));
}
