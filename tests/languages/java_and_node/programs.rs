//! Real programs.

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
