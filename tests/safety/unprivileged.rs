//! With less than root, and with less than eBPF.

use std::fs;

use crate::harness::{Finished, Folded, Lab, Steal, assert_near};

const DEEP: &str = "profile --format folded ./deep 100 0.4";

#[track_caller]
fn assert_whole(run: &Finished) {
    let folded = Folded::parse(&run.stdout);
    let frames = folded.hottest_symbols();
    assert_eq!(frames[1], "_start", "{frames:?}");
    assert_eq!(frames.iter().filter(|&&frame| frame == "descend").count(), 100);
    assert!(folded.whole_share() > 0.97, "{:?}", folded.truncated());
}

fn lets_users_sample() -> bool {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    level.trim().parse::<i32>().unwrap() <= 2
}

#[test]
fn plain_events_give_whole_stacks_and_true_totals() {
    let lab = Lab::new();
    let run = lab.build("deep").run(&format!("rperf {}", DEEP.replace("./", "--no-bpf ./")));
    assert_whole(&run.succeeds().says("without eBPF"));
    let steal = Steal::start();
    let report = lab.build("shares").profile("--no-bpf ./shares 1");
    assert_near("the time", report.accounted_seconds(), 1.0, 0.05 + steal.seconds());
    assert_near("a share", report.row("sixty").self_percent, 60.0, 3.0 + 100.0 * steal.seconds());
}

#[test]
#[cfg_attr(feature = "guest", ignore = "its kernel lets users sample nothing")]
fn nobody_gets_whole_stacks_and_is_told_how_in_one_line() {
    require!(lets_users_sample(), "perf_event_paranoid at 2 or less");
    let lab = Lab::new();
    let run = lab.build("deep").run_as_nobody(&format!("./rperf {DEEP}")).succeeds();
    assert_whole(&run);
    assert_eq!(run.stderr.matches("without eBPF").count(), 1, "{}", run.stderr);

    let attached = "./deep 3 600 & trap \"kill $!\" EXIT; ./rperf record -p $! 0.3 && \
        ./rperf report && ./rperf top -p $! -d 0.3 --iterations 1";
    let text = lab.run_as_nobody(attached).succeeds().stdout;
    assert!(
        text.split("# Event").skip(1).filter(|table| table.contains("[.] bottom")).count() == 2,
        "{text}"
    );
    lab.run("cp deep secret; chmod 711 secret").succeeds();
    lab.run_as_nobody("./rperf record ./secret 3").succeeds().says("stopped sampling `secret`");
    for (flags, way_out) in [("-a 1", "sudo"), ("-p 1 1s", "sudo"), ("--off-cpu true", "CAP_BPF")] {
        lab.run_as_nobody(&format!("./rperf profile {flags}")).exits_with(1).says(way_out);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs setpriv")]
fn two_capabilities_are_enough_for_ebpf() {
    let lab = Lab::new();
    lab.build("deep").run_as_nobody("true");
    let with = |limit: u32, args: &str| {
        lab.run(&format!(
            "ulimit -l {limit}; setpriv --reuid 65534 --regid 65534 --clear-groups \
             --inh-caps +bpf,+perfmon --ambient-caps +bpf,+perfmon ./rperf {args}"
        ))
    };
    let run = with(8192, DEEP).succeeds();
    assert_whole(&run);
    assert!(!run.stderr.contains("without eBPF"), "{}", run.stderr);
    assert!(with(8192, "profile -a ./deep 3").succeeds().stdout.contains("bottom"));
    assert!(with(8192, "profile --off-cpu sleep 0.2").succeeds().stdout.contains("sleep"));
    with(8192, "hist runq ./deep 3 0.1").succeeds();
    // The kernel grants half a megabyte for each CPU besides the limit.
    assert_whole(&with(0, DEEP).succeeds().says("ulimit -l"));
}

#[test]
fn a_kernel_without_btf_or_a_helper_still_gives_a_profile() {
    let lab = Lab::new();
    let mut btf = fs::read("/sys/kernel/btf/vmlinux").unwrap();
    let name = btf.windows(10).position(|bytes| bytes == b"\0bpf_loop\0").unwrap();
    btf[name + 1] = b'x';
    lab.build("deep").run("mkdir none old").succeeds();
    fs::write(lab.path("old/vmlinux"), btf).unwrap();
    for (folder, cause, way_out) in
        [("none", "kernel's BTF", "CONFIG_DEBUG_INFO_BTF"), ("old", "too old", "5.18")]
    {
        let run = |args: &str| {
            lab.run(&format!(
                "unshare -m sh -c 'mount --bind {folder} /sys/kernel/btf && rperf {args}'"
            ))
        };
        assert_whole(&run(DEEP).succeeds().says("without eBPF").says(cause));
        run("hist runq true").exits_with(1).says(cause).says(way_out);
        assert!(run("doctor").succeeds().stdout.contains(way_out));
    }
}
