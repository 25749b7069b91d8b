//! A language's frames in every command that has stacks.

use nix::sys::signal::Signal;

use super::interpreter::{Interpreter, PYTHON, through};
use crate::harness::{Folded, Lab, Terminal};

const LOOP: &str = "_PyEval_EvalFrameDefault";

fn python(mode: &str, seconds: f64) -> String {
    Interpreter::new(PYTHON.into()).line(mode, seconds)
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn the_interpreter_is_folded_in_every_view_and_kept_in_the_recording() {
    let lab = Lab::new();
    let run = lab.run(&format!("rperf profile -- {}", python("split", 0.6))).succeeds();
    assert!(run.stdout.contains("samples in Python have its frames"), "{}", run.stdout);
    assert!(!run.stderr.contains("hint"), "{}", run.stderr);
    // A filter rebuilds the profile, and so must not lose what is folded. Unanchored, it would also
    // keep the kernel's spin locks.
    lab.run("rperf report --focus '^spin$' -o part.data").succeeds();
    // The first moments of a process may lack their frames, and so be left as they are.
    let views = [
        "report --focus '^spin$'",
        "report -i part.data",
        "report -i part.data -i part.data",
        "script --focus '^spin$'",
        "diff part.data part.data",
    ];
    for view in views {
        let [folded, native] =
            ["", "--native"].map(|flag| lab.run(&format!("rperf {view} {flag}")).succeeds().stdout);
        assert!(folded.contains("spin") && !folded.contains(LOOP), "{view}: {folded}");
        assert!(native.contains(LOOP), "{view}: {native}");
    }
    let native = lab.report("--native");
    assert!(native.row("spin").self_samples == 0 && native.row("spin").total_percent > 80.0);
    assert!(native.row(LOOP).self_percent > 10.0 && native.row(LOOP).language.is_none());

    let top = lab.run("go tool pprof -top -lines rperf.data").succeeds().stdout;
    let first = top.lines().skip_while(|line| !line.contains("flat%")).nth(1).unwrap();
    assert!(first.contains(" spin ") && first.contains("work.py:"), "{top}");

    lab.run("rperf report -o page.html").succeeds();
    assert!(lab.page_data("page.html").contains(r#""kind":"user","language":"Python""#));

    let annotation = lab.annotate("");
    let hottest = &annotation.lines[0];
    assert_eq!(annotation.symbol, "spin");
    assert_eq!(hottest.text.as_deref(), Some("        total += number * number"));
    // It has next to no samples of its own.
    let text = lab.run("rperf annotate six").succeeds().stdout;
    let calls = text.lines().find(|line| line.contains("return spin(1000), ")).expect(&text);
    let total: f64 = calls.split('%').next().unwrap().trim().parse().unwrap();
    assert!(text.contains("def six(self):") && total > 95.0, "{text}");
    let mut terminal = Terminal::start(&lab, "rperf report");
    terminal.selects("spin").press("a").selects("total += number * number").press("q").ends_with(0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn top_keeps_the_names_from_one_period_to_the_next() {
    let lab = Lab::new();
    let running = Interpreter::new(PYTHON.into()).start(&lab, "split");
    let top = |flags: &str| {
        let tables =
            lab.run(&format!("rperf top -d 0.2 -p {} {flags}", running.pid())).succeeds().stdout;
        tables.rsplit("# Event").next().unwrap().to_owned()
    };
    let (folded, native) = (top("--iterations 8"), top("--iterations 3 --native"));
    assert!(folded.contains("[.] spin") && !folded.contains(LOOP), "{folded}");
    assert!(native.contains(LOOP), "{native}");
}

#[test]
fn tracepoints_probes_and_slow_events_have_the_frames() {
    let lab = Lab::new();
    // It first waits until rperf is ready for Python, which takes a guest long. `hist` starts on that with the first slow call.
    let program = r"
import time
ready = ['the kernel walks runtimes', 'is Python', 'built the table of /usr/bin/python']
for _ in range(1500):
    time.sleep(0.02)
    with open('told') as file: told = file.read()
    if all(it in told for it in ready): break
else: raise SystemExit('rperf is not ready')
def nap(): time.sleep(0.04)
for _ in range(20): nap()";
    std::fs::write(lab.path("naps.py"), program).unwrap();
    let naps = format!("-vv -- {PYTHON} -S naps.py 2> told");
    let folded = lab.folded(&format!("-e syscalls:sys_enter_clock_nanosleep {naps}"));
    assert!(through(&folded, "nap").weight() >= 15, "{folded:?}");
    let folded = lab.folded(&format!("--wall {naps}"));
    assert!(through(&folded, "nap").weight() >= 800_000_000, "{:?}", folded.hottest());
    // Timed by tracepoints, by uprobes, and by fentry, which only a guest is sure to have.
    let ways = if cfg!(feature = "guest") { 3 } else { 2 };
    for what in
        ["syscalls", "func:libc:clock_nanosleep", "func:hrtimer_nanosleep"].into_iter().take(ways)
    {
        let run = lab.hist(&format!("{what} --over 15ms {naps}"));
        let in_nap = run
            .slowest
            .iter()
            .filter(|slow| slow.user_symbols().windows(2).any(|it| it == ["<module>", "nap"]));
        assert!(in_nap.count() >= 5, "{what}: {:?}", run.slowest.last());
    }
    let run = lab.hist(&format!("syscalls --over 15ms --native {naps}"));
    assert!(run.slowest.iter().any(|slow| slow.user_symbols().contains(&LOOP)));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn the_whole_machine_has_the_frames_of_what_was_running() {
    let lab = Lab::new();
    let running = Interpreter::new(PYTHON.into()).start(&lab, "split");
    lab.run("rperf record -a 1.5").succeeds();
    let own = lab.run(&format!("rperf report --pid {} --format folded", running.pid())).succeeds();
    let folded = Folded::parse(&own.stdout);
    assert!(through(&folded, "spin").weight() > folded.weight() * 2 / 3, "{:?}", folded.hottest());
}

#[test]
fn the_walkers_are_verified_only_for_a_runtime_and_far_within_the_limit() {
    const LIMIT: f64 = 1e6;
    let lab = Lab::new();
    let native = lab.build("spin").run("rperf profile -v --wall ./spin 0.1").succeeds();
    assert!(!native.stderr.contains("twin"), "{}", native.stderr);
    let run = lab.run(&format!("rperf profile -v --wall {PYTHON} -Sc 0")).succeeds();
    for program in ["rperf_sample", "rperf_switch"] {
        let instructions = run.figure_before(&format!(" instructions of {program}'s twin"));
        assert!(instructions < LIMIT / 4.0, "{program}: {instructions}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn a_killed_runs_later_checkpoints_have_their_own_stacks() {
    let lab = Lab::new();
    let mut rperf = lab.start(&format!("rperf record -v -F 99 -- {}", python("phases", 18.0)));
    rperf.await_stderr("rperf: sampling");
    let has_two = "rperf report -q --format json | grep -q '\"duration_ns\": 1[0-9]\\{10\\}'";
    lab.run(&format!("until {has_two} || [ $((tries += 1)) -gt 200 ]; do sleep 0.2; done"))
        .succeeds();
    rperf.signal(Signal::SIGKILL);
    for flags in ["", "--native"] {
        let late = lab.report(&format!("--time 14,16 {flags}"));
        assert!(late.row("restless").total_percent > 90.0 && !late.has("steady"), "{flags}");
    }
}
