//! Real programs.

use nix::sys::signal::Signal;

use super::super::interpreter;
use super::super::sites::serve;
use super::{all, assert_whole_and_named, beside};
use crate::harness::Lab;

#[test]
#[cfg_attr(feature = "guest", ignore = "needs compilers")]
fn compilers_are_whole_and_named() {
    let lab = Lab::new();
    require!(std::env::var_os("TSC").is_some(), "TypeScript 5's compiler in TSC");
    let copies = "for it in $(seq 150); do sed s/Work/Work$it/g $WORKLOADS/scripts/Work.java > Work$it.java; done";
    lab.run(copies).succeeds();
    for runtime in all(&lab) {
        let (line, function) = if runtime.language == "java" {
            (
                format!("{} -d classes *.java", beside(&runtime, "javac")),
                "com.sun.tools.javac.main.JavaCompiler.compile",
            )
        } else {
            let tsc = "$TSC --noEmit --allowJs --checkJs --lib esnext,dom";
            lab.run("echo 'export const answer = 42;' > answer.js").succeeds();
            (format!("{} {tsc} answer.js", runtime.command), "executeCommandLine")
        };
        let report = lab.profile(&format!("-- {line}"));
        assert_whole_and_named(&report, &runtime);
        assert!(report.row(function).total_percent > 15.0, "{:?}", report.row(function));
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs ab")]
fn web_servers_under_load_are_whole_and_named() {
    let lab = Lab::new();
    for runtime in all(&lab) {
        let [server, _client] =
            serve(&lab, &runtime.line("serve", 0.0).replace("serve 0", "serve $PORT"));
        let report = lab.profile(&format!("-p {} 3", server.pid()));
        assert_whole_and_named(&report, &runtime);
        let index = report.row(if runtime.language == "java" { "Work.index" } else { "index" });
        assert!(index.total_percent > 15.0, "{index:?}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs every language")]
fn one_profile_of_the_machine_names_the_hot_function_of_each_language() {
    let lab = Lab::new();
    let mut runtimes = all(&lab);
    runtimes.truncate(2);
    runtimes.extend(interpreter::all().into_iter().take(4));
    // Each has the machine to itself while it warms up.
    let stopped =
        runtimes.iter().map(|it| it.start(&lab, "split")).inspect(|it| it.signal(Signal::SIGSTOP));
    let mut running: Vec<_> = stopped.collect();
    running.push(lab.build("spin").start("./spin 100"));
    for process in &running {
        process.signal(Signal::SIGCONT);
    }
    lab.run("rperf record -a 3").succeeds();
    let languages = runtimes.iter().map(|it| Some(it.language)).chain([None]);
    for (process, language) in running.iter().zip(languages) {
        let hottest = lab.report(&format!("--pid {}", process.pid())).rows.remove(0);
        assert_eq!(hottest.language.as_deref(), language, "{hottest:?}");
        assert!(hottest.symbol.ends_with(language.map_or("hot_loop", |_| "spin")), "{hottest:?}");
    }
}
