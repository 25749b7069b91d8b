//! Each kind of frame, in programs built and linked in each way.

use crate::harness::{Folded, Lab};

/// Consecutive frames that `mixed` must be seen in. `*` stands for any one.
const PATHS: [&str; 12] = [
    "main in_vdso",
    "main through_stubs",
    "main with_alloca work",
    "main realigned work",
    "main above_jit * below_jit work",
    "main assembly below_assembly work",
    "thread in_thread work",
    "main in_child work",
    "main await_signal interrupted * handler in_handler work",
    "main await_signal interrupted * handler on_other_stack work",
    "main ends_in_a_call never_returns work",
    "main through_the_library",
];

#[track_caller]
fn assert_mixed(folded: &Folded, build: &str) {
    for path in PATHS {
        let path: Vec<&str> = path.split(' ').collect();
        // The function that only this part of the program runs.
        let own = path.iter().rfind(|frame| **frame != "work").unwrap();
        let within = folded.filter(|frames| frames.contains(own));
        let right = within.filter(|frames| {
            let is_same = |(seen, wanted): (&&str, &&str)| seen == wanted || *wanted == "*";
            (frames[0] == "_start" || (path[0] == "thread" && frames[0] != "[truncated]"))
                && frames.windows(path.len()).any(|run| run.iter().zip(&path).all(is_same))
        });
        assert!(
            right.weight() > 20_000_000 && right.weight() > within.weight() / 100 * 95,
            "{build}: {path:?} in {within:#?}"
        );
    }
    assert!(folded.whole_share() > 0.99, "{build}: {:#?}", folded.truncated());
    assert_eq!(folded.filter(|frames| frames.contains(&"comes_next")).weight(), 0, "{build}");
    let compared = folded.filter(|frames| frames.ends_with(&["compare"]));
    let sorted = compared.filter(|frames| frames.contains(&"through_the_library"));
    assert!(sorted.weight() > 0 && sorted.weight() == compared.weight(), "{build}: {compared:#?}");
}

#[test]
fn every_kind_of_frame_is_unwound() {
    let lab = Lab::new();
    let run = lab.build("mixed").run("rperf profile -v -F 2999 --format folded ./mixed").succeeds();
    let folded = Folded::parse(&run.stdout);
    assert_mixed(&folded, "mixed");
    assert!(run.kernel_share() > 0.5, "{}", run.stderr);
    let in_vdso = folded.filter(|frames| matches!(frames, [.., "in_vdso", _, leaf] if leaf.contains("vdso") || leaf.starts_with("__kernel_")));
    assert!(in_vdso.weight() > 0, "no sample hit the vDSO");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs compilers")]
fn so_it_is_however_the_program_was_built() {
    let lab = Lab::new();
    for (compiler, flags) in [
        ("gcc", "-static"),
        ("gcc", "-static-pie"),
        ("gcc", "-no-pie -fno-omit-frame-pointer"),
        ("gcc", "-fuse-ld=lld"),
        ("gcc", "-fuse-ld=gold"),
        ("gcc", "-fcf-protection -Wl,-z,ibtplt"),
        ("gcc", "-fno-asynchronous-unwind-tables"),
        ("gcc", "-fno-asynchronous-unwind-tables -gz"),
        ("musl-gcc", ""),
        ("musl-gcc", "-static"),
    ] {
        lab.compile(compiler, "mixed.c", &format!("{flags} -o mixed"));
        assert_mixed(&lab.folded("./mixed"), &format!("{compiler} {flags}"));
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs compilers")]
fn a_program_needs_neither_symbols_nor_sections() {
    let lab = Lab::new();
    lab.compile("musl-gcc", "mixed.c", "-static -s -o bare").build("mixed");
    // The offset and the number of the section headers.
    lab.run("dd if=/dev/zero of=mixed bs=1 seek=40 count=8 conv=notrunc").succeeds();
    lab.run("dd if=/dev/zero of=mixed bs=1 seek=60 count=4 conv=notrunc").succeeds();
    for program in ["./bare", "./mixed"] {
        let report = lab.profile(program);
        assert!(report.whole_stacks.unwrap() > 0.98, "{program}: {:?}", report.truncated);
    }
}

#[test]
fn a_sample_on_a_functions_first_instruction_or_in_a_stub_has_its_caller() {
    let lab = Lab::new();
    let folded = lab.build("entered").folded("-e page-faults ./entered");
    for path in [["main", "enter", "afresh"], ["main", "call_stub", "getppid@plt"]] {
        let whole = folded.filter(|frames| frames[0] == "_start" && frames.ends_with(&path));
        assert_eq!(whole.weight(), 100, "{path:?} in {folded:#?}");
    }
}

#[test]
fn stacks_are_whole_from_a_programs_first_instruction_to_its_last() {
    let lab = Lab::new();
    let report = lab.build("deep").profile("-e page-faults ./deep 1 0");
    assert!(report.rows.iter().any(|row| row.dso.starts_with("ld-") && row.self_samples > 0));
    assert_eq!(report.whole_stacks, Some(1.0), "{:?}", report.truncated);
}

#[test]
fn the_loader_is_unwound_while_it_binds_a_symbol() {
    let lab = Lab::new();
    // With this, it binds the symbol again at every call.
    let report = lab.build("mixed").profile("env LD_BIND_NOT=1 ./mixed");
    assert!(report.seconds(|row| row.dso.starts_with("ld-")) > 0.03);
    assert!(report.whole_stacks.unwrap() > 0.98, "{:?}", report.truncated);
}

#[test]
fn starting_threads_and_processes_keeps_stacks_whole() {
    let lab = Lab::new();
    let report = lab.build("spawner").profile("-F 4999 ./spawner");
    assert!(report.whole_stacks.unwrap() > 0.98, "{:?}", report.truncated);
    assert!(report.kernel_only > 0);
}

#[test]
fn libraries_that_take_turns_at_an_address_each_get_their_own_samples_and_table() {
    let lab = Lab::new();
    lab.build("one.so").build("two.so").build("loader");
    let run = lab.run("rperf profile -v --format folded ./loader 200 0.002 ./one.so ./two.so");
    let run = run.succeeds();
    let folded = Folded::parse(&run.stdout);
    for hot in ["in_one", "in_two"] {
        let within = folded.filter(|frames| frames.contains(&hot));
        let right = within.filter(|frames| {
            frames[0] == "_start" && frames.windows(3).any(|run| run == ["main", "caller", hot])
        });
        assert!(right.weight() > 300_000_000 && right.weight() == within.weight(), "{within:#?}");
    }
    assert_eq!(folded.filter(|frames| frames.iter().any(|it| it.starts_with("0x"))).weight(), 0);
    assert!(run.kernel_share() > 0.8, "{}", run.stderr);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OpenSSL")]
fn openssls_assembly_is_unwound() {
    let lab = Lab::new();
    for what in ["-evp aes-128-gcm", "sha512", "rsa2048"] {
        let report = lab.profile(&format!("openssl speed -seconds 1 -bytes 16384 {what}"));
        let in_library = report.seconds(|row| row.dso.starts_with("libcrypto"));
        assert!(in_library > 0.8 * report.seconds(|_| true), "{what}: {in_library}");
        // Which routines run depends on the processor, and a few have no table.
        assert!(report.whole_stacks.unwrap() > 0.9, "{what}: {:?}", report.truncated);
    }
}
