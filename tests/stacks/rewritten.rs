//! Code that is not where the linker put it.

use crate::harness::{Folded, Lab};

#[track_caller]
fn assert_housed(folded: &Folded) {
    assert!(
        folded.hottest_symbols().ends_with(&["main", "housed_caller", "housed_leaf"]),
        "{folded:#?}"
    );
    assert!(folded.whole_share() > 0.95, "{:#?}", folded.truncated());
}

#[test]
fn text_that_is_moved_to_anonymous_memory_is_still_the_files() {
    let lab = Lab::new();
    let mut running = lab.build("rehouse").start("./rehouse same 600");
    assert_housed(&lab.folded(&format!("-p {} 1s", running.announcement())));
    drop(running);
    for flags in ["", "--no-bpf"] {
        assert_housed(&lab.folded(&format!("{flags} sh -c './rehouse same 0.5 > /dev/null'")));
    }
}

#[test]
fn other_bytes_at_the_same_address_get_no_name() {
    let lab = Lab::new();
    let mut running = lab.build("rehouse").start("./rehouse other 600");
    let attached = lab.profile(&format!("-p {} 0.5s", running.announcement()));
    drop(running);
    for report in [attached, lab.profile("./rehouse other 0.5")] {
        let share = report.seconds(|row| row.dso == "[anon]") * 1e9 / report.weight as f64;
        assert!(share > 0.8, "{report:#?}");
        assert!(!report.has("housed_leaf"));
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs node")]
fn node_on_large_pages_has_its_names() {
    let lab = Lab::new();
    let script = "let text = JSON.stringify(Array(1e5).fill(0.1)); for (let i = 0; i < 100; i++) JSON.parse(text)";
    let report = lab.profile(&format!("node --use-largepages=silent -e '{script}'"));
    let named = report.seconds(|row| row.kernel || row.dso != "[anon]");
    assert!(
        named > 0.9 * report.weight as f64 / 1e9 && report.whole_stacks > Some(0.95),
        "{report:#?}"
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
#[cfg_attr(feature = "guest", ignore = "needs BOLT")]
fn a_program_that_bolt_has_rewritten_is_whole() {
    let lab = Lab::new();
    lab.compile("gcc", "deep.c", "-g0 -no-pie -Wl,--emit-relocs -o deep");
    // BOLT takes the code that a profile names to be hot.
    lab.run("printf 'no_lbr\\n1 bottom 0 99\\n1 descend 0 9\\n' > profile").succeeds();
    for flags in ["", "-data=profile -hugify"] {
        lab.run(&format!("/usr/lib/llvm-16/bin/llvm-bolt deep -o bolted {flags}")).succeeds();
        let folded = lab.folded("./bolted 2 0.3");
        assert!(
            folded.hottest_symbols().ends_with(&["main", "descend", "descend", "bottom"]),
            "{flags}: {folded:#?}"
        );
        assert!(folded.whole_share() > 0.95, "{flags}: {:#?}", folded.truncated());
    }
}
