//! The time in a function.

use crate::harness::{Histograms, Lab};

#[test]
fn each_level_of_a_recursion_is_timed() {
    let lab = Lab::new();
    let run = lab.build("calls").hist("func:./calls:recurse --over 5ms ./calls");
    let calls = run.only();
    assert_eq!((calls.count, run.lost["unpaired"]), (30, 0));
    let at_least = |milliseconds: i64| calls.count_within(milliseconds * 990_000..i64::MAX);
    assert!(
        at_least(2) == 30 && at_least(4) >= 20 && at_least(6) >= 10 && calls.min < Some(4_000_000),
        "{calls:?}"
    );
    assert!(run.slowest[0].user_symbols().ends_with(&["main", "recurse"]), "{:?}", run.slowest[0]);
}

#[test]
fn a_small_function_gets_a_return_probe_unless_it_would_notice() {
    let lab = Lab::new();
    lab.build("small");
    for name in ["pushes", "adds", "checks", "looks_back"] {
        let line = format!("rperf hist -v --format json func:./small:{name} ./small {name} 1000");
        // The workload checks its own results.
        let run = lab.run(&line).succeeds();
        let histograms = Histograms::parse(&run.stdout);
        assert_eq!((histograms.only().count, histograms.lost["unpaired"]), (1000, 0), "{name}");
        let is_cheap = cfg!(target_arch = "x86_64") && name != "looks_back";
        assert_eq!(run.stderr.contains("by return probes"), is_cheap, "{name}");
    }
    let run = lab.hist("func:./small:pushes --by comm ./small pushes 1000");
    assert_eq!((run.only().count, run.lost["unpaired"]), (1000, 0));
    let run = lab.hist("func:./small:pushes --over 1ns ./small pushes 10");
    assert!(run.slowest[0].user_symbols().ends_with(&["main", "pushes"]), "{:?}", run.slowest[0]);
}

#[test]
fn a_call_that_never_returns_stays_open() {
    let lab = Lab::new();
    let run =
        lab.build("small").hist("func:./small:stays sh -c 'timeout 0.3 ./small stays 1; true'");
    assert_eq!((run.open, run.all.iter().map(|it| it.count).sum()), (Some(1), 0u64));
}

#[test]
fn a_function_that_ends_in_a_jump_is_timed_to_the_return() {
    let lab = Lab::new();
    let run = lab.build("calls").hist("func:./calls:forward ./calls");
    assert!(run.only().count == 10 && run.only().min >= Some(2_000_000), "{run:?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs g++")]
fn a_function_that_throws_runs_on_unharmed() {
    let lab = Lab::new();
    lab.compile("g++", "throws.cpp", "-o throws");
    for name in ["risky::attempt", "attempt", "_ZN5risky7attemptEi", "'risky::attempt(int)'"] {
        let run = lab.hist(&format!("func:./throws:{name} sh -c './throws > caught'"));
        assert_eq!(
            (run.only().count, run.lost["unpaired"], &*lab.read("caught")),
            (50, 50, "50\n")
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs g++")]
fn a_signal_handler_can_throw_through_a_small_function() {
    let lab = Lab::new();
    lab.compile("g++", "interrupted.cpp", "-fnon-call-exceptions -o interrupted");
    let run = lab.hist("func:./interrupted:load sh -c './interrupted > caught'");
    assert_eq!((run.only().count, &*lab.read("caught")), (10, "10\n"));
    assert_eq!(run.lost["unpaired"] + run.open.unwrap(), 10);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn a_go_function_whose_stack_grows_runs_on_unharmed() {
    let lab = Lab::new();
    lab.run("GOCACHE=$PWD/cache go build -o grows $WORKLOADS/grows.go").succeeds();
    let run = lab.hist("func:./grows:main.descend sh -c './grows > sum'");
    assert_eq!((run.only().count, run.lost["unpaired"], &*lab.read("sum")), (4000, 0, "4000\n"));
    assert!(run.only().min >= Some(1_000_000));
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the kernel's code")]
fn a_function_of_the_kernel_is_timed_and_has_stacks() {
    let lab = Lab::new();
    let run = lab.build("reads").hist("func:ksys_read ./reads 100");
    assert!((400..410).contains(&run.only().count) && run.lost["unpaired"] == 0, "{run:?}");
    let folded = lab.folded("-e func:ksys_read ./reads 100");
    assert_eq!(folded.filter(|frames| frames.contains(&"large")).weight(), 100);
    let run =
        lab.build("probed").hist("'func:ksys_[rw][er][ai][dt]*' --value retval --by arg2 ./probed");
    assert!(run.with(14).key["probe"] == "ksys_write" && run.with(14).sum == 14, "{run:?}");
    let run = lab.hist("func:do_sys_openat2 --by arg1,retval ./probed");
    assert_eq!(run.with("untouched").key["retval"], 3);
}

#[test]
fn the_children_of_a_process_are_followed() {
    let lab = Lab::new();
    lab.build("forks");
    // The first child is older than the run, and the others are brief.
    for (flags, children) in [("", 50), ("--tree", 51)] {
        let mut parent = lab.start("./forks");
        let line = format!(
            "rperf hist -v --format json func:./forks:served {flags} -p {}",
            parent.announcement()
        );
        let mut rperf = lab.start(&line);
        rperf.await_stderr("rperf: tracing");
        parent.send_line();
        parent.finish().succeeds();
        let run = Histograms::parse(&rperf.finish().succeeds().stdout);
        assert_eq!(run.only().count, 2 * children, "{flags}");
    }
}

#[test]
fn a_tree_whose_children_come_and_go_can_be_probed() {
    let lab = Lab::new();
    let parent = lab.build("forks").start("sh -c 'while :; do echo | ./forks > /dev/null; done'");
    for _ in 0..5 {
        let run = lab.hist(&format!("func:./forks:served --tree -p {} 0.3s", parent.pid()));
        assert!(run.only().count > 0);
    }
}

#[test]
#[cfg_attr(not(feature = "guest"), ignore = "changes the kernel's code")]
fn a_function_of_a_module_is_timed() {
    let lab = Lab::new();
    let write = "dd if=/dev/zero of=/dev/ram0 bs=4k count=200 oflag=direct";
    let line =
        format!("insmod brd.ko; rperf hist --format json func:brd_submit_bio {write}; rmmod brd");
    let run = Histograms::parse(&lab.build("brd.ko").run(&line).stdout);
    assert_eq!(run.only().count, 200);
}

#[test]
fn the_file_that_is_probed_is_the_one_that_the_target_runs() {
    let lab = Lab::new();
    lab.build("forks").run("mkdir own other; cp forks other").succeeds();
    for (name, change) in [("forks", "true"), ("own/forks", "cp forks new; mv new own/forks")] {
        lab.run("rm -f own/forks; cp forks own").succeeds();
        let mut parent = lab.start("own/forks");
        let flags = format!("func:{name}:served -p {}", parent.announcement());
        lab.run(change).succeeds();
        let mut rperf =
            lab.start(&format!("env PATH=other:$PATH rperf hist -v --format json {flags}"));
        rperf.await_stderr("rperf: tracing");
        parent.send_line();
        parent.finish().succeeds();
        assert_eq!(
            Histograms::parse(&rperf.finish().succeeds().stdout).only().count,
            100,
            "{name}"
        );
    }
}
