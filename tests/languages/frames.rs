//! What holds for every language and version.

use super::interpreter::{self, Interpreter, bare, coverage, is_function, through};
use crate::harness::{Folded, Lab, assert_near};

/// Enough samples that chance stays within a fifth of the bound on a share.
const RATE: &str = if cfg!(feature = "guest") { "-F 999" } else { "-F 4000" };

#[track_caller]
fn assert_split(folded: &Folded, interpreter: &Interpreter) {
    let weights = ["one", "three", "six"].map(|name| through(folded, name).weight() as f64);
    let all: f64 = weights.iter().sum();
    assert!(all > 0.85 * folded.weight() as f64, "{interpreter:?}: {:?}", folded.hottest());
    for (weight, share) in weights.into_iter().zip([10.0, 30.0, 60.0]) {
        assert_near(&interpreter.command, 100.0 * weight / all, share, 3.0);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn a_known_split_is_found_when_launched_and_when_attached_to() {
    let lab = Lab::new();
    for interpreter in interpreter::all() {
        assert_split(
            &lab.folded(&format!("{RATE} -- {}", interpreter.line("split", 1.5))),
            &interpreter,
        );
        let running = interpreter.start(&lab, "split");
        assert_split(&lab.folded(&format!("{RATE} -p {} 1.5", running.pid())), &interpreter);
    }
}

#[test]
fn self_is_the_functions_own_and_has_its_language() {
    let lab = Lab::new();
    for interpreter in interpreter::all() {
        let running = interpreter.start(&lab, "split");
        let report = lab.profile(&format!(
            "-p {} {}",
            running.pid(),
            if cfg!(feature = "guest") { 2.0 } else { 0.5 }
        ));
        let hottest = &report.rows[0];
        assert_eq!(bare(&hottest.symbol), "spin", "{interpreter:?}");
        assert_eq!(hottest.language.as_deref(), Some(interpreter.language));
        assert!(hottest.dso.starts_with("work.") && hottest.self_percent > 70.0, "{hottest:?}");
        assert!(coverage(&report) > 0.85, "{interpreter:?}: {:?}", report.missing_frames);
    }
}

/// Compares the longest wait of the last recording with the traceback in the file `told`.
#[track_caller]
fn assert_traceback(lab: &Lab, interpreter: &Interpreter) {
    let told = lab.read("told");
    let own = told.lines().filter(|line| *line != "ready").map(|line| {
        let [name, file, line] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{told}") };
        (name, file, line.parse::<u32>().unwrap())
    });
    let mut own: Vec<_> = own.collect();
    let report = lab.report("--sort symbol,srcline --percent-limit 50 --children");
    let scripts = report.rows.iter().filter(|row| row.language.is_some());
    // A backtrace hides Ruby's own methods from 3.4 on.
    let (hidden, scripts): (Vec<_>, Vec<_>) =
        scripts.partition(|row| row.srcfile.starts_with("<internal:"));
    own.retain(|(_, file, _)| !file.starts_with("<internal:"));

    let folded = Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout);
    let is_shown = |name: &&str| {
        scripts.iter().any(|row| row.symbol == *name)
            && !hidden.iter().any(|row| row.symbol == *name)
    };
    let mut names: Vec<&str> = folded.hottest().into_iter().rev().filter(is_shown).collect();
    // PHP's `usleep` calls the C library's.
    names.dedup_by(|a, b| a == b && *a == "usleep");
    assert_eq!(names, own.iter().map(|it| it.0).collect::<Vec<_>>(), "{interpreter:?}");

    let mut found: Vec<_> = scripts.iter().map(|it| (&*it.symbol, &*it.srcfile, it.line)).collect();
    for places in [&mut found, &mut own] {
        places.sort_unstable();
        places.dedup();
    }
    assert_eq!(found, own, "{interpreter:?}");
}

#[test]
fn a_blocked_thread_has_the_names_files_and_lines_of_its_own_traceback() {
    let lab = Lab::new();
    for interpreter in interpreter::all() {
        // The kernel walks this one.
        let line = interpreter.line("blocked", 1.0);
        lab.run(&format!("rperf record --off-cpu --no-inherit -- {line} > told")).succeeds();
        assert_traceback(&lab, &interpreter);

        // And rperf this one, which is asleep before the start.
        let running = interpreter.start(&lab, "blocked");
        let pid = running.pid();
        lab.run(&format!("until grep -q 'State:.S' /proc/{pid}/status; do sleep 0.02; done"))
            .succeeds();
        lab.run(&format!("rperf record --off-cpu -t {pid} 0.2")).succeeds();
        assert_traceback(&lab, &interpreter);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn a_recursion_2000_deep_is_whole() {
    let lab = Lab::new();
    for interpreter in interpreter::all() {
        let folded = lab.folded(&format!("-F 499 -- {}", interpreter.line("deep", 0.4)));
        let at_bottom = through(&folded, "spin");
        let whole = at_bottom.filter(|frames| {
            frames.iter().filter(|frame| is_function(frame, "descend")).count() == 2000
                && frames.iter().any(|frame| is_function(frame, "deep"))
                && (frames[0] != "[truncated]" || interpreter.has_jit())
        });
        assert!(at_bottom.weight() > folded.weight() / 3, "{interpreter:?}");
        assert!(
            whole.weight() * 100 >= at_bottom.weight() * 98,
            "{interpreter:?}: {:?}",
            at_bottom.truncated()
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn short_processes_have_their_frames() {
    let lab = Lab::new();
    for interpreter in interpreter::all() {
        // Ruby's gems would take most of the time.
        let line = format!("RUBYOPT=--disable-gems {}", interpreter.line("split", 0.02));
        let report =
            lab.profile(&format!("sh -c \"for it in \\$(seq 100); do {line}; done > told\""));
        assert!(report.runtime_frames > 1000, "{interpreter:?}: {}", report.runtime_frames);
        assert!(coverage(&report) >= 0.95, "{interpreter:?}: {:?}", report.missing_frames);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs ctypes")]
fn calls_into_c_and_back_are_in_their_order() {
    let lab = Lab::new();
    for interpreter in interpreter::all().into_iter().filter(|it| !it.has_jit()) {
        lab.run(&format!("rperf record -- {}", interpreter.line("callbacks", 0.5))).succeeds();
        let folded = Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout);
        let report = lab.report("--sort dso,symbol --children");
        // The libraries that are not the interpreter's.
        let library = match interpreter.language {
            "python" => "_ctypes.",
            "ruby" => "zlib.so",
            "php" => "libxml2.",
            _ => "Util.so",
        };
        let is_foreign = |frame: &str| {
            report.rows.iter().any(|row| row.symbol == frame && row.dso.starts_with(library))
        };
        let within = through(&folded, "spin");
        let in_order = within.filter(|frames| {
            let mut marks: Vec<&str> = (frames.iter())
                .filter_map(|frame| {
                    let own = ["callbacks", "outer", "inner", "spin"]
                        .into_iter()
                        .find(|it| is_function(frame, it));
                    own.or_else(|| is_foreign(frame).then_some("C"))
                })
                .collect();
            marks.dedup();
            marks == ["callbacks", "C", "outer", "C", "inner", "spin"]
        });
        assert!(within.weight() > folded.weight() / 2, "{interpreter:?}: {:?}", folded.hottest());
        assert!(
            in_order.weight() * 100 >= within.weight() * 99,
            "{interpreter:?}: {:?}",
            within.hottest()
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs threads")]
fn each_thread_has_its_own_frames() {
    let lab = Lab::new();
    for interpreter in interpreter::all().into_iter().filter(|it| it.language != "php") {
        lab.run(&format!("rperf record -- {}", interpreter.line("threads", 0.4))).succeeds();
        let report = lab.report("--sort tid,symbol --children");
        let threads_in = |name: &str| {
            let rows = report.rows.iter().filter(|row| is_function(&row.symbol, name));
            rows.map(|row| (row.tid, row.total_samples > 150)).collect::<Vec<_>>()
        };
        let (one, three) = (threads_in("one"), threads_in("three"));
        let is_apart = matches!((&one[..], &three[..]), ([(a, true)], [(b, true)]) if a != b);
        assert!(is_apart, "{interpreter:?}: {one:?} and {three:?}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs ctypes")]
fn code_that_is_freed_or_moved_never_has_another_name() {
    let lab = Lab::new();
    for interpreter in interpreter::all() {
        let report = lab.profile(&format!("-- {}", interpreter.line("churn", 1.0)));
        let is_made =
            |name: &str| name.strip_prefix('f').is_some_and(|it| it.parse::<u32>().is_ok());
        let made: Vec<_> = report.rows.iter().filter(|row| is_made(bare(&row.symbol))).collect();
        assert!(made.len() > 100, "{interpreter:?}: {}", made.len());
        for row in made {
            let expected = [format!("f{}", row.comm), format!("s{}", row.comm)];
            // PHP does not let `eval` choose its file's name.
            let file = if interpreter.language == "php" { &expected[1] } else { &row.dso };
            assert_eq!([bare(&row.symbol), file], expected, "{interpreter:?}");
        }
    }
}
