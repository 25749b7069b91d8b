//! `rperf doctor`.

use serde_json::Value;

use crate::harness::{Finished, Lab};

fn check(run: &Finished, name: &str) -> Value {
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    report["checks"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
}

#[test]
fn it_tells_each_user_what_works_and_how_to_mend_the_rest() {
    let lab = Lab::new();
    let root = lab.run("rperf doctor --format json").succeeds();
    assert_eq!(lab.files(), [""; 0]);
    let nobody = lab.run_as_nobody("ulimit -l 64; ./rperf doctor --format json");
    for name in ["privilege", "eBPF", "tracing", "locked memory"] {
        assert_eq!(check(&root, name)["works"], true, "{}", root.stdout);
        let lack = check(&nobody, name);
        assert!(
            lack["works"] == false && lack["remedy"].as_str().unwrap().contains("sudo"),
            "{lack}"
        );
    }
    let lacks_cycles = lab.run("rperf stat -e cycles true").stderr.contains("not supported");
    assert_eq!(check(&root, "PMU")["works"], !lacks_cycles);
    assert_eq!(
        nobody.status == Some(0),
        lab.run_as_nobody("./rperf record true").status == Some(0)
    );
}
