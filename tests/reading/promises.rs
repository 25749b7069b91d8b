//! A filter or a flag is obeyed in every format, or refused.

use serde_json::Value;

use crate::harness::Lab;

#[test]
fn what_a_filter_leaves_out_is_in_no_output() {
    let lab = Lab::new();
    lab.build("spin").build("in_bystander").run("mv in_bystander secret_job").succeeds();
    let job = "./secret_job 0.2; ./spin 0.2 shown";
    lab.run(&format!("rperf record sh -c '{job}'")).succeeds();
    for name in ["a.html", "a.svg", "a.json", "a.txt", "a.folded", "a.pb.gz"] {
        lab.run(&format!("rperf report -c shown -o {name}")).succeeds();
        let text = match name {
            "a.html" => lab.page_data(name),
            "a.pb.gz" => lab.run("zcat a.pb.gz").stdout,
            _ => lab.read(name),
        };
        assert!(text.contains("hot_loop"), "{name}");
        assert!(!text.contains("secret_job") && !text.contains("in_bystander"), "{name}");
    }
    let page: Value = serde_json::from_str(&lab.page_data("a.html")).unwrap();
    let threads = page["threads"].as_array().unwrap();
    assert_eq!(threads.len(), 1, "{threads:?}");
}

#[test]
fn an_inlined_function_can_be_chosen() {
    let lab = Lab::new();
    lab.build("spin").run("rperf record ./spin 0.3").succeeds();
    let (all, chosen) = (lab.report(""), lab.report("-S count_to"));
    let own = chosen.row("count_to").self_samples;
    assert!(own > all.samples / 2 && own <= all.row("hot_loop").self_samples, "{chosen:#?}");
}

#[test]
fn a_flag_that_cannot_be_obeyed_is_refused() {
    let lab = Lab::new();
    lab.with_fixture("same-0").run("rperf record -e sched:sched_switch sleep 0.01").succeeds();
    for (line, words) in [
        ("script -F comm,trace", "leave `trace` out"),
        ("report -i same-0 -g graph,0.5,caller,srcline", "trees are of functions"),
        ("report -i same-0 --format folded --percent-limit 5", "this format has none"),
        ("report -i same-0 --format json -g", "this format has none"),
        ("record --wall --all-kernel true", "traced and not sampled"),
        ("record -e sched:sched_switch -c 10 true", "traced and not sampled"),
        ("record -e sched:sched_switch --all-user true", "traced and not sampled"),
    ] {
        lab.run(&format!("rperf {line}")).exits_with(2).says(words);
    }
}

#[test]
fn text_that_only_looks_like_folded_stacks_is_not_misread() {
    let lab = Lab::new();
    for (text, words) in [
        ("\\0\\0\\0\\0\\0\\0\\0\\0\\3\\0\\0\\0\\0\\0\\0\\0", "go tool pprof -proto"),
        ("a     1     5.000001: cs:\\n\\t1f work\\n\\nsome words\\n", "line 4 is neither"),
        ("            spin    4242 \\n            spin    4242 \\n", "`perf script`"),
    ] {
        lab.run(&format!("printf '{text}' > text; rperf report -i text")).exits_with(1).says(words);
    }
}

#[test]
fn a_tree_too_deep_to_print_is_refused() {
    let lab = Lab::new();
    let frames: Vec<_> = (0..200_000).map(|depth| format!("f{depth}")).collect();
    std::fs::write(lab.path("deep"), format!("{} 1\n", frames.join(";"))).unwrap();
    lab.run("ulimit -v 1000000; rperf report -g -i deep").exits_with(1).says("the limit is 10,000");
}
