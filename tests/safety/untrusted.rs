//! Files that another user has crafted.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use crate::harness::Lab;

/// A function with a million others inlined, each into the one before.
const NESTED: &str = "
.section .note.GNU-stack, \"\", %progbits
.section .debug_abbrev
.byte 1, 0x11, 1, 0x11, 1, 0x12, 7, 0, 0
.byte 2, 0x2e, 1, 0x11, 1, 0x12, 7, 0, 0
.byte 3, 0x1d, 1, 0, 0, 0
.section .debug_info
.long 2f - 1f
1: .short 4
.long 0
.byte 8, 1
.quad hot_loop, 4096
.byte 2
.quad hot_loop, 4096
.fill 1000000, 1, 3
.fill 1000002, 1, 0
2:
";

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a compiler")]
fn dwarf_that_is_nested_without_end_costs_only_its_lines() {
    let lab = Lab::new();
    fs::write(lab.path("nested.s"), NESTED).unwrap();
    lab.run("gcc -O2 $WORKLOADS/spin.c nested.s -o spin; chown 65534 spin").succeeds();
    lab.profile("./spin 0.2").assert_hot("hot_loop", 0.2);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a compiler")]
fn a_compressed_section_that_claims_petabytes_keeps_its_lines() {
    let lab = Lab::new();
    let list = lab.run("gcc -O2 -g -gz $WORKLOADS/spin.c -o spin; readelf -SW spin").stdout;
    let mut columns = list.split_once(" .debug_info ").unwrap().1.split_whitespace();
    let offset = u64::from_str_radix(columns.nth(2).unwrap(), 16).unwrap();
    let file = File::options().write(true).open(lab.path("spin")).unwrap();
    file.write_all_at(&(1_u64 << 55).to_le_bytes(), offset + 8).unwrap();
    drop(file);
    let run = lab.run("rperf profile --sort srcfile ./spin 0.2").succeeds();
    assert!(run.stdout.contains("work.h"), "{}", run.stdout);
}

/// Makes a section claim that size, and the file sparse to match.
fn inflate(lab: &Lab, section: &str, size: u64) {
    let list = lab.run("readelf -SW spin").succeeds().stdout;
    let line = list.lines().find(|line| line.contains(&format!(" {section} "))).unwrap();
    let index: u64 = line.split(['[', ']']).nth(1).unwrap().trim().parse().unwrap();
    let file = File::options().read(true).write(true).open(lab.path("spin")).unwrap();
    let mut table = [0; 8];
    file.read_exact_at(&mut table, 0x28).unwrap();
    file.write_all_at(&size.to_le_bytes(), u64::from_le_bytes(table) + index * 64 + 32).unwrap();
    file.set_len(size + (1 << 20)).unwrap();
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn huge_files_do_not_use_up_the_memory() {
    let lab = Lab::new();
    let profile = |command: &str| {
        let line = format!("ulimit -d 500000; rperf profile --format json {command}");
        lab.run(&line).succeeds().says("take too much memory").report()
    };
    for section in [".debug_info", ".strtab"] {
        lab.run("rm -f spin");
        lab.build("spin").run("chown 65534 spin").succeeds();
        inflate(&lab, section, 1000 << 20);
        assert!(profile("./spin 0.2").seconds(|row| row.dso == "spin") > 0.14, "{section}");
    }
    lab.build("jit").run("chmod 755 .").succeeds();
    let jit = "unshare -m sh -c 'mount -t tmpfs none /tmp; exec setpriv --reuid 65534 \
        sh -c \"truncate -s 1G /tmp/perf-\\$\\$.map; exec ./jit 0.2\"'";
    profile(jit).assert_hot("called_by_jit", 0.2);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a compiler")]
fn paths_in_a_binary_reveal_nothing_that_its_owner_cannot_read() {
    let lab = Lab::new();
    let build = "chmod 755 .; mkdir private; cp $WORKLOADS/spin.c $WORKLOADS/work.h private; \
        gcc -O2 -g private/spin.c -o spin; objcopy --only-keep-debug spin private/spin.debug; \
        objcopy -S --add-gnu-debuglink private/spin.debug spin stripped; ln -s private/spin.debug .";
    lab.run(build).succeeds();
    for (change, is_shown) in [
        ("chmod 700 private", true),
        ("chown 65534 spin stripped", false),
        ("chmod 755 private", true),
        ("chmod 600 private/*", false),
    ] {
        let run =
            lab.run(&format!("{change}; rperf record ./spin 0.1 && rperf annotate")).succeeds();
        assert_eq!(run.stdout.contains("turn < limit"), is_shown, "{change}");
        assert_eq!(lab.profile("./stripped 0.1").has("hot_loop"), is_shown, "{change}");
    }
    // A recording may be crafted as well.
    lab.run("chown 0 spin; rperf record ./spin 0.1; chown 65534 rperf.data").succeeds();
    assert!(!lab.run("rperf annotate").succeeds().stdout.contains("turn < limit"));
}

#[test]
fn output_takes_no_way_that_another_user_has_laid() {
    let lab = Lab::new();
    lab.run("mkdir safe; echo precious > safe/file").succeeds();
    lab.run_as_nobody("ln -s safe way; ln -s safe/file link; mkfifo fifo").succeeds();
    for (name, cause) in
        [("way/file", "symbolic link"), ("link", "symbolic link"), ("fifo", "FIFO")]
    {
        for command in ["record", "stat", "hist runq", "hist runq -I 100"] {
            let run = lab.run(&format!("rperf {command} -o {name} true"));
            run.exits_with(1).says(&format!("another user's {cause}"));
        }
    }
    lab.run("rperf record --switch-output 1s -o way true").exits_with(1).says("symbolic link");
    assert_eq!(lab.run("cat safe/*").stdout, "precious\n");
}
