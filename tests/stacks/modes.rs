//! `--call-graph`, and what is said of stacks that stop early.

use crate::harness::{Folded, Lab, assert_near};

#[test]
fn perfs_spellings_give_whole_stacks() {
    let lab = Lab::new();
    lab.build("deep");
    for flags in ["-g", "--call-graph dwarf", "-g --call-graph=dwarf,8192", "--call-graph auto"] {
        let report = lab.profile(&format!("{flags} ./deep 100 0.1"));
        assert!(report.whole_stacks.unwrap() > 0.95, "{flags}: {:?}", report.truncated);
        assert!(report.row("main").total_percent > 80.0, "{flags}");
    }
}

#[test]
fn none_takes_only_leaves() {
    let lab = Lab::new();
    let folded = lab.build("faults").folded("--call-graph none ./faults");
    assert!(
        folded
            .0
            .iter()
            .all(|(frames, _)| frames.iter().filter(|it| !it.ends_with("_[i]")).count() == 2)
    );
    let report = lab.build("spin").profile("--call-graph none ./spin 0.2");
    report.assert_hot("hot_loop", 0.2);
    assert_eq!((report.whole_stacks, report.call_graph.as_deref()), (None, Some("none")));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn each_mode_goes_as_far_as_its_means_and_says_so() {
    const TABLES: &str = "";
    const POINTERS: &str = "-O0 -g0 -fno-omit-frame-pointer -fno-asynchronous-unwind-tables";
    const NEITHER: &str = "-g0 -fno-asynchronous-unwind-tables";
    let lab = Lab::new();
    for (build, mode, expected) in [
        (TABLES, "dwarf", "_start * * main descend descend bottom"),
        (TABLES, "fp", "[truncated] bottom"),
        (POINTERS, "auto", "_start * * main descend descend bottom"),
        (POINTERS, "fp", "[truncated] * main descend descend bottom"),
        (POINTERS, "fp,2", "[truncated] descend bottom"),
        (POINTERS, "dwarf", "[truncated] bottom"),
        (NEITHER, "auto", "[truncated] bottom"),
    ] {
        lab.compile("gcc", "deep.c", &format!("{build} -o deep"));
        let line = format!("rperf profile --call-graph {mode} -o out.folded ./deep 2 0.1");
        let header = lab.run(&line).succeeds().stdout;
        let folded = Folded::parse(&lab.read("out.folded"));
        let seen = &folded.hottest_symbols()[1..];
        let expected: Vec<&str> = expected.split(' ').collect();
        let is_same =
            seen.iter().zip(&expected).all(|(seen, wanted)| seen == wanted || *wanted == "*");
        assert!(is_same && seen.len() == expected.len(), "{build} {mode}: {seen:?}");
        let stacks = header.lines().find_map(|line| line.strip_prefix("# Stacks:")).unwrap().trim();
        if expected[0] == "[truncated]" {
            let whole: f64 = stacks.split_once("% whole").unwrap().0.parse().unwrap();
            assert!(whole < 10.0, "{build} {mode}: {stacks}");
            let cause =
                if mode == "fp,2" { "(too many frames)" } else { "(no unwind information)" };
            assert!(stacks.contains(cause), "{build} {mode}: {stacks}");
        }
    }
}

#[test]
fn the_causes_and_the_whole_stacks_add_up_to_the_samples() {
    let lab = Lab::new();
    let report = lab.build("deep").profile("--call-graph auto,1024 sh -c './deep 2000; ./deep 10'");
    let causes: Vec<&str> = report.truncated.keys().map(String::as_str).collect();
    assert_eq!(causes, ["behind", "no_table", "too_deep", "unreadable_memory", "unsupported_rule"]);
    let cut: u64 = report.truncated.values().sum();
    let marked = report.rows.iter().filter(|row| row.symbol == "[truncated]");
    assert_eq!(cut, marked.map(|row| row.total_samples).sum::<u64>());
    assert!(report.truncated["too_deep"] > 20, "{:?}", report.truncated);
    let with_user_stack = (report.samples - report.kernel_only) as f64;
    let whole = report.whole_stacks.unwrap() * with_user_stack;
    assert_near("samples", whole + cut as f64, with_user_stack, 0.01);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_wrong_or_strange_rule_ends_the_stack_with_its_cause() {
    let lab = Lab::new();
    lab.build("astray");
    for (function, cause) in [
        ("strange_rule", "unsupported_rule"),
        ("wild_rule", "unreadable_memory"),
        ("wrong_rule", "unreadable_memory"),
        ("false_pointer", "no_table"),
    ] {
        let report = lab.profile(&format!("./astray {function}"));
        let within = report.row(function).total_samples;
        assert!(within > 50 && report.truncated[cause] >= within, "{:?}", report.truncated);
        let folded = lab.folded(&format!("./astray {function}"));
        assert_eq!(folded.hottest_symbols(), ["astray", "[truncated]", function, "work"]);
    }
}

#[test]
fn a_stack_that_is_larger_than_its_copy_is_too_deep() {
    let lab = Lab::new();
    let report = lab.build("deep").profile("--no-bpf ./deep 1000");
    assert!(report.truncated["too_deep"] > report.samples / 2, "{:?}", report.truncated);
}
