//! A name belongs to the bytes that ran, whatever has become of their file.

use crate::harness::Lab;

#[test]
fn a_build_of_the_same_size_and_time_has_its_own_names() {
    let lab = Lab::new();
    lab.build("first_build").build("other_build");
    lab.run("truncate -s 100000 *_build; touch -r first_build other_build").succeeds();
    for flags in ["", "--no-bpf"] {
        let job = "for name in first other; do cp -p ${name}_build program; ./program 0.3; done";
        let report = lab.profile(&format!("{flags} sh -c '{job}'"));
        for name in ["first_build", "other_build"] {
            report.assert_hot(name, 0.3);
        }
    }
}

#[test]
fn a_program_that_is_emptied_causes_no_panic() {
    let lab = Lab::new();
    lab.build("spin");
    let run = lab.run("rperf profile --format json sh -c './spin 0.3; : > spin'").succeeds();
    assert!(!run.stderr.contains("panick"), "{}", run.stderr);
    assert!(run.report().seconds(|row| row.dso == "spin") > 0.15);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs two CPUs")]
fn deleted_programs_leave_their_disk_and_keep_their_names() {
    let lab = Lab::new();
    lab.build("punctual").run("head -c 1000000 /dev/urandom >> punctual; mkdir disk").succeeds();
    let line = "mount -t tmpfs -o size=40m none disk; rperf profile --format json sh job";
    let names = |before_deletion: &str| {
        let job = format!(
            "for turn in $(seq 100); do cp punctual disk/$turn && disk/$turn 0.01 || exit; \
            {before_deletion}; rm disk/$turn; done"
        );
        std::fs::write(lab.path("job"), job).unwrap();
        let run = lab.run(&format!("unshare -m sh -c '{line}'")).succeeds();
        assert!(!run.stderr.contains("No space"), "{}", run.stderr);
        let own = run.report().rows.into_iter().filter(|row| row.dso.parse::<u8>().is_ok());
        let names: Vec<String> = own.map(|row| row.symbol).collect();
        assert!(names.iter().filter(|&name| name == "punctual").count() > 90, "{names:?}");
        names
    };
    // rperf races with the deletion, and loses if it has no CPU for as long as the program lives.
    names("true");
    let held = names("until ls -l /proc/$PPID/fd 2> /dev/null | grep -q disk/$turn$; do :; done");
    assert!(held.iter().all(|name| !name.contains("0x")), "{held:?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Linux 6.12")]
fn rperf_asks_for_a_short_time_slice_and_leaves_the_commands_alone() {
    let lab = Lab::new();
    let slice_of = "sed -n 's/^se.slice *: *//p'";
    let usual = lab.run(&format!("{slice_of} /proc/self/sched")).stdout;
    require!(!usual.is_empty(), "Linux 6.12");
    let job = format!("{slice_of} /proc/$PPID/sched /proc/self/sched > slices");
    std::fs::write(lab.path("job"), job).unwrap();
    lab.run("rperf record sh job").succeeds();
    assert_eq!(lab.read("slices"), format!("500000\n{usual}"));
}

#[test]
fn a_layered_file_system_is_like_any_other() {
    let lab = Lab::new();
    if cfg!(feature = "guest") {
        lab.build("overlay.ko").run("insmod overlay.ko").succeeds();
    }
    lab.build("paths").run("mkdir lower upper both").succeeds();
    for (xino, change) in [("off", "true"), ("off", "chmod 700 both/paths"), ("on", "true")] {
        let layers = "lowerdir=lower,upperdir=upper/files,workdir=upper/work";
        let run = lab.run(&format!(
            "unshare -m sh -ec 'mount -t tmpfs none lower; mount -t tmpfs none upper; cp paths lower; \
            mkdir upper/files upper/work; mount -t overlay -o {layers},xino={xino} none both; {change}; \
            rperf profile -v --format json both/paths 1'"
        ));
        let (share, report) = (run.kernel_share(), run.succeeds().report());
        assert!(report.row("main").total_percent > 90.0, "{xino} {change}");
        assert!(share > 0.8 && report.whole_stacks > Some(0.95), "{xino} {change}: {share}");
    }
}
