//! One tracepoint: its fields as values, as keys and in filters.

use crate::harness::Lab;

const OWN_READS: &str = "sys_enter_read --value count --filter 'fd == 99'";

#[test]
fn known_sizes_give_exactly_their_counts_and_sum() {
    let lab = Lab::new();
    let run = lab.build("reads").hist(&format!("{OWN_READS} ./reads 1000"));
    let sizes = run.only();
    assert_eq!(
        (sizes.count, sizes.sum, sizes.min, sizes.max),
        (3000, 4_197_000, Some(1), Some(4096))
    );
    assert_eq!(
        (sizes.p50, sizes.p90, &*sizes.unit, run.schema),
        (Some(100), Some(4096), "count", 1)
    );
    assert!(sizes.buckets.iter().map(|it| (it.low, it.count)).eq([
        (1, 1000),
        (100, 1000),
        (4096, 1000)
    ]));
    assert_eq!((run.lost["full"], run.lost["unpaired"]), (0, 0));

    let run =
        lab.hist("syscalls:sys_exit_read --value ret --filter 'ret < 0 || ret == 1' ./reads 10");
    let results = run.only();
    assert_eq!(
        (results.count, results.sum, results.min, results.p50),
        (20, -80, Some(-9), Some(-9))
    );
}

#[test]
fn without_a_value_it_gives_the_hits_and_the_time_between() {
    let lab = Lab::new();
    let run = lab.build("calls").hist("sys_enter_clock_nanosleep ./calls");
    let naps = run.only();
    assert_eq!((naps.hits, naps.count, &*naps.unit), (Some(50), 49, "nanoseconds"));
    assert!(naps.min.unwrap() >= 2_000_000, "{naps:?}");
}

#[test]
fn keys_and_filters_take_numbers_strings_and_arrays() {
    let lab = Lab::new();
    lab.build("reads").run("cp reads 'a reader'").succeeds();
    let twice = "sh -c './reads 2; \"./a reader\" 3'";
    let run = lab.hist(&format!("{OWN_READS} --by comm,count --by pid,tid,cpu {twice}"));
    let total = |comm: &str| {
        run.all.iter().filter(|it| it.key["comm"] == comm).map(|it| it.count).sum::<u64>()
    };
    assert_eq!((total("reads"), total("a reader")), (6, 9));
    assert!(
        run.all
            .iter()
            .all(|it| it.key["pid"] == it.key["tid"] && it.key["count"] == it.max.unwrap())
    );

    for (filter, expected) in [
        ("fd == 99 && comm == \"a reader\"", 9),
        ("fd == 99 && comm != reads && !(count & 0x1000)", 6),
        ("comm ~ \"re*\" && (count == 7 || fd >= 99 && count <= 1)", 4),
        ("fd == 99 && comm == \"read\"", 0),
    ] {
        assert_eq!(
            lab.hist(&format!("sys_enter_read --value count --filter '{filter}' {twice}"))
                .only()
                .count,
            expected,
            "{filter}"
        );
    }
    let failed =
        lab.hist("syscalls --filter 'args[0] == 98' --filter 'ret == -EBADF || ret > 0' ./reads 5");
    assert_eq!((failed.only().count, failed.lost["unpaired"]), (5, 0));
    assert!(lab.hist("syscalls --filter 'args[0] == -100' ./reads").with("openat").count > 0);
    // It is a `__data_loc`.
    let programs = lab
        .hist(&format!("sched_process_exec --by filename --filter 'filename ~ \"./*\"' {twice}"));
    assert_eq!((programs.all.len(), programs.with("./a reader").hits), (2, Some(1)));
    let arguments = lab.hist("raw_syscalls:sys_enter --value 'args[2]' --by 'args[0]' --filter 'args[0] == 98' ./reads 5");
    assert_eq!(arguments.with(98).sum, 35);
    assert!(lab.hist("sys_enter_openat --by dfd ./reads").with(-100).hits > Some(0));
}

/// The fields before `prev_state` have changed their size over the versions, as may any.
#[test]
fn a_field_is_where_the_running_kernel_has_it() {
    let lab = Lab::new();
    let command = "sh -c 'renice 3 -p $$ > /dev/null; exec ./calls'";
    let run = lab
        .build("calls")
        .hist(&format!("sched_switch --by prev_comm,prev_state --value prev_prio {command}"));
    let asleep = run
        .all
        .iter()
        .find(|it| it.key["prev_comm"] == "calls" && it.key["prev_state"] == 1)
        .unwrap();
    assert!(
        (45..=50).contains(&asleep.count) && [asleep.min, asleep.max] == [Some(123); 2],
        "{run:#?}"
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow there")]
fn ten_thousand_keys_fit_in_100_mb() {
    let lab = Lab::new();
    let command = "sh -c './reads 3 10000; sleep 0.3; cat /proc/$PPID/smaps > smaps; \
                   grep -h -e memlock -e VmHWM /proc/$PPID/fdinfo/* /proc/$PPID/status > memory'";
    let run = lab.build("reads").hist(&format!("{OWN_READS} --by count {command}"));
    assert!(run.all.len() == 10_000 && run.all.iter().all(|it| it.count == 3), "{:?}", run.lost);
    let bytes = |line: &str| {
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
            << if line.ends_with("kB") { 10 } else { 0 }
    };
    let (memory, smaps) = (lab.read("memory"), lab.read("smaps"));
    // The maps are counted whole, and their pages that rperf has read are in its resident size too.
    let maps = smaps.split("anon_inode:bpf-map").skip(1);
    let resident = maps.map(|map| map.lines().find(|line| line.starts_with("Rss:")).unwrap());
    let total = memory.lines().map(bytes).sum::<u64>() - resident.map(bytes).sum::<u64>();
    assert!((20_000_000..100_000_000).contains(&total), "{total} from {memory}");
}

#[test]
fn what_a_full_table_cannot_hold_is_counted() {
    let lab = Lab::new();
    // The time between hits needs a place for each key, and there are fewer than these.
    let run =
        lab.build("reads").hist("sys_enter_read --by count --filter 'fd == 99' ./reads 1 40000");
    let hits: u64 = run.all.iter().map(|it| it.hits.unwrap()).sum();
    assert!(run.lost["full"] > 0 && hits + run.lost["full"] == 40_000, "{hits} {:?}", run.lost);
}

#[test]
fn a_bystander_adds_nothing_and_another_counter_loses_nothing() {
    let lab = Lab::new();
    let _bystander = lab.build("reads").start("./reads 1000000000");
    let line = "rperf stat -x, -o counted -e syscalls:sys_enter_read --filter 'fd == 99'";
    let counter = if cfg!(feature = "guest") { line } else { &line[1..] };
    assert_eq!(lab.hist(&format!("{OWN_READS} {counter} ./reads 1000")).only().count, 3000);
    assert!(
        lab.read("counted").lines().any(|line| line.starts_with("3000,")),
        "{}",
        lab.read("counted")
    );
}
