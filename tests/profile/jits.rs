//! Names from the map that a JIT writes.

use crate::harness::{Finished, Lab, Report, assert_near};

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
    let line = "rperf profile --format json node --expose-gc --perf-basic-prof --no-logfile-per-isolate eras.js";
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
