//! Tables that are damaged, late, or too many for the kernel's memory.

use std::fs;

use nix::sys::signal::Signal;

use crate::harness::{Folded, Lab, assert_near};

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_damaged_eh_frame_costs_only_that_file_its_table() {
    let lab = Lab::new();
    lab.build("deep").compile("gcc", "spin.c", "-o sound");
    let sections =
        lab.run("readelf -SW sound | sed -n 's/.* .eh_frame  *[A-Z0-9_]*//p'").succeeds();
    let fields: Vec<&str> = sections.stdout.split_whitespace().collect();
    let [offset, size] = [1, 2].map(|field| usize::from_str_radix(fields[field], 16).unwrap());
    let patterns: [fn(usize) -> u8; 3] = [|_| 0xFF, |at| (at * at / 3 + 7) as u8, |_| 0];
    for pattern in patterns {
        let mut bytes = fs::read(lab.path("sound")).unwrap();
        bytes.splice(offset..offset + size, (0..size).map(pattern));
        lab.run("rm -f spin; cp sound spin").succeeds();
        fs::write(lab.path("spin"), bytes).unwrap();
        let folded = lab.folded("sh -c './spin 0.2; ./deep 5 0.2'");
        let of = |function: &str| folded.filter(|frames| frames.contains(&function));
        assert_eq!(of("hot_loop").hottest_symbols(), ["spin", "[truncated]", "hot_loop"]);
        assert!(of("hot_loop").weight() > 150_000_000);
        assert!(of("bottom").weight() > 150_000_000 && of("bottom").whole_share() > 0.99);
    }
}

#[test]
fn no_sample_is_dropped_for_want_of_a_table() {
    let lab = Lab::new();
    lab.build("deep");
    let mut shell = lab.start("sh -c 'read line; ./deep 300 1'");
    let rperf = lab.attach(&format!("-p {}", shell.pid()));
    // So no table is built until the program has gone, and the ring of copies fills up.
    rperf.signal(Signal::SIGSTOP);
    shell.send_line();
    shell.finish().succeeds();
    rperf.signal(Signal::SIGCONT);
    let run = rperf.finish().succeeds();
    let report = run.report();
    assert_near("the kernel's share", run.kernel_share(), 0.0, 0.0);
    assert_near("samples", report.samples as f64, run.figure_before(" samples reached"), 0.0);
    report.assert_hot("bottom", 1.0);
    assert!(report.row("main").total_samples > 100, "{:?}", report.truncated);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn tables_that_are_not_in_use_make_room_for_others() {
    let lab = Lab::new();
    // Its table takes more than half of the kernel's memory for them.
    let rows = ["0x41, 0x0e, 16, 0x41, 0x0e, 8"; 1000].join(", ");
    let many = format!(
        ".text; .rept 2200; .cfi_startproc; .cfi_escape {rows}; .skip 2000; .cfi_endproc; \
         .endr; .section .note.GNU-stack\n"
    );
    fs::write(lab.path("many.s"), many).unwrap();
    lab.compile("gcc", "spin.c", "many.s -o first").run("cp first second").succeeds();
    let line = "rperf profile -v --format folded sh -c './first 1; sleep 2.2; ./second 3'";
    let run = lab.run(line).succeeds().says("evicted the table of");
    assert!(run.kernel_share() > 0.6, "{}", run.stderr);
    assert!(Folded::parse(&run.stdout).whole_share() > 0.99);

    let line = "rperf profile -v --format folded sh -c './first 1.5 & ./second 1.5; wait'";
    let run = lab.run(line).succeeds().says("the table arena has no room for the table of");
    assert!(Folded::parse(&run.stdout).whole_share() > 0.99);
}
