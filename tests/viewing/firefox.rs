//! `--format firefox`, as Mozilla's own reader sees it.

use serde_json::Value;

use crate::harness::{Lab, assert_near};

/// Gives what each of the reader's commands prints, on the first thread.
fn read(lab: &Lab, commands: &[&str]) -> Vec<String> {
    let reader = concat!(env!("CARGO_MANIFEST_DIR"), "/../node_modules/.bin/profiler-cli");
    let run = |command: &str| lab.run(&format!("HOME=$PWD '{reader}' {command}"));
    // Nothing listens there. By default it would ask Mozilla's server.
    run("load out.json --symbol-server http://127.0.0.1:9").succeeds();
    let runs: Vec<_> = ["thread select t-0"].iter().chain(commands).map(|it| run(it)).collect();
    run("stop --all").succeeds();
    runs.into_iter().map(|it| it.succeeds().stdout).skip(1).collect()
}

fn self_percent(functions: &str, name: &str) -> f64 {
    let functions: Value = serde_json::from_str(functions).unwrap();
    let found = functions["functions"].as_array().unwrap().iter().find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {functions}"))["selfPercentage"].as_f64().unwrap()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs Node")]
fn mozillas_reader_finds_the_shares_lines_and_inlined_frames() {
    let lab = Lab::new();
    lab.build("shares").run("rperf record --timeline ./shares 0.5").succeeds();
    lab.run("rperf report --format firefox -o out.json").succeeds();
    let said = read(&lab, &["thread functions --json", "thread samples-top-down", "profile info"]);
    let inlined = lab.report("--inline").row("count_to").self_percent;
    assert_near("count_to", self_percent(&said[0], "count_to"), inlined, 0.02);
    assert!(
        said[1].lines().any(|line| line.contains("count_to") && line.contains("inl")),
        "{}",
        said[1]
    );
    assert!(said[2].contains("shares"), "{}", said[2]);

    let file: Value = serde_json::from_str(&lab.read("out.json")).unwrap();
    let (thread, hottest) = (&file["threads"][0], lab.report("--sort srcline").rows.remove(0));
    let index = |value: &Value| value.as_u64().unwrap() as usize;
    let leaves = thread["samples"]["stack"].as_array().unwrap().iter();
    let leaves = leaves.map(|stack| index(&thread["stackTable"]["frame"][index(stack)]));
    let is_hottest = |&frame: &usize| {
        let name =
            thread["funcTable"]["fileName"][index(&thread["frameTable"]["func"][frame])].as_u64();
        thread["frameTable"]["line"][frame] == hottest.line
            && name.is_some_and(|name| thread["stringArray"][name as usize] == *hottest.srcfile)
    };
    assert_eq!(leaves.filter(is_hottest).count() as u64, hottest.self_samples);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs Node")]
fn waits_are_markers_and_weigh_their_time() {
    let lab = Lab::new();
    lab.build("stalls")
        .run("rperf profile --wall --format firefox -o out.json ./stalls 0.5 sleep")
        .succeeds();
    let said = read(&lab, &["thread markers --search flush_log", "thread samples"]);
    assert!(said[0].contains("blocked: sleep"), "{}", said[0]);
    assert!(said[1].contains("Wait") && said[1].contains("User"), "{}", said[1]);
    let file: Value = serde_json::from_str(&lab.read("out.json")).unwrap();
    let samples = &file["threads"][0]["samples"];
    let milliseconds: f64 =
        samples["weight"].as_array().unwrap().iter().filter_map(Value::as_f64).sum();
    assert!(
        samples["weightType"] == "tracing-ms" && (400.0..2000.0).contains(&milliseconds),
        "{milliseconds}"
    );
}
