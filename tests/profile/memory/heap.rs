//! The heap's events, in launched and in running programs.

use std::collections::HashMap;

use super::{assert_leads, attached, bytes_of};
use crate::harness::{Lab, Report, assert_near};

const PYTHON: &str = "/usr/bin/python3 \"$WORKLOADS/scripts/grows.py\"";
const JEMALLOC: &str = "env LD_PRELOAD=libjemalloc.so.2";

#[track_caller]
fn assert_known_answer(report: &Report, first: &str) {
    assert_eq!(report.event, first);
    assert_leads(report, "inuse_space", "leak", 40e6);
    assert_leads(report, "alloc_space", "churn", 600e6);
    assert_leads(report, "peak_space", "spike", 120e6);
    let kept = bytes_of(report.of_event("inuse_space"), |it| {
        it.ends_with("churn") || it.ends_with("spike")
    });
    assert!(kept < 1e6, "{kept} bytes that were freed are in use");
}

fn launched_and_attached(lab: &Lab, line: &str) {
    assert_known_answer(
        &lab.profile(&format!("--memory --max-slowdown none -- {line}")),
        "peak_space",
    );
    assert_known_answer(
        &attached(lab, &format!("{line} wait"), "--max-slowdown none"),
        "inuse_space",
    );
}

#[test]
fn each_event_leads_with_its_function_in_c() {
    let lab = Lab::new();
    launched_and_attached(lab.build("grows"), "./grows");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs compilers")]
fn so_it_does_in_cpp_rust_and_python_and_with_jemalloc() {
    let lab = Lab::new();
    lab.build("grows").compile("g++", "vectors.cpp", "-o vectors");
    lab.run("\"$RUSTC\" -O \"$WORKLOADS/boxes.rs\"").succeeds();
    for line in ["./vectors", "./boxes", PYTHON] {
        launched_and_attached(&lab, line);
    }
    // Else jemalloc keeps the spike's pages, and its heap does not explain them.
    for line in ["./grows", "./vectors", "./boxes", PYTHON] {
        launched_and_attached(&lab, &format!("{JEMALLOC} MALLOC_CONF=dirty_decay_ms:0 {line}"));
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs compilers")]
fn so_it_does_in_a_static_program_and_with_musl() {
    let lab = Lab::new();
    lab.compile("gcc", "grows.c", "-static -o alone").compile("musl-gcc", "grows.c", "-o musl");
    launched_and_attached(&lab, "./alone");
    assert_known_answer(&lab.profile("--memory ./musl"), "peak_space");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn probes_that_are_too_dear_are_taken_off_and_pages_go_on() {
    let lab = Lab::new();
    let mut busy = lab.build("hoard").start("./hoard busy");
    busy.await_stderr("ready");
    let rperf = lab.attach(&format!("--memory -p {} 4", busy.pid()));
    let run = rperf.finish().succeeds().says("takes them off").says("--max-slowdown none");
    let report = run.report();
    assert!(report.event == "resident_space" && report.more_events.is_empty(), "{report:#?}");
    assert!(
        report.rows[0].symbol == "leak" && report.rows[0].self_weight > 10_000_000,
        "{:?}",
        report.rows[0]
    );
    let text = lab.run("rperf report").succeeds().stdout;
    assert!(text.contains("and were taken off"), "{text}");

    let mut calm = lab.start("./hoard steady");
    calm.await_stderr("ready");
    let text = lab.run(&format!("rperf profile --memory -p {} 1.5", calm.pid())).succeeds().stdout;
    assert!(
        text.starts_with("# Event:   inuse_space") && text.contains("seen by probes"),
        "{text}"
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn a_full_table_or_ring_is_a_counted_loss_and_no_leak() {
    let lab = Lab::new();
    lab.build("hoard").build("grows");
    let report = lab.profile("--memory -c 40 ./hoard many");
    let in_use = report.of_event("inuse_space");
    assert!(in_use.lost["full"] > 0 && !in_use.has("many"), "{:?} {:#?}", in_use.lost, in_use.rows);
    let all = report.of_event("alloc_space");
    let counted = all.samples + all.lost.values().sum::<u64>();
    assert_near("the samples and the losses", counted as f64, 400_000.0, 40_000.0);

    let line = "RPERF_FAULTS=ring,table rperf profile --format json --memory ./grows";
    let report = lab.run(line).succeeds().report();
    let (in_use, resident) = (report.of_event("inuse_space"), report.of_event("resident_space"));
    assert!(in_use.lost["full"] > 0 && in_use.lost["ring_full"] > 0, "{:?}", in_use.lost);
    assert!(
        in_use.has("leak") && !in_use.has("churn") && !in_use.has("spike"),
        "{:#?}",
        in_use.rows
    );
    assert!(bytes_of(resident, |it| it == "spike") < 1e6, "{:#?}", resident.rows);
}

/// From heaptrack's record, the bytes at the peak and in all, by the function that called the allocator.
fn by_heaptrack(record: &str) -> [HashMap<&str, f64>; 2] {
    let (mut texts, mut functions, mut stacks) = (vec![""], vec![""], vec![""]);
    let (mut kinds, mut changes) = (Vec::new(), Vec::<(&str, f64)>::new());
    for line in record.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let number = |index: usize| usize::from_str_radix(words[index], 16).unwrap();
        match words[0] {
            "s" => texts.push(line.splitn(3, ' ').nth(2).unwrap()),
            // Each inlined function has three words, and the one that holds them is last.
            "i" if words.len() > 3 => {
                functions.push(texts[number(words.len().saturating_sub(3).max(3))]);
            }
            "i" => functions.push(""),
            "t" => stacks.push(functions[number(1)]),
            "a" => kinds.push((stacks[number(2)], number(1) as f64)),
            "+" => changes.push(kinds[number(1)]),
            "-" => changes.push((kinds[number(1)].0, -kinds[number(1)].1)),
            _ => {}
        }
    }
    let totals = changes.iter().scan(0.0, |total, (_, bytes)| {
        *total += bytes;
        Some(*total)
    });
    let (peak, _) = totals.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    let mut sums: [HashMap<&str, f64>; 2] = Default::default();
    for (index, &(function, bytes)) in changes.iter().enumerate() {
        *sums[0].entry(function).or_default() += if index <= peak { bytes } else { 0.0 };
        *sums[1].entry(function).or_default() += bytes.max(0.0);
    }
    sums
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs heaptrack")]
fn the_top_five_agree_with_heaptracks_on_real_programs() {
    let lab = Lab::new();
    let python = std::env::var("PYTHON_WITH_PERF").unwrap_or_default();
    require!(!python.is_empty(), "a Python with symbols, from micromamba");
    let parse = "import ast, glob, json, os; \
                 json.dumps([ast.dump(ast.parse(open(it).read())) for it in sorted(glob.glob(os.path.dirname(ast.__file__) + '/[a-f]*.py'))])";
    lab.run("seq 40000 | sed 's/.*/{\"name\": \"user &\", \"tags\": [&, 2.5]}/' > lines")
        .succeeds();
    for line in [format!("{python} -c \"{parse}\""), "jq -c -s 'tojson | length' lines".into()] {
        let record = lab
            .run(&format!("rm -f h.*; heaptrack -o h {line} >&2 && zstd -dc h.*"))
            .succeeds()
            .stdout;
        let report = lab.profile(&format!("--memory -c 16k --native -- {line}"));
        for (name, theirs) in ["peak_space", "alloc_space"].into_iter().zip(by_heaptrack(&record)) {
            let mut top: Vec<(&str, f64)> =
                theirs.into_iter().filter(|(it, _)| !it.is_empty()).collect();
            top.sort_by(|a, b| b.1.total_cmp(&a.1));
            let own = report.of_event(name);
            for &(function, bytes) in top.iter().take(5) {
                let bound = 5.0 * (bytes * 16e3).sqrt() + own.weight as f64 / 100.0;
                assert_near(
                    &format!("{name} of {function}"),
                    bytes_of(own, |it| it == function),
                    bytes,
                    bound,
                );
            }
            assert!(top[0].1 > 1e6, "{top:?}");
        }
        let resident = report.of_event("resident_space");
        let growth = resident.memory["resident_growth"].as_f64().unwrap();
        assert_near("resident_space", resident.weight as f64, growth, growth * 0.05);
    }
}
