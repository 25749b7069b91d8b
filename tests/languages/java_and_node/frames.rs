//! Workloads whose answers are known.

use super::super::interpreter::{Interpreter, bare, coverage, is_function, through};
use super::{all, beside, with};
use crate::harness::{Folded, Lab, assert_near};

/// HotSpot would not inline a loop that it has already compiled at length. On one CPU it would choose a collector
/// that needs no safepoints in loops.
const INLINE: &str = "-XX:+UseG1GC -XX:CompileCommand=quiet -XX:CompileCommand=inline,Work::*";

/// An emulated CPU is slow to start a runtime and to warm it up.
const LEAST: f64 = if cfg!(feature = "guest") { 0.1 } else { 0.4 };
const SECONDS: f64 = if cfg!(feature = "guest") { 6.0 } else { 1.5 };

#[track_caller]
fn assert_split(folded: &Folded, runtime: &Interpreter) {
    let own = through(folded, "split");
    let weights = ["one", "three", "six"].map(|name| through(&own, name).weight() as f64);
    let all: f64 = weights.iter().sum();
    assert!(
        all > 0.95 * own.weight() as f64 && all > LEAST * folded.weight() as f64,
        "{runtime:?}: {:?}",
        folded.hottest()
    );
    assert!(own.whole_share() >= 0.99, "{runtime:?}: {:?}", own.truncated());
    for (weight, share) in weights.into_iter().zip([10.0, 30.0, 60.0]) {
        assert_near(&runtime.command, 100.0 * weight / all, share, 5.0);
    }
}

#[test]
fn a_split_whose_parts_are_inlined_is_found_when_launched_and_when_attached_to() {
    let lab = Lab::new();
    for runtime in all(&lab).iter().map(|it| with(it, INLINE, "")) {
        let rate = if cfg!(feature = "guest") { 999 } else { 4000 };
        assert_split(
            &lab.folded(&format!("-F {rate} -- {}", runtime.line("split", SECONDS))),
            &runtime,
        );
        let running = runtime.start(&lab, "split");
        assert_split(&lab.folded(&format!("-F {rate} -p {} {SECONDS}", running.pid())), &runtime);
        let report = lab.profile(&format!("-p {} 0.5", running.pid()));
        let hottest = &report.rows[0];
        assert_eq!(
            (bare(&hottest.symbol), hottest.language.as_deref()),
            ("spin", Some(runtime.language))
        );
        assert!(["Work.java", "work.cjs"].contains(&&*hottest.dso), "{hottest:?}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn each_tier_has_its_frames_and_lines() {
    let lab = Lab::new();
    for runtime in all(&lab) {
        let tiers = [
            ("-Xint", "--jitless"),
            (
                "-XX:TieredStopAtLevel=1",
                "--always-sparkplug --no-opt --max-optimized-bytecode-size=0",
            ),
            ("", "--no-opt"),
        ];
        for runtime in tiers.map(|(java, node)| with(&runtime, java, node)) {
            lab.run(&format!("rperf record -F 4000 -- {} > told", runtime.line("split", 1.0)))
                .succeeds();
            assert_split(
                &Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout),
                &runtime,
            );
            let rows = lab.report("--sort symbol,srcline").rows;
            let file = if runtime.language == "java" { "Work.java" } else { "work.cjs" };
            let line =
                lab.run(&format!("sed -n {}p $WORKLOADS/scripts/{file}", rows[0].line)).stdout;
            assert!(
                line.contains("total >>> 7") || line.contains("< rounds"),
                "{runtime:?}: {:?}",
                rows[0]
            );
        }
    }
}

/// The worker's own traceback, the innermost first: each frame's name and line.
fn traceback(lab: &Lab, runtime: &Interpreter, pid: &str) -> Vec<(String, u32)> {
    if runtime.language == "java" {
        let dump =
            lab.run(&format!("{} {pid} Thread.print", beside(runtime, "jcmd"))).succeeds().stdout;
        let own = dump.split("\"worker\"").nth(1).unwrap().split("\n\n").next().unwrap();
        let frames = own
            .lines()
            .filter_map(|line| line.strip_prefix("\tat ")?.strip_suffix(')')?.split_once('('));
        let line = |place: &str| place.rsplit(':').next().unwrap().parse().unwrap_or(0);
        return frames.map(|(name, place)| (name.to_owned(), line(place))).collect();
    }
    let frame = |line: &str| {
        let [name, _, line] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
        Some((name.to_owned(), line.parse().unwrap()))
    };
    lab.read("told").lines().filter_map(frame).collect()
}

/// Compares the longest wait in `nap` of the last recording.
#[track_caller]
fn assert_traceback(lab: &Lab, runtime: &Interpreter, own: &[(String, u32)]) {
    let folded = Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout);
    let (folded, rows) =
        (through(&folded, "nap"), lab.report("--sort symbol,srcline --children").rows);
    let is_script =
        |name: &&str| rows.iter().any(|row| row.symbol == *name && row.language.is_some());
    let names: Vec<&str> = folded.hottest().into_iter().rev().filter(is_script).collect();
    // A thread dump adds an address to a lambda's class.
    let plain = |name: &str| {
        let name = if name.starts_with("<anonymous") { "" } else { name };
        name.split_once("/0x")
            .map_or(name.to_owned(), |(class, rest)| format!("{class}.{}", bare(rest)))
    };
    assert_eq!(
        names.iter().map(|it| plain(it)).collect::<Vec<_>>(),
        own.iter().map(|it| plain(&it.0)).collect::<Vec<_>>(),
        "{runtime:?}"
    );
    for (name, (_, line)) in names.iter().zip(own) {
        let lines: Vec<u32> =
            rows.iter().filter(|row| row.symbol == *name).map(|row| row.line).collect();
        assert!(lines.contains(line), "{runtime:?}: {name} is at {lines:?}, and not at {line}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs jcmd")]
fn a_blocked_thread_has_the_names_and_lines_of_its_own_traceback() {
    let lab = Lab::new();
    for runtime in all(&lab) {
        let running = runtime.start(&lab, "blocked");
        let own = traceback(&lab, &runtime, &running.pid().to_string());
        assert!(own.len() > 5, "{own:?}");
        // rperf walks a thread that is asleep before the start.
        lab.run(&format!("rperf record --off-cpu -p {} 0.3", running.pid())).succeeds();
        assert_traceback(&lab, &runtime, &own);

        // And the kernel one that blocks later.
        lab.run(&format!("rperf record --off-cpu -- {} > /dev/null", runtime.line("blocked", 1.5)))
            .succeeds();
        assert_traceback(&lab, &runtime, &own);
    }
}

#[test]
fn a_recursion_2000_deep_is_whole() {
    let lab = Lab::new();
    for runtime in all(&lab) {
        let folded = lab.folded(&format!("-F 499 -- {}", runtime.line("deep", SECONDS / 2.0)));
        let at_bottom = through(&folded, "spin");
        let whole = at_bottom.filter(|frames| {
            frames.iter().filter(|frame| is_function(frame, "descend")).count() == 2000
                && frames.iter().any(|frame| is_function(frame, "deep"))
                && frames[0] != "[truncated]"
        });
        assert!(at_bottom.weight() as f64 > LEAST / 2.0 * folded.weight() as f64, "{runtime:?}");
        assert!(
            whole.weight() * 100 >= at_bottom.weight() * 98,
            "{runtime:?}: {:?}",
            at_bottom.truncated()
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a compiler")]
fn calls_into_c_and_back_are_in_their_order() {
    let lab = Lab::new();
    let headers = "-I$(dirname $(readlink -f $(which javac)))/../include";
    for runtime in all(&lab) {
        let flags = if runtime.language == "java" {
            format!("-DJNI {headers} {headers}/linux")
        } else {
            String::new()
        };
        lab.run(&format!("gcc -O2 -Wall -Wextra -Werror -shared -fPIC {flags} -o bridge.so $WORKLOADS/scripts/bridge.c")).succeeds();
        let within =
            through(&lab.folded(&format!("-- {}", runtime.line("callbacks", 0.7))), "spin");
        let in_order = within.filter(|frames| {
            let names = ["callbacks", "across", "outer", "inner", "spin"];
            let marks = frames
                .iter()
                .filter_map(|frame| names.into_iter().find(|it| is_function(frame, it)));
            marks.eq(["callbacks", "across", "outer", "across", "inner", "spin"])
                && frames[0] != "[truncated]"
        });
        assert!(within.weight() > 200_000_000, "{runtime:?}");
        assert!(
            in_order.weight() * 100 >= within.weight() * 99,
            "{runtime:?}: {:?}",
            within.hottest()
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn code_that_is_freed_or_moved_never_has_another_name() {
    let lab = Lab::new();
    let seconds = std::env::var("CHURN_SECONDS").map_or(3.0, |it| it.parse().unwrap());
    for runtime in all(&lab) {
        let java = "-Xmx16m -XX:MaxMetaspaceSize=24m -XX:ReservedCodeCacheSize=3m";
        let runtime = with(&runtime, java, "--expose-gc --max-old-space-size=24");
        let report = lab.profile(&format!("-- {}", runtime.line("churn", seconds)));
        let is_made =
            |name: &str| name.strip_prefix('f').is_some_and(|it| it.parse::<u32>().is_ok());
        let made: Vec<_> = report.rows.iter().filter(|row| is_made(bare(&row.symbol))).collect();
        assert!(made.len() > 30, "{runtime:?}: {}", made.len());
        for row in made {
            assert_eq!(bare(&row.symbol), format!("f{}", row.comm), "{runtime:?}");
        }
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn workers_and_regular_expressions_are_passed() {
    let lab = Lab::new();
    for runtime in all(&lab).into_iter().filter(|it| it.language == "javascript") {
        let folded = lab.folded(&format!("-F 4000 -- {}", runtime.line("workers", 1.5)));
        assert_split(
            &folded.filter(|frames| !frames.contains(&"matches") && frames.contains(&"split")),
            &runtime,
        );
        let matches = through(&folded, "matches");
        let named = matches.filter(|frames| {
            frames.contains(&"[regular expression]") && frames[0] != "[truncated]"
        });
        assert!(
            named.weight() * 10 > matches.weight() * 9 && named.weight() > folded.weight() / 4,
            "{:?}",
            matches.hottest()
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Java 21")]
fn a_virtual_thread_says_where_its_older_frames_are_missing() {
    let lab = Lab::new();
    let mut runtimes = all(&lab);
    runtimes.extend(std::env::var("NEW_JAVA").map(Interpreter::new));
    runtimes.retain(|it| {
        it.language == "java"
            && !lab
                .run(&format!("{} -version 2>&1 | grep -E '\"1[0-9]'", it.command))
                .stdout
                .contains('"')
    });
    require!(!runtimes.is_empty(), "Java 21 or later in NEW_JAVA");
    for runtime in runtimes {
        let within = through(&lab.folded(&format!("-- {}", runtime.line("virtual", 1.0))), "spin");
        let marked = within.filter(|frames| {
            let place = |name: &str| frames.iter().position(|frame| frame.ends_with(name));
            let places = [
                "ForkJoinWorkerThread.run",
                "Continuation.run",
                "[missing Java frames]",
                "Work.yielding",
            ]
            .map(place);
            places[0].is_some() && places.is_sorted() && frames[0] != "[truncated]"
        });
        assert!(
            marked.weight() * 100 > within.weight() * 95,
            "{runtime:?}: {:?}",
            within.hottest()
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn a_frame_that_a_perf_map_names_too_appears_once() {
    let lab = Lab::new();
    for runtime in all(&lab).into_iter().filter(|it| it.language == "javascript") {
        let runtime = with(
            &runtime,
            "",
            "--perf-basic-prof --interpreted-frames-native-stack --no-logfile-per-isolate",
        );
        let running = runtime.start(&lab, "split");
        let folded = lab.folded(&format!("-F 4000 -p {} 1", running.pid()));
        lab.run(&format!("rm /tmp/perf-{}.map", running.pid())).succeeds();
        assert_split(&folded, &runtime);
        let twice =
            folded.filter(|frames| frames.iter().filter(|it| it.contains("split")).count() > 1);
        assert_eq!(twice.weight(), 0, "{:?}", twice.hottest());
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn another_users_process_and_one_without_ebpf_have_their_names() {
    let lab = Lab::new();
    for runtime in all(&lab).into_iter().filter(|it| !it.command.starts_with('/')) {
        lab.run("cp $WORKLOADS/scripts/work.cjs .").succeeds();
        let line = runtime.line("split", 1.5).replace("$WORKLOADS/scripts/", "");
        let nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups";
        lab.run(&format!("chmod -R a+rwX . && rperf record -F 4000 -- {nobody} {line} > told"))
            .succeeds();
        assert_split(
            &Folded::parse(&lab.run("rperf report --format folded").succeeds().stdout),
            &runtime,
        );
        assert!(coverage(&lab.report("")) >= 0.99, "{runtime:?}");

        lab.run_as_nobody(&format!("rperf record -o own.data -- {line} > /dev/null")).succeeds();
        assert_split(
            &Folded::parse(
                &lab.run("rperf report -f -i own.data --format folded").succeeds().stdout,
            ),
            &runtime,
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs the sources")]
fn annotate_shows_the_hot_line() {
    let lab = Lab::new();
    for runtime in all(&lab) {
        lab.run("mkdir -p src/main/java && cp $WORKLOADS/scripts/*ork.*j* src/main/java && chmod -R a+rX .").succeeds();
        let line = runtime.line("split", 0.7).replace("$WORKLOADS/scripts", "src/main/java");
        lab.run(&format!("rperf record -- {line} > told")).succeeds();
        let name = if runtime.language == "java" { "Work.spin" } else { "spin" };
        let shown = lab.run(&format!("rperf annotate --stdio {name}")).succeeds().stdout;
        assert!(shown.contains("(total >>> 7)") && shown.contains('%'), "{shown}");
    }
}
