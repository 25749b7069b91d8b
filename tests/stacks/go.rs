//! Go, whose runtime moves between stacks, by an old compiler and by a new one.

use std::env;

use crate::harness::{Folded, Lab};

fn compilers() -> Option<[String; 2]> {
    Some(["go".to_owned(), env::var("NEW_GO").ok()?])
}

fn build(lab: &Lab, go: &str, name: &str, flags: &str) {
    // The cache outlives a test, since a new Go builds its library from source.
    let settings = "GOCACHE=$WORKLOADS/../../target/go CGO_ENABLED=1 CC=gcc";
    lab.run(&format!("{settings} {go} build {flags} -o {name} $WORKLOADS/{name}.go")).succeeds();
}

/// Checks that the stacks with the last of `path` are many, whole, and have all of it in that order.
#[track_caller]
fn assert_path(folded: &Folded, path: &[&str]) {
    let within = folded.filter(|frames| frames.contains(path.last().unwrap()));
    let right = within.filter(|frames| {
        let mut rest = frames.iter();
        frames[0] != "[truncated]" && path.iter().all(|name| rest.any(|frame| frame == name))
    });
    let (right, all) = (right.weight(), within.weight());
    assert!(all > folded.weight() / 5 && right > all / 100 * 97, "{path:?}: {within:#?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn a_stripped_binary_has_its_names_however_it_was_linked() {
    require!(compilers().is_some(), "Go 1.26");
    let lab = Lab::new();
    for go in compilers().unwrap() {
        for mode in ["exe", "pie"] {
            // The C linker puts code of its own before Go's.
            build(
                &lab,
                &go,
                "switches",
                &format!("-buildmode={mode} -ldflags='-s -w -linkmode=external'"),
            );
            let folded = lab.folded("./switches plain");
            assert_path(&folded, &["runtime.main", "main.main", "main.plain"]);
            assert_eq!(folded.hottest_symbols().last(), Some(&"main.plain"), "{go} {mode}");
        }
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn a_stack_leads_from_c_to_go_and_back() {
    require!(compilers().is_some(), "Go 1.26");
    let lab = Lab::new();
    for go in compilers().unwrap() {
        build(&lab, &go, "foreign", "");
        let folded = lab.folded("./foreign");
        assert_path(&folded, &["runtime.main", "main.callC", "in_c"]);
        let called_back = folded.filter(|frames| frames.contains(&"runtime.cgocallbackg"));
        assert_path(&called_back, &["runtime.main", "main.callBack", "through_c", "main.inGo"]);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn work_on_the_threads_stack_is_below_the_goroutine_that_asked() {
    require!(compilers().is_some(), "Go 1.26");
    let lab = Lab::new();
    for go in compilers().unwrap() {
        build(&lab, &go, "switches", "");
        let [system, growth] =
            ["system", "growth"].map(|it| lab.folded(&format!("./switches {it}")));
        assert_path(&system, &["runtime.main", "main.system", "runtime.Stack.func1"]);
        assert_path(&growth, &["main.fresh", "main.deepen", "runtime.copystack"]);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn a_shipped_program_is_whole_with_its_collector() {
    let lab = Lab::new();
    let report = lab.profile("sh -c 'gofmt -l $(go env GOROOT)/src/net; true'");
    assert!(report.whole_stacks.unwrap() > 0.95, "{:?}", report.truncated);
}
