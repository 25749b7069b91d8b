//! Functions whose names take more than copying.

use std::fs;

use super::super::interpreter::Interpreter;
use super::all;
use crate::harness::{Folded, Lab};

const JAVA: &str = r"public class Odd {
    static long sink;
    static void spin(int rounds) { for (int it = 0; it < rounds; it++) sink = sink * 31 + it; }
    static void spin(long rounds) { for (long it = 0; it < rounds; it++) sink = sink * 31 + it; }
    static void \uD835\uDCB3() { spin(1000); spin(1000L); }
    public static void main(String[] words) {
        Runnable task = Odd::\uD835\uDCB3;
        for (long end = System.nanoTime() + 1_000_000_000; System.nanoTime() < end;) task.run();
    }
}";

const NODE: &str = r#"const busy = () => { for (const end = Date.now() + 150; Date.now() < end;); };
class Csv { parse() { busy(); } }
class Xml { parse() { busy(); } static { busy(); } field = busy(); }
async function main() {
  await 0;
  new Csv().parse();
  new Xml().parse();
  eval("(function bundled() { busy(); })()\n//# sourceURL=page.js");
}
main();"#;

fn record(lab: &Lab, runtime: &Interpreter, program: &str) -> (Folded, String) {
    lab.run(&format!("rperf record -- {} {program}", runtime.command)).succeeds();
    let report = |flags: &str| lab.run(&format!("rperf report {flags}")).succeeds().stdout;
    (Folded::parse(&report("--format folded")), report("--stdio"))
}

#[track_caller]
fn assert_calls(folded: &Folded, calls: &[&str], runtime: &Interpreter) {
    let own = folded.filter(|frames| frames.windows(calls.len()).any(|it| it == calls));
    assert!(own.weight() > 0, "{runtime:?}: no {calls:?} in {:?}", folded.hottest());
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a compiler")]
fn a_lambda_has_no_address_and_an_overload_has_its_line() {
    let lab = Lab::new();
    fs::write(lab.path("Odd.java"), JAVA).unwrap();
    lab.run("javac --release 11 Odd.java").succeeds();
    for runtime in all(&lab).into_iter().filter(|it| it.language == "java") {
        let (folded, text) = record(&lab, &runtime, "Odd");
        assert_calls(&folded, &["Odd.𝒳", "Odd.spin"], &runtime);
        assert!(text.contains("Odd$$Lambda") && !text.contains("/0x"), "{text}");
        assert!(text.contains("Odd.spin (line 3)") && text.contains("Odd.spin (line 4)"), "{text}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow")]
fn initializers_and_evaluated_code_are_named_as_in_a_traceback() {
    let lab = Lab::new();
    fs::write(lab.path("odd.cjs"), NODE).unwrap();
    for runtime in all(&lab).into_iter().filter(|it| it.language == "javascript") {
        let (folded, text) = record(&lab, &runtime, "odd.cjs");
        assert_calls(&folded, &["<static_initializer>", "busy"], &runtime);
        assert_calls(&folded, &["main", "Xml", "<instance_members_initializer>", "busy"], &runtime);
        assert!(text.contains("parse (line 2)") && text.contains("parse (line 3)"), "{text}");
        let rows = lab.report("").rows;
        assert!(rows.iter().any(|it| it.symbol == "bundled" && it.dso == "page.js"), "{text}");
        assert!(rows.iter().all(|it| !["", "<anonymous>"].contains(&&*it.symbol)), "{text}");
    }
}
