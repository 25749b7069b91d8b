//! Where a wait is, what it is for, who ends it, and what a slow call does meanwhile.

use super::{json, number, with};
use crate::harness::{Lab, assert_near};

const KINDS: [&str; 7] = ["lock", "condition", "sleep", "network", "pipe", "poll", "child"];

#[test]
fn each_wait_has_its_function_and_its_kind_and_sleepers_are_summed() {
    let lab = Lab::new();
    let mut program = lab.build("waits").start("./waits kinds");
    let pid = program.announcement();
    let report = json(&lab, &format!("profile --off-cpu --format json -p {pid} 300ms"));
    for kind in KINDS {
        let row = with(&report["rows"], "site", &format!("on_{kind}"));
        assert!(row["wait"] == kind && row["kernel"] == true, "{row}");
    }
    let text = lab.run("rperf report").succeeds().stdout;
    let mut first = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).take(2);
    assert!(first.any(|row| row.contains(" sleep ") && row.ends_with("[.] tick")), "{text}");
    assert!(
        text.contains("is 6 threads that never woke")
            && !text.contains("on_pipe")
            && text.contains("[.] on_lock"),
        "{text}"
    );
    let text = lab.run("rperf report --sleepers").succeeds().stdout;
    assert!(text.contains("[.] on_pipe") && !text.contains("never woke"), "{text}");
    let folded = lab.run("rperf report --format folded").succeeds().stdout;
    assert!(folded.contains(";on_pipe;"), "{folded}");
    let trees = lab.run("rperf report --sleepers -g callee --no-children").succeeds().stdout;
    assert!(trees.contains("---on_pipe"), "{trees}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a disk")]
fn a_wait_for_a_disk_is_one() {
    let lab = Lab::new();
    let line = "dd if=/dev/zero of=\"$WORKLOADS/../../target/written\" bs=64k count=20 oflag=dsync";
    let report = json(&lab, &format!("profile --off-cpu --format json {line}"));
    lab.run("rm \"$WORKLOADS/../../target/written\"").succeeds();
    require!(report["samples"] != 0, "a folder on a disk");
    assert_eq!(report["rows"][0]["wait"], "disk", "{}", report["rows"][0]);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Python's library")]
fn a_scripts_wait_is_at_its_own_function() {
    let lab = Lab::new();
    let script = "import queue, threading, time\n\
                  def take(lock): lock.acquire()\n\
                  def fetch(): queue.Queue().get()\n\
                  lock = threading.Lock(); lock.acquire()\n\
                  def rest(): time.sleep(0.5)\n\
                  rest()\n\
                  threading.Thread(target=take, args=[lock], daemon=True).start()\n\
                  threading.Thread(target=fetch, daemon=True).start()\n\
                  rest()\n";
    std::fs::write(lab.path("own.py"), script).unwrap();
    let report = json(&lab, "profile --off-cpu --format json /usr/bin/python3 own.py");
    for (site, kind) in [("take", "lock"), ("fetch", "condition"), ("rest", "sleep")] {
        assert_eq!(with(&report["rows"], "site", site)["wait"], kind);
    }
}

#[test]
fn the_true_waker_leads_and_is_in_the_recording() {
    let lab = Lab::new();
    lab.build("waits").run("rperf record --wakers ./waits tail").succeeds();
    let report = json(&lab, "report --format json");
    let asked = with(&report["wakers"], "site", "ask_backend");
    assert!(asked["samples"] == 10 && asked["wait"] == "pipe", "{asked}");
    assert!(asked["waker"]["comm"] == "backend" && asked["waker"]["symbol"] == "reply", "{asked}");
    assert!(asked["waker"]["stack"].as_array().unwrap().contains(&"backend".into()), "{asked}");
    let napped = &with(&report["wakers"], "site", "between")["waker"];
    assert!(napped["comm"] == "[interrupt]" && napped["symbol"] == "hrtimer_wakeup", "{napped}");
    let text = lab.run("rperf report; rperf report --sort waker").succeeds().stdout;
    assert!(
        text.contains("pipe in ask_backend: woken by backend") && text.contains("backend:reply")
    );
    // A waker's frames are in no stack of the waiter's.
    let folded = lab.run("rperf report --format folded").succeeds().stdout;
    assert!(folded.contains("ask_backend") && !folded.contains("reply"), "{folded}");
}

#[test]
fn only_the_slow_calls_are_profiled() {
    let lab = Lab::new();
    lab.build("waits");
    let run = lab
        .run("rperf profile --format json --during func:./waits:request --over 50ms ./waits tail");
    let (run, report) = (run.succeeds(), json(&lab, "report --format json"));
    assert!(report["target"].as_str().unwrap().contains(" of 100 calls"), "{}", report["target"]);
    let by_clock: f64 = run.stderr.lines().find_map(|line| line.parse().ok()).unwrap();
    assert_near("the time in slow calls", number(&report["weight"]), by_clock, by_clock / 10.0);
    assert_eq!(with(&report["rows"], "site", "ask_backend")["self_samples"], 10);
    assert!(number(&with(&report["rows"], "symbol", "render")["total_weight"]) > 0.25e9);
    assert!(!run.stdout.contains("\"between\""), "{}", run.stdout);

    let pair = "usdt:./probed:query__start,usdt:./probed:query__done";
    let run =
        lab.build("probed").profile(&format!("--off-cpu --during {pair} --over 25ms ./probed"));
    assert!(run.samples >= 1 && run.weight >= 30_000_000 && run.samples < 5, "{run:?}");
    lab.run("rperf profile --during runq true").exits_with(2).says("no start and end");
}

#[test]
fn a_call_that_hangs_is_slow() {
    let lab = Lab::new();
    let line =
        "profile --format json --during func:./locks:cross --over 10ms 300ms ./locks deadlock";
    let run = lab.build("locks").run(&format!("rperf {line}"));
    let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(
        report["rows"][0]["site"] == "cross" && report["rows"][0]["wait"] == "lock",
        "{report:#}"
    );
    assert!(
        !run.stdout.contains("\"child\"") && run.stdout.contains("and 2 still open"),
        "{report:#}"
    );
}

#[test]
fn a_histogram_shows_the_waits_that_never_end() {
    let lab = Lab::new();
    let mut hung = lab.build("locks").start("./locks deadlock");
    hung.announcement();
    let attached = format!("-p {} 200ms", hung.pid());
    for (what, target, is_older) in [
        ("offcpu", &*attached, true),
        ("syscalls", &*attached, true),
        ("offcpu", "200ms ./locks deadlock", false),
        ("syscalls", "200ms ./locks deadlock", false),
        ("func:./locks:cross", "200ms ./locks deadlock", false),
    ] {
        let run = lab.run(&format!("rperf hist --format json {what} {target}"));
        let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        let wait = with(&report["open_waits"], "site", "cross");
        assert!(wait["wait"] == "lock" && wait["before_start"] == is_older, "{what}: {wait}");
        assert!(wait["tids"].as_array().unwrap().len() == 2 && number(&wait["value"]) > 0.0);
    }
    let text = lab.run(&format!("rperf hist offcpu {attached}")).succeeds().stdout;
    assert!(text.contains("Still open") && text.contains("cross < "), "{text}");
    let others =
        json(&lab, &format!("hist offcpu --format json --filter 'comm != locks' {attached}"));
    assert_eq!(others["open_waits"], serde_json::json!([]));
}
