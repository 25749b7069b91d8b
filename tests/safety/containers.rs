//! Targets with namespaces and roots of their own, and rperf inside them.

use crate::harness::{Folded, Lab};

#[track_caller]
fn assert_whole_with(folded: &Folded, leaf: &str) {
    let frames = folded.hottest_symbols();
    assert!(frames[1] == "_start" && frames.ends_with(&["main", "caller", leaf]), "{frames:?}");
}

/// A root with the workloads and a C library of its own.
fn make_root(lab: &Lab) {
    lab.build("other_build").build("jit");
    let copy = "cp --parents $(ldd jit | grep -o '/[^ ]*') root; cp other_build jit root";
    lab.run(&format!("mkdir -p root/tmp; {copy}")).succeeds();
}

#[test]
fn the_targets_own_file_names_its_frames() {
    let lab = Lab::new();
    lab.build("spin").build("other_build");
    let inside = "unshare -m sh -c 'mount --bind other_build spin; exec ./spin $0'";
    for flags in ["", "--no-bpf"] {
        assert_whole_with(&lab.folded(&format!("{flags} {inside} 0.3")), "other_build");
        let pid = &mut lab.start(&format!("{inside} 600"));
        let folded = lab.folded(&format!("{flags} -p {} 0.3", pid.announcement()));
        assert_whole_with(&folded, "other_build");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs ldd and overlayfs")]
fn a_chroot_on_overlayfs_in_all_namespaces_has_names() {
    let lab = Lab::new();
    make_root(&lab);
    lab.run("mkdir top merged").succeeds();
    let mount = "mount -t tmpfs none top; mkdir top/upper top/work; \
        mount -t overlay -o lowerdir=root,upperdir=top/upper,workdir=top/work none merged";
    let folded = lab
        .folded(&format!("unshare -m sh -ec '{mount}; unshare -rmpf -R merged /other_build 0.3'"));
    assert_whole_with(&folded, "other_build");
    // Its process has the id 1 there.
    let folded = lab.folded(&format!(
        "unshare -m sh -ec '{mount}; echo 10000000 40 made_inside > merged/tmp/perf-1.map; \
         unshare -rmpf -R merged /jit 0.3'"
    ));
    assert!(folded.hottest_symbols().ends_with(&["main", "made_inside", "called_by_jit"]));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs ldd and objcopy")]
fn a_containers_own_debug_files_give_names_unless_another_user_made_them() {
    let lab = Lab::new();
    make_root(&lab);
    let tree = "root/usr/lib/debug";
    let split = format!(
        "mkdir -p {tree}; objcopy --only-keep-debug other_build root/kept; strip root/other_build; \
         ln -s /kept {tree}/other_build.debug"
    );
    lab.run(&split).succeeds();
    let mut inside = lab.start("chroot root /other_build 600");
    let flags = format!("-p {} 0.3", inside.announcement());
    assert_whole_with(&lab.folded(&flags), "other_build");
    lab.run("chown nobody root/kept").succeeds();
    assert!(!lab.folded(&flags).hottest_symbols().contains(&"caller"));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs util-linux")]
fn in_a_user_namespace_rperf_samples_what_it_starts() {
    let lab = Lab::new();
    let line = "unshare -rmpf --mount-proc rperf profile --format folded ./spin 0.3";
    let run = lab.build("spin").run(line).succeeds().says("without eBPF");
    assert_whole_with(&Folded::parse(&run.stdout), "hot_loop");
}

#[test]
fn threads_that_outlive_the_first_have_names() {
    let lab = Lab::new();
    let mut orphan = lab.build("horde").start("./horde orphan 600");
    let pid = orphan.announcement();
    for target in [format!("-p {pid} 0.3"), "./horde orphan 0.3".to_owned()] {
        for flags in ["", "--no-bpf"] {
            let folded = lab.folded(&format!("{flags} {target}"));
            assert!(
                folded.hottest_symbols().ends_with(&["as_orphan", "horde_work"]),
                "{flags} {target}"
            );
            assert!(folded.whole_share() > 0.95, "{flags} {target}: {:?}", folded.truncated());
        }
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs util-linux")]
fn in_a_time_namespace_the_kernels_records_are_still_in_order() {
    let lab = Lab::new();
    lab.build("spin");
    for (offset, flags) in [(-2, ""), (9999, ""), (-2, "--no-bpf")] {
        let line = format!(
            "unshare -Tf --monotonic {offset} rperf profile --format json {flags} ./spin 0.3"
        );
        lab.run(&line).succeeds().report().assert_hot("hot_loop", 0.3);
    }
}
