//! The kernels on which a read of a stack can deadlock. This one only claims to be such a kernel.

use crate::harness::{Folded, Lab};

fn on_kernel(release: &str, line: &str) -> String {
    format!(
        "unshare -m sh -c 'echo {release} > release; mount --bind release /proc/sys/kernel/osrelease; \
        mount --bind release /proc/sys/kernel/version; exec {line}'"
    )
}

fn is_hardened(lab: &Lab) -> bool {
    lab.run("grep -qw __check_object_size /proc/kallsyms").status == Some(0)
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs bpftool")]
fn no_program_that_interrupts_reads_a_processs_memory() {
    let lab = Lab::new();
    require!(is_hardened(&lab), "a kernel with CONFIG_HARDENED_USERCOPY");
    for (release, expected) in [("6.1.36", true), ("6.1.35", false)] {
        let mut rperf = lab.start(&on_kernel(release, "rperf record -v --wall sleep 600"));
        rperf.await_stderr("rperf: sampling");
        let programs = rperf.bpf_objects().into_iter().filter(|it| it.starts_with("prog"));
        let dumps = programs.map(|it| it.replace("show", "dump xlated"));
        let code: String =
            dumps.map(|it| lab.run(&format!("/usr/sbin/bpftool {it}")).stdout).collect();
        assert!(code.contains("call "), "{code}");
        assert_eq!(code.contains("bpf_probe_read_user#"), expected, "{release}");
    }
}

#[test]
fn the_safe_way_gives_whole_stacks_and_the_doctor_names_it() {
    let lab = Lab::new();
    require!(is_hardened(&lab), "a kernel with CONFIG_HARDENED_USERCOPY");
    lab.build("deep").build("calls").build("reads");
    for (args, path) in [
        ("./deep 2 0.3", &["main", "descend", "descend", "bottom"][..]),
        ("--off-cpu ./calls", &["main", "recurse"]),
        ("-e syscalls:sys_enter_read ./reads 100", &["main", "small", "ask"]),
    ] {
        let run = lab.run(&on_kernel("6.2.16", &format!("rperf profile --format folded {args}")));
        let folded = Folded::parse(&run.succeeds().stdout);
        let within = folded.filter(|frames| frames.windows(path.len()).any(|run| run == path));
        assert!(
            within.weight() > folded.weight() / 3 && within.whole_share() > 0.95,
            "{folded:#?}"
        );
    }
    for (release, expected) in [("6.2.16", true), ("6.4.0", false)] {
        let told = lab.run(&on_kernel(release, "rperf doctor")).stdout;
        assert_eq!(told.contains("the safe way is taken"), expected, "{told}");
    }
}
