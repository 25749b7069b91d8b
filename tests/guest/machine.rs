//! Sysctls, modules and the processor's features.

use crate::harness::Lab;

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
