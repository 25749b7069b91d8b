//! Names that are not in the symbol table of the file that ran.

use crate::harness::{Folded, Lab};

/// Profiles a command in a `/tmp` of its own, where `$$` is its pid.
fn with_own_tmp(lab: &Lab, line: &str) -> Folded {
    std::fs::write(lab.path("script"), format!("mount -t tmpfs none /tmp\n{line}\n")).unwrap();
    lab.folded("unshare --mount --propagation private sh script")
}

#[test]
fn a_jit_map_names_code_by_its_last_line_for_it() {
    let lab = Lab::new();
    lab.build("jit");
    let lines = "printf '10000000 40 earlier\\n0x10000000 0x20 the JIT: later\\nnonsense\\n'";
    for (writing, expected) in [
        (format!("{lines} > /tmp/perf-$$.map"), "the JIT: later"),
        (format!("{lines} > /tmp/other; ln -s other /tmp/perf-$$.map"), "0x1000000"),
        (format!("{lines} > /tmp/perf-$$.map; chown 65534 /tmp/perf-$$.map"), "0x1000000"),
        (format!("{lines} > /tmp/perf-$$.map; touch -d 2001-01-01 /tmp/perf-$$.map"), "0x1000000"),
        ("mkfifo /tmp/perf-$$.map".to_owned(), "0x1000000"),
    ] {
        let folded = with_own_tmp(&lab, &format!("{writing}; exec ./jit 0.3"));
        let frames = folded.hottest_symbols();
        let [.., caller, made, "called_by_jit"] = frames[..] else { panic!("{frames:?}") };
        assert!(caller == "main" && made.starts_with(expected), "{writing}: {frames:?}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs node")]
fn by_frame_pointers_node_shows_the_names_of_its_map_or_says_how_to() {
    let lab = Lab::new();
    let program = "function hot(n) { return n < 2 ? n : hot(n - 1) + hot(n - 2) } \
        function outer() { for (const end = Date.now() + 700; Date.now() < end;) hot(25) } outer()";
    let flags = "--perf-basic-prof --interpreted-frames-native-stack";
    let script = format!("mount -t tmpfs none /tmp\nexec node {flags} -e '{program}'\n");
    std::fs::write(lab.path("script"), script).unwrap();
    let folded = lab.folded("--call-graph fp unshare --mount --propagation private sh script");
    let has = |frames: &[&str], name: &str| frames.iter().any(|frame| frame.contains(name));
    let named =
        folded.filter(|frames| has(frames, "outer ") && has(&frames[frames.len() - 1..], "hot "));
    assert!(named.weight() > folded.weight() / 4, "{:?}", folded.hottest());
    lab.run(&format!("rperf profile --call-graph fp node -e '{program}'"))
        .succeeds()
        .says("--perf-basic-prof");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs java")]
fn java_shows_its_methods() {
    let lab = Lab::new();
    let flags = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    let line =
        crate::harness::programs::JAVA.line.replace("java -", &format!("exec java {flags} -"));
    let folded = with_own_tmp(&lab, &format!("{line} > /dev/null"));
    let is_method = |frame: &&str| frame.contains("com.sun.tools.");
    assert!(
        folded.filter(|frames| frames.iter().filter(|it| is_method(it)).count() > 1).weight() > 0
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Python")]
fn pythons_perf_map_gives_names_that_are_folded_with_its_interpreter() {
    let lab = Lab::new();
    let python = std::env::var("PYTHON_WITH_PERF");
    require!(python.is_ok(), "Python 3.12 or later in PYTHON_WITH_PERF");
    let program = "def hot(): return sum(range(999))\n\
        def outer():\n for _ in range(30000): hot()\nouter()";
    let python = python.unwrap();
    // It may itself lie in `/tmp`, so it gets no other.
    std::fs::write(lab.path("program.py"), program).unwrap();
    let folded =
        lab.folded(&format!("--native sh -c 'echo $$ > pid; exec {python} -X perf program.py'"));
    lab.run("rm /tmp/perf-$(cat pid).map").succeeds();
    let named = folded.filter(|frames| {
        let own = frames.iter().filter_map(|frame| frame.strip_prefix("py::")?.split(':').next());
        frames[0] == "_start" && own.eq(["<module>", "outer", "hot"])
    });
    assert!(named.weight() > folded.weight() / 2, "{:?}", folded.hottest());
    let folded = lab.run("rperf report --format folded").succeeds().stdout;
    assert!(folded.contains(";<module>;outer;hot ") && !folded.contains(";outer;py::"), "{folded}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_debug_link_gives_names_and_lines_if_it_leads_to_the_same_build() {
    let lab = Lab::new();
    for (flags, place) in [("", "spin.debug"), ("-Wl,--build-id=none", ".debug/spin.debug")] {
        lab.compile("gcc", "spin.c", &format!("{flags} -o spin"));
        lab.run(&format!(
            "rm -f spin.debug; mkdir -p .debug; objcopy --only-keep-debug spin {place}; strip spin; \
             objcopy --add-gnu-debuglink={place} spin"
        ))
        .succeeds();
        assert!(lab.folded("./spin 0.2").hottest().ends_with(&[
            "hot_loop",
            "burn_[i]",
            "count_to_[i]"
        ]));

        lab.build("other_build").run(&format!("mv other_build {place}")).succeeds();
        let run =
            lab.run("rperf profile --format json ./spin 0.2").succeeds().says("debug package");
        assert!(run.report().rows[0].symbol.starts_with("spin+0x"));
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn a_stripped_go_program_has_names() {
    let lab = Lab::new();
    lab.run("strip -o stripped $(go env GOROOT)/bin/gofmt").succeeds();
    let report = lab.profile("sh -c './stripped -l $(go env GOROOT)/src/net/http/*.go; true'");
    assert!(report.row("go/parser.ParseFile").total_samples > 0);
    assert!(
        !report
            .rows
            .iter()
            .any(|row| row.symbol.starts_with("stripped+") && row.total_percent > 2.0)
    );
}
