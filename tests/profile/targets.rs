//! Each kind of target gets all of its own samples, and nobody else's.

use crate::harness::{
    Container, Folded, Lab, Row, Running, Steal, assert_near, cpus, idle_seconds,
};

const FAMILY: [&str; 4] = ["in_main_thread", "in_second_thread", "in_early_child", "in_late_child"];

/// The family's tasks take turns on a CPU, so which of them a sample hits is chance. At this rate
/// that moves a figure by under 2%.
const OFTEN: &str = "-F 9999";

/// Profiles the `family` workload, with flags made from its pid and its second thread's id.
fn family(flags: impl Fn(i32, u32) -> String) -> (Vec<&'static str>, String) {
    let lab = Lab::new();
    let mut family = lab.build("family").start("./family");
    let thread = family.announcement();
    let rperf = lab.attach(&format!("{OFTEN} {}", flags(family.pid().as_raw(), thread)));
    family.send_line();
    let run = rperf.finish().succeeds();
    let report = run.report();
    let seen: Vec<_> = FAMILY.into_iter().filter(|function| report.has(function)).collect();
    for function in &seen {
        report.assert_hot(function, 0.2);
    }
    (seen, run.stderr)
}

/// A busy process that is no part of the target.
fn bystander(lab: &Lab, cpu: usize) -> Running {
    let mut bystander =
        lab.build("in_bystander").start(&format!("taskset -c {cpu} ./in_bystander 1000"));
    bystander.announcement();
    bystander
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs g++")]
fn the_whole_machine_shows_the_hot_kernel_and_user_functions() {
    let lab = Lab::new();
    lab.run("cp $(command -v dd) our-dd; cp $(g++ -print-prog-name=cc1plus) our-cc1plus")
        .succeeds();
    lab.run("echo '#include <regex>\nstd::regex pattern(\"a\");' | g++ -E -x c++ - > big.ii")
        .succeeds();
    let _dd = lab.start("./our-dd if=/dev/urandom of=/dev/null bs=1M");
    let _compile =
        lab.start("sh -c 'while ./our-cc1plus -quiet -O2 -fpreprocessed big.ii; do :; done'");
    let report = lab.profile("-a 3");
    let dd = report.rows.iter().find(|row| row.comm == "our-dd").unwrap();
    assert!(
        dd.kernel && dd.dso == "[kernel.kallsyms]" && !dd.symbol.contains(['[', '+']),
        "{dd:?}"
    );
    assert!(report.rows.iter().any(|row| row.comm == "our-dd" && row.symbol == "vfs_read"));
    let named = report.seconds(|row| row.dso == "our-cc1plus" && !row.symbol.contains("+0x"));
    assert!(
        named > report.seconds(|row| row.comm == "our-cc1plus") * 0.3 && named > 0.1,
        "{named}"
    );
    assert!(
        report.busy_cpus.unwrap() + report.stolen_cpus.unwrap() > 0.9,
        "{:?}",
        report.busy_cpus
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs two CPUs")]
fn a_list_of_cpus_gets_only_what_runs_on_them() {
    let lab = Lab::new();
    require!(cpus().len() > 1, "two CPUs");
    let _bystander = bystander(&lab, cpus()[0]);
    let report = lab.build("spin").profile(&format!("-C {0} taskset -c {0} ./spin 0.3", cpus()[1]));
    report.assert_hot("hot_loop", 0.3);
    assert!(!report.has("in_bystander") && report.cpus == Some(1));
}

#[test]
fn a_command_brings_its_descendants_and_nothing_else() {
    let lab = Lab::new();
    let _bystander = bystander(&lab, cpus()[0]);
    let report = lab.build("family").profile(&format!("{OFTEN} sh -c 'echo | ./family'"));
    for function in FAMILY {
        report.assert_hot(function, 0.2);
    }
    assert!(!report.has("in_bystander"));
}

#[test]
fn a_command_is_seen_from_its_first_instruction_and_not_before() {
    let lab = Lab::new();
    let report = lab.build("spin").profile("-e page-faults:u -c 1 ./spin 0");
    // The loader's entry code is the first to run, on a page that is not yet mapped.
    let in_loader = |row: &&Row| row.dso.starts_with("ld-");
    assert!(report.rows.iter().filter(in_loader).map(|row| row.self_samples).sum::<u64>() > 5);
    assert!(
        report.rows.iter().all(|row| row.comm == "spin" && row.dso != "[unknown]"),
        "{report:#?}"
    );
}

#[test]
fn a_command_after_another_target_only_sets_the_time() {
    let lab = Lab::new();
    let bystander = bystander(&lab, cpus()[0]);
    let report = lab.build("spin").profile(&format!("-p {} ./spin 0.3", bystander.pid()));
    assert!(report.has("in_bystander") && !report.has("hot_loop"));
}

#[test]
fn a_process_brings_its_threads_and_later_children_and_a_hint() {
    let (seen, messages) = family(|pid, _| format!("-p {pid}"));
    assert_eq!(seen, ["in_main_thread", "in_second_thread", "in_late_child"]);
    assert!(messages.contains("`--tree` adds it"), "{messages}");
}

#[test]
fn tree_adds_the_children_that_a_process_has() {
    let (seen, messages) = family(|pid, _| format!("-p {pid} --tree"));
    assert_eq!(seen, FAMILY);
    assert!(!messages.contains("--tree"), "{messages}");
}

#[test]
fn a_thread_brings_only_itself() {
    assert_eq!(family(|_, thread| format!("-t {thread}")).0, ["in_second_thread"]);
    assert_eq!(
        family(|pid, thread| format!("-t {pid},{thread}")).0,
        ["in_main_thread", "in_second_thread"]
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs pprof")]
fn threads_that_start_during_the_attach_are_each_sampled_once() {
    let lab = Lab::new();
    let mut workload = lab.build("threads").start("./threads");
    let pid = workload.announcement();
    let rperf = lab.attach(&format!("-F 4999 -p {pid},{pid}"));
    let steal = Steal::start();
    workload.send_line();
    let threads = workload.announcement();
    let report = rperf.finish().succeeds().report();

    let expected = f64::from(threads) * 0.02;
    let spent = report.seconds(|row| row.symbol == "thread_work");
    assert_near("time", spent, expected, expected * 0.15 + steal.seconds());
    let tags = lab.run("go tool pprof -tags -focus=thread_work rperf.data").succeeds();
    let tags = tags.stdout + &tags.stderr;
    let sampled =
        tags.split_once(" tid:").unwrap().1.lines().filter(|line| line.contains("%)")).count();
    assert_eq!(sampled, threads as usize, "{tags}");
}

#[test]
fn pids_are_those_of_rperfs_own_namespace() {
    let lab = Lab::new();
    let line = "./spin 1000 >/dev/null & rperf profile --format json -p $! 0.5";
    let run = lab.build("spin").run(&format!("unshare --pid --fork --mount-proc sh -c '{line}'"));
    assert!(run.succeeds().report().row("hot_loop").self_percent > 80.0);
}

#[test]
fn a_cgroup_is_found_by_path_or_id_and_brings_those_below() {
    let lab = Lab::new();
    let container = Container::new();
    require!(container.is_some(), "a writable cgroup v2 hierarchy");
    let container = container.unwrap();
    let _bystander = bystander(lab.build("spin"), cpus()[0]);
    let name = container.path.file_name().unwrap().to_str().unwrap();
    for spelling in
        [container.path.to_str().unwrap(), name, &format!("/{name}/"), &container.id[..12]]
    {
        let mut inside = container.start(&lab, "./spin 0.3");
        let rperf = lab.attach(&format!("-G {spelling}"));
        inside.send_line();
        inside.finish().succeeds();
        let report = rperf.finish().succeeds().report();
        report.assert_hot("hot_loop", 0.3);
        assert!(!report.has("in_bystander"));
    }
    lab.run(&format!("gunzip < rperf.data | strings | grep -qF /{name}/inner")).succeeds();
}

#[test]
fn the_idle_loop_is_left_out_unless_asked_for() {
    let lab = Lab::new();
    let in_idle_loop = |folded: Folded| {
        let is_idle = |frames: &[String]| {
            frames[0] == "swapper"
                && !frames.iter().any(|frame| {
                    frame.contains("irq") || frame.contains("asm_") || frame.contains("smp_call")
                })
        };
        folded.0.iter().filter(|(frames, _)| is_idle(frames)).map(|(_, weight)| weight).sum::<u64>()
    };
    let before = idle_seconds();
    let with_idle = in_idle_loop(lab.folded("-a --idle 1"));
    let was_idle = idle_seconds() - before > 0.5;
    require!(was_idle, "a CPU that is idle at times");
    assert!(with_idle > 50_000_000, "{with_idle}");
    assert_eq!(in_idle_loop(lab.folded("-a 1")), 0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs two CPUs")]
fn network_softirqs_on_an_idle_cpu_are_in_the_report() {
    let lab = Lab::new();
    require!(cpus().len() > 1 && cpus()[1] < 32, "two CPUs");
    let (sender, receiver) = (cpus()[0], cpus()[1]);
    let steer = format!("echo {:x} > /sys/class/net/lo/queues/rx-0/rps_cpus", 1_u32 << receiver);
    let line = format!("mount -t sysfs none /sys && {steer} && taskset -c {sender} ./packets");
    let report = lab
        .build("packets")
        .profile(&format!("-C {receiver} unshare --net --mount sh -c '{line}'"));
    let row = report.rows.iter().find(|row| row.comm == "swapper" && row.symbol == "net_rx_action");
    assert!(row.is_some_and(|row| row.total_samples > 10), "{row:?}");
}
