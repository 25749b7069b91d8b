//! `cargo rperf`.

use std::fs;

use crate::harness::Lab;

const MANIFEST: &str = r#"[package]
name = "shop"
version = "0.1.0"
edition = "2024"

[profile.release]
strip = true

[[bench]]
name = "quick"
harness = false
"#;

const LIBRARY: &str = "#[inline(always)]
pub fn churn() {
    let start = std::time::Instant::now();
    while start.elapsed().as_millis() < 200 {
        (0..100_000u64).for_each(|turn| _ = std::hint::black_box(turn));
    }
}

#[test]
fn unit() {
    assert!(std::fs::exists(\"Cargo.toml\").unwrap());
    churn();
}";

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs cargo")]
fn it_builds_each_kind_of_target_with_lines_and_profiles_it() {
    let lab = Lab::new();
    let main = "fn main() { eprintln!(\"{:?}\", std::env::args().skip(1).collect::<Vec<_>>()); shop::churn() }";
    lab.run("mkdir -p src/bin tests benches examples").succeeds();
    for (path, text) in [
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", LIBRARY),
        ("src/main.rs", main),
        ("examples/demo.rs", main),
        ("benches/quick.rs", main),
        ("tests/whole.rs", "#[test] fn whole() { shop::churn() }"),
    ] {
        fs::write(lab.path(path), text).unwrap();
    }
    let cargo = |words: &str| {
        lab.run(&format!("env -u CARGO_TARGET_DIR '{}' rperf --format json {words}", env!("CARGO")))
    };
    for (words, program, said) in [
        ("-F 2000 -- --bin -p", "shop", r#"["--bin", "-p"]"#),
        ("--no-save --example demo", "demo", "[]"),
        ("--bench=quick", "quick-", r#"["--bench"]"#),
        ("--test whole", "whole-", "1 passed"),
        ("--unit-test -p shop", "shop-", "1 passed"),
    ] {
        let report = cargo(words).succeeds().says(said).report();
        assert!(report.rows[0].dso.starts_with(program), "{words}: {:?}", report.rows[0]);
    }
    lab.run(&format!(
        "cd src && env -u CARGO_TARGET_DIR '{}' rperf --unit-test && ls rperf.data",
        env!("CARGO")
    ))
    .succeeds();
    assert!(lab.report("--inline").row("shop::churn").total_percent > 50.0);
    fs::write(lab.path("src/bin/other.rs"), main).unwrap();
    cargo("").exits_with(2).says("other, shop").says("--bin NAME");
    fs::write(lab.path("src/bin/other.rs"), "fn main(").unwrap();
    cargo("--bin other").exits_with(1).says("unclosed delimiter");
}
