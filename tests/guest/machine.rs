//! Sysctls, modules and the processor's features.

use crate::harness::{Folded, Lab};

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn each_level_of_paranoia_allows_what_the_refusals_say() {
    let lab = Lab::new();
    for level in [3, 2, 1, 0] {
        lab.run(&format!("echo {level} > /proc/sys/kernel/perf_event_paranoid")).succeeds();
        for (flags, needed) in [("-e cs", 2), ("-e cs:k", 1), ("-e cs -a", 0)] {
            let run = lab.run_as_nobody(&format!("./rperf stat {flags} true"));
            if level <= needed {
                assert_eq!(run.succeeds().stderr.contains("cs:u"), level == 2, "{level} {flags}");
            } else {
                run.exits_with(1).says(&format!(
                    "perf_event_paranoid is {level}, and that needs {needed} or less"
                ));
            }
        }
    }
    lab.run("echo 3 > /proc/sys/kernel/perf_event_paranoid").succeeds();
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn a_module_has_names_whenever_it_was_loaded() {
    let lab = Lab::new();
    let write = "for turn in 1 2 3 4 5 6 7 8; do dd if=/dev/zero of=/dev/ram0 bs=4k count=2000 oflag=direct; done";
    for before in ["sleep 2; insmod brd.ko", "true"] {
        let report = lab.build("brd.ko").profile(&format!("-F 4999 sh -c '{before}; {write}'"));
        // `insmod` reads the new disk too, and may get a row of its own.
        let row = report.rows.iter().find(|row| row.comm == "dd" && row.symbol == "brd_submit_bio");
        assert_eq!(row.unwrap().dso, "[brd]");
    }
    lab.run("rmmod brd").succeeds();
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "needs /proc/kcore")]
fn the_running_kernel_is_annotated() {
    let lab = Lab::new();
    lab.run("rperf record dd if=/dev/urandom of=/dev/null bs=1M count=20").succeeds();
    let (hottest, annotation) = (lab.report("").rows.remove(0), lab.annotate(""));
    assert!(hottest.kernel && annotation.symbol == hottest.symbol, "{}", annotation.symbol);
    assert_eq!(annotation.samples, hottest.self_samples);
    let texts = || annotation.instructions.iter().map(|it| it.text.as_str());
    assert!(texts().all(|text| !text.contains("bad") && !text.starts_with(".inst")));
    assert!(annotation.targets().iter().any(|name| name.starts_with(&hottest.symbol)));
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn a_cpu_may_be_offline_or_go_or_come() {
    let lab = Lab::new();
    let switch = |state: u8| format!("echo {state} > /sys/devices/system/cpu/cpu1/online");
    lab.build("punctual").run("rperf record -C 1 true").exits_with(1).says("not online");
    lab.build("in_bystander");
    for flags in ["-a", "--no-bpf"] {
        let coming = format!("{}; sleep 0.2; taskset 1 ./punctual 0.1", switch(1));
        let going = format!("taskset 2 ./in_bystander 0.1; {}; ./punctual 0.3", switch(0));
        let [coming, going] =
            [coming, going].map(|it| lab.profile(&format!("{flags} sh -c '{it}'")));
        // Two emulated CPUs take turns, and each misses samples meanwhile.
        assert!(
            coming.has("punctual") && going.has("in_bystander"),
            "{flags}: {coming:?} {going:?}"
        );
        going.assert_hot("punctual", 0.3);
    }
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn hidden_addresses_are_one_row_and_a_hint() {
    let lab = Lab::new();
    let run = lab.run(
        "sysctl -w kernel.kptr_restrict=2 >&2; rperf doctor >&2; \
         rperf profile --format json dd if=/dev/urandom of=/dev/null bs=1M count=10; \
         sysctl -w kernel.kptr_restrict=0 >&2",
    );
    let report = run.says("no  kptr_restrict").says("kernel hides its addresses").report();
    let rows: Vec<_> = report.rows.iter().filter(|row| row.kernel).map(|row| &row.symbol).collect();
    assert_eq!(rows, ["[kernel]"]);
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn a_kernel_stack_that_the_sysctl_cuts_says_so() {
    let lab = Lab::new();
    let setting = "sysctl -qw kernel.perf_event_max_stack";
    let line = "rperf profile --format folded dd if=/dev/urandom of=/dev/null bs=1M count=5";
    let run = lab.run(&format!("{setting}=2; {line}; {setting}=127"));
    assert!(
        Folded::parse(&run.stdout).hottest().iter().any(|it| it.starts_with("[truncated")),
        "{}",
        run.stdout
    );
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn a_user_with_little_locked_memory_gets_small_rings_or_the_limit_to_raise() {
    let lab = Lab::new();
    lab.build("punctual")
        .run("sysctl -w kernel.perf_event_paranoid=2 kernel.perf_event_mlock_kb=0");
    let line = "./rperf profile --format folded ./punctual 0.2";
    let [small, none] =
        [256, 16].map(|limit| lab.run_as_nobody(&format!("ulimit -l {limit}; {line}")));
    lab.run("sysctl -w kernel.perf_event_paranoid=3 kernel.perf_event_mlock_kb=516");
    let folded = Folded::parse(&small.succeeds().says("rings are small").stdout);
    assert_eq!(folded.hottest_symbols()[1], "_start");
    none.exits_with(1).says("ulimit -l 8192");
    lab.run_as_nobody(line).exits_with(1).says("perf_event_paranoid=2");
}

/// The workloads are built to sign them, which a processor without that feature would skip.
#[cfg(target_arch = "aarch64")]
#[test]
#[cfg_attr(not(feature = "guest"), ignore = "needs a certain processor")]
fn signed_return_addresses_are_unwound() {
    let lab = Lab::new();
    lab.run("grep -w paca /proc/cpuinfo").succeeds();
    let folded = lab.build("deep").folded("./deep 3");
    let frames = folded.hottest_symbols();
    assert_eq!(frames[1], "_start");
    assert!(frames.ends_with(&["main", "descend", "descend", "descend", "bottom"]), "{frames:?}");
}

#[cfg(target_arch = "x86_64")]
#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the machine")]
fn a_kvm_guests_time_is_one_frame_below_the_thread_that_runs_it() {
    let lab = Lab::new();
    for module in ["irqbypass.ko", "kvm.ko", "kvm-amd.ko"] {
        lab.build(module).run(&format!("insmod {module}")).succeeds();
    }
    for flags in ["", "--no-bpf"] {
        let folded = lab.build("host").folded(&format!("{flags} ./host"));
        let frames = folded.hottest_symbols();
        assert!(frames.last().unwrap().starts_with("[guest]"), "{flags}: {folded:#?}");
        assert!(
            flags == "--no-bpf" || frames[1] == "_start" && frames.contains(&"run_guest"),
            "{frames:?}"
        );
    }
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes how the kernel makes huge pages")]
fn small_pages_keep_their_stack_in_a_huge_one() {
    let lab = Lab::new();
    let settings = "cd /sys/kernel/mm/transparent_hugepage; echo madvise > enabled; \
                    echo 10 > khugepaged/scan_sleep_millisecs";
    lab.build("pages").run(settings).succeeds();
    let report = lab.profile("--memory ./pages joined");
    // The heap leads if one of `fopen`'s blocks happens to be sampled.
    let report = report.of_event("resident_space");
    // The last few of each huge page's are freed later, by another thread.
    let kept = report.row("keeps_joined").self_weight;
    assert!((14 << 20..18 << 20).contains(&kept), "{kept} of 16 MiB, with {:?}", report.lost);
}
