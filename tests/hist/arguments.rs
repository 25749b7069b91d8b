//! The arguments of functions and USDT probes, and globs.

use crate::harness::{Histograms, Lab};

fn totals(run: &Histograms, key: impl Into<serde_json::Value>) -> (u64, i64) {
    let histogram = run.with(key);
    (histogram.count, histogram.sum)
}

#[test]
fn a_functions_arguments_have_their_types() {
    let lab = Lab::new();
    let run =
        lab.build("probed").hist("func:./probed:handle_read --value arg3 --by arg1,arg2 ./probed");
    assert_eq!(
        (totals(&run, "small"), run.all[0].key["arg2"].as_u64()),
        ((75, -3_750_000), Some(255))
    );
    let run =
        lab.hist("func:./probed:handle_read --value retval --filter 'arg1 ~ large*' ./probed");
    assert_eq!((run.only().count, run.only().sum), (25, -1300));
    // The first parameter is in no general register.
    let run = lab.hist("func:./probed:handle_write --value arg1 --filter 'retval < -100' ./probed");
    assert_eq!((run.only().count, run.only().sum), (50, -3775));
    assert_eq!(lab.hist("func:./probed:look --by arg0 ./probed").with("/no/such/file").count, 1);
    assert_eq!(lab.profile("-e func:./probed:handle_read --value arg0 ./probed").weight, 5050);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a compiler")]
fn arguments_are_read_however_the_program_is_built() {
    let lab = Lab::new();
    let include = "-idirafter /usr/include/$$(uname -m)-linux-gnu";
    for flags in ["-O0", "-gdwarf-4", "-flto", "-gsplit-dwarf", "-no-pie"] {
        lab.compile("gcc", "probed.c", &format!("{include} {flags} -o built"));
        let run = lab.hist("func:./built:handle_read --value retval --by arg1 ./built");
        assert_eq!(totals(&run, "small"), (75, -3750), "{flags}");
        assert_eq!(
            totals(&lab.hist("usdt:./built:tick --value arg0 --by arg1 ./built"), 200),
            (100, -5050)
        );
    }
    lab.run("strip -g built").succeeds();
    let run = lab.hist("func:./built:handle_read --value arg3 --by 'str(arg1)' ./built");
    assert_eq!(totals(&run, "small"), (75, -3_750_000));
}

#[test]
fn usdt_probes_are_events_with_arguments_and_semaphores() {
    let lab = Lab::new();
    let run = lab
        .build("probed")
        .hist("usdt:./probed:demo:tick --value arg0 --by arg1,arg2 ./probed 100");
    assert_eq!((totals(&run, 200), totals(&run, 100)), ((100, -5050), (1, 0)));
    // Without a key, most hits take a way of their own.
    let run = lab.hist("usdt:./probed:demo:tick --value arg0 ./probed 20000");
    let all = &run.all[0];
    assert_eq!(
        (all.count, all.sum, all.min, all.max),
        (20_001, -200_010_000, Some(-20_000), Some(0))
    );
    let pair =
        "--from usdt:./probed:demo:query-start --to usdt:./probed:query__done --by arg0:string";
    for (order, first) in [
        ("count", "select 1"),
        ("sum", "update slowly"),
        ("max", "update slowly"),
        ("p99", "update slowly"),
    ] {
        let run = lab.hist(&format!("{pair} --sort {order} ./probed"));
        assert!(
            run.all[0].key["arg0:string"] == first && run.with("select 1").count == 10,
            "{run:?}"
        );
    }
    let folded = lab.folded("-e usdt:./probed:demo:query__start ./probed");
    assert_eq!(folded.filter(|frames| frames.ends_with(&["main", "query"])).weight(), 11);
    let line = "rperf stat -x, -e cs,usdt:./probed:demo:tick --filter 'arg0 < -90' sh -c './probed; ./probed'";
    // That filter is for the tracepoints and probes of its list.
    assert!(lab.run(line).succeeds().stderr.contains("20,,usdt:./probed:demo:tick,"));
}

#[test]
fn each_name_of_a_glob_is_a_key() {
    let lab = Lab::new();
    let run = lab.build("probed").hist("'func:./probed:handle_*' --value retval ./probed");
    assert_eq!(
        [totals(&run, "handle_read"), totals(&run, "handle_write")],
        [(100, -5050), (100, -10_100)]
    );
    let run = lab.hist("'func:./probed:[hq]*' ./probed");
    assert_eq!((run.with("query").count, run.with("handle_read").count), (11, 100));
    let run = lab.hist("'usdt:./probed:demo:query*' ./probed");
    assert!(run.all.len() == 2 && run.with("demo:query__done").hits == Some(11), "{run:?}");
    let run = lab.hist("'syscalls:sys_enter_*nanosleep' ./probed");
    assert_eq!(run.with("syscalls:sys_enter_clock_nanosleep").hits, Some(11));
}

#[test]
fn a_file_lists_what_it_offers_and_a_mistake_gets_the_nearest_thing() {
    let lab = Lab::new();
    let text = lab
        .build("probed")
        .run("rperf list --details usdt:./probed func:./probed")
        .succeeds()
        .stdout;
    for words in ["usdt:./probed:demo:tick ", "arg1: u8", "func:./probed:look ", "arg0: string"] {
        assert!(text.contains(words), "{words}: {text}");
    }
    for (words, advice) in [
        ("usdt:./probed:demo:tock", "did you mean `demo:tick`"),
        ("usdt:./probed", "names no probe"),
        ("usdt:./probed:tick --by arg3", "there are arg0, arg1, arg2"),
        ("func:./probed:handle_write --by arg0", "floating-point"),
        ("func:./probed:handle_write --by arg2", "passed by value"),
        ("func:./probed:look --by arg1", "no argument after `arg0`"),
        ("func:./probed:look --value retval", "no result"),
        ("func:ksys_raed", "did you mean `ksys_read`"),
    ] {
        lab.run(&format!("rperf hist {words} true")).exits_with(2).says(advice);
    }
}
