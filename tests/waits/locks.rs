//! `rperf lock`.

use serde_json::Value;

use super::{json, number, with};
use crate::harness::{Lab, assert_near, cpus};

fn names(report: &Value) -> Vec<&str> {
    report["locks"].as_array().unwrap().iter().map(|lock| lock["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_leads(lock: &Value, waiter: &str, holder: &str) {
    assert!(
        lock["waiters"][0]["symbol"] == waiter && lock["holders"][0]["symbol"] == holder,
        "{lock:#}"
    );
}

#[test]
fn locks_are_ranked_with_their_true_waiters_and_holders() {
    let lab = Lab::new();
    let run = lab.build("locks").run("rperf lock -vv -o locks.json ./locks contend").succeeds();
    // Debian's kernel for x86-64 has fentry, which spares all other system calls.
    let has_fentry = cfg!(all(feature = "guest", target_arch = "x86_64"));
    assert!(!has_fentry || !run.stderr.contains("so tracepoints must"), "{}", run.stderr);
    let report: Value = serde_json::from_str(&lab.read("locks.json")).unwrap();
    // Conditions, barriers, semaphores and joins are waited for far longer.
    let [table, index, on_heap] = names(&report)[..] else { panic!("{report:#}") };
    assert_eq!([table, index], ["table_lock", "index_lock"]);
    assert!(on_heap.starts_with("0x") && on_heap.ends_with(" (victim)"), "{on_heap}");
    let [table, index, on_heap] = [0, 1, 2].map(|rank| &report["locks"][rank]);
    let by_clock: f64 = run.stdout.lines().next().unwrap().parse().unwrap();
    assert_near("the wait", number(&table["wait_ns"]), by_clock, by_clock / 100.0);
    assert!(table["contentions"] == 20 && number(&table["max_ns"]) > 30e6, "{table:#}");
    assert_leads(table, "victim", "hog");
    assert_near("the holder's share", number(&table["holders"][0]["percent"]), 80.0, 10.0);
    assert_leads(index, "search", "rebuild");
    assert_leads(on_heap, "victim", "[callee of holder]");
    assert!(index["kind"] == "rwlock" && run.stdout.contains("hog < holder"), "{}", run.stdout);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs rustc")]
fn rusts_locks_are_known_with_symbols_and_its_mutex_without() {
    let lab = Lab::new();
    lab.run("\"$RUSTC\" -O \"$WORKLOADS/contends.rs\" && strip -o stripped contends").succeeds();
    let report = json(&lab, "lock --format json ./contends");
    assert_eq!(names(&report)[..2], ["contends::TABLE", "contends::INDEX"]);
    for rank in [0, 1] {
        assert_leads(&report["locks"][rank], "contends::victim", "contends::hog");
    }
    let longest = &json(&lab, "lock --format json ./stripped")["locks"][0];
    assert!(longest["contentions"] == 5 && longest["kind"] == "mutex", "{longest:#}");
}

#[test]
fn a_deadlock_shows_whether_it_began_within_the_run_or_before() {
    let lab = Lab::new();
    let mut hung = lab.build("locks").start("./locks deadlock");
    hung.announcement();
    for target in ["1 ./locks deadlock".to_owned(), format!("-p {} 300ms", hung.pid())] {
        let run = lab.run(&format!("rperf lock --format json {target}"));
        let report: Value = serde_json::from_str(&run.stdout).unwrap();
        for name in ["table_lock", "other_lock"] {
            let lock = with(&report["locks"], "name", name);
            assert_eq!(lock["open"], 1);
            assert_leads(lock, "cross", "cross");
        }
    }
    assert_eq!(names(&json(&lab, "lock --format json ./locks alone")), [""; 0]);
}

#[test]
fn the_kernels_locks_have_their_callers() {
    let lab = Lab::new();
    lab.build("mappers");
    let report = json(&lab, "lock contention -b -Y rwsem --format json ./mappers");
    let locks = report["locks"].as_array().unwrap();
    assert!(locks.iter().all(|lock| lock["kind"].as_str().unwrap().starts_with("rwsem:")));
    // On one CPU, a holder is seldom preempted.
    if cpus().len() > 1 {
        assert!(names(&report).iter().any(|name| name.contains("map")), "{report:#}");
        for (flag, words) in [("-t", "mappers"), ("-l", "(rwsem:")] {
            let text = lab.run(&format!("rperf lock con {flag} -E 3 ./mappers")).succeeds().stdout;
            assert!(
                text.contains("total wait") && text.lines().skip(3).any(|it| it.contains(words)),
                "{text}"
            );
        }
    }
    lab.run("rperf lock contention -Y futex true").exits_with(2).says("spinlock");
    lab.run("rperf lock record true").exits_with(2).says("in one step");
}
