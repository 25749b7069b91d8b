//! Names from the map or the dump that a JIT writes.

use crate::harness::{Finished, Folded, Lab, Report, assert_near};

/// The pid must be the first line of standard error.
fn without_map(run: Finished) -> Report {
    let pid = run.stderr.lines().find(|line| line.parse::<u32>().is_ok()).expect(&run.stderr);
    std::fs::remove_file(format!("/tmp/perf-{pid}.map")).unwrap();
    run.succeeds().report()
}

#[test]
fn a_reused_address_has_the_name_that_it_had_at_the_time() {
    let lab = Lab::new();
    lab.build("tenants");
    for line in ["./tenants anonymous", "./tenants memfd", "--no-bpf ./tenants anonymous"] {
        let report = without_map(lab.run(&format!("rperf profile --format json {line}")));
        // The samples around the change have neither name.
        let [first, second] =
            ["first", "second"].map(|name| report.seconds(|row| row.symbol == name));
        assert!(first > 0.3 && second < 0.33, "{line}: {:#?}", report.rows);
        assert!(second > 0.1 && first < 0.66, "{line}: {:#?}", report.rows);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs node")]
fn nodes_later_functions_get_none_of_the_earlier_ones_time() {
    let lab = Lab::new();
    let script = "console.error(`${process.pid}`);
        for (const [era, turns] of [['old', 2e7], ['new', 1e4]])
            for (let i = 0; i < 30; i++) {
                eval(`(function ${era}_${i}(n) { let x = ${i}; while (n--) x = x * 7 ^ n; return x })`)(turns);
                gc();
            }";
    std::fs::write(lab.path("eras.js"), script).unwrap();
    let line = "rperf profile --format json --call-graph fp node --expose-gc --perf-basic-prof --no-logfile-per-isolate eras.js";
    let report = without_map(lab.run(line));
    let [old, new] = ["old_", "new_"].map(|era| report.seconds(|row| row.symbol.contains(era)));
    assert!(old > 0.05, "{:#?}", report.rows);
    assert_near("the later ones' share", new / (old + new), 0.0, 0.15);
}

#[test]
fn a_map_of_roots_names_a_users_code() {
    let lab = Lab::new();
    lab.build("jit").run("chmod 755 .").succeeds();
    let jit = lab.start_as_nobody("./jit 600");
    let map = format!("/tmp/perf-{}.map", jit.pid());
    std::fs::write(&map, "10000000 20 from_agent\n").unwrap();
    let report = lab.profile(&format!("-p {} 0.5s", jit.pid()));
    std::fs::remove_file(map).unwrap();
    assert!(report.row("from_agent").total_percent > 50.0);
}

#[test]
fn a_jitdump_gives_names_in_time_lines_and_unwinding_rules() {
    let lab = Lab::new();
    lab.build("dumps");
    for flags in ["", "--no-bpf"] {
        lab.run(&format!("rperf record {flags} ./dumps 0.3 && rm jit-*.dump")).succeeds();
        let folded = Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout);
        let [first, second] = ["first", "second"].map(|name| {
            let own = |frames: &[&str]| {
                frames.contains(&"main")
                    && frames.windows(2).any(|it| it == [name, "called_by_jit"])
            };
            folded.filter(own).weight() as f64 / folded.weight() as f64
        });
        assert!(first + second > 0.95, "{:?}", folded.hottest());
        assert_near("the first one's share", first, 1.0 / 3.0, 0.08);
        let report = lab.report("--sort symbol,srcline --children");
        assert_eq!((&*report.row("first").srcfile, report.row("first").line), ("made.src", 11));
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Wasmtime")]
fn a_module_under_wasmtime_is_named_and_annotated() {
    let lab = Lab::new();
    require!(
        std::env::var_os("WASMTIME").is_some(),
        "the folder of Wasmtime's Python package in WASMTIME"
    );
    let python = "PYTHONPATH=$WASMTIME rperf record /usr/bin/python3 -B $WORKLOADS/scripts/wasm.py";
    lab.run(&format!("{python} && rm jit-*.dump")).succeeds();
    let folded = Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout);
    let called = folded.filter(|frames| frames.contains(&"Func.__call__"));
    let own = called.filter(|frames| {
        // An interrupt may lie over them.
        let user = frames.split(|frame| frame.ends_with("_[k]")).next().unwrap();
        matches!(user, ["__libc_start_main", .., outer, spin] if outer.ends_with("outer") && spin.ends_with("spin"))
    });
    assert!(own.weight() * 10 > called.weight() * 9, "{:?}", folded.hottest());
    let shown = lab.run("rperf annotate --stdio").succeeds().stdout;
    assert!(shown.contains("spin") && shown.contains("div"), "{shown}");
}
