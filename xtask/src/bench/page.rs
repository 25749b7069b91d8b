//! The size of the page of a large profile, and the time that Chromium takes to draw it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::programs::{COMPILE, RUSTC};
use super::shell::Bench;
use super::table::{Series, verdict};
use crate::shell::{read, root};

const STACKS: usize = 100_000;
const MOST_MEGABYTES: f64 = 5.0;
const MOST_MILLISECONDS: f64 = 1000.0;

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let folder = bench.folder;
    let (mut inputs, mut stacks) = (Vec::new(), 0);
    for (index, program) in [COMPILE, RUSTC].iter().cycle().enumerate() {
        if stacks >= STACKS {
            break;
        }
        bench.shell(&format!("\"$RPERF\" record -F 5000 -o {index}.data {}", program.line))?;
        inputs.push(format!("-i {index}.data"));
        let count = format!("\"$RPERF\" report {} --format folded | wc -l", inputs.join(" "));
        stacks = String::from_utf8(bench.shell(&count)?.stdout)?.trim().parse()?;
    }
    bench.shell(&format!("\"$RPERF\" report {} -o page.html", inputs.join(" ")))?;
    let page = folder.join("page.html");
    let megabytes = fs::metadata(&page)?.len() as f64 / 1e6;
    let times: Series = (0..rounds).map(|_| Ok(times_of(&page)?[0])).collect::<Result<_>>()?;
    println!("\nA page of {stacks} distinct stacks:\n\n| figure | rperf | target |\n|---|---|---|");
    let is_met = verdict(megabytes < MOST_MEGABYTES);
    println!("| size | {megabytes:.2} MB | under {MOST_MEGABYTES} MB: {is_met} |");
    let is_met = verdict(times.median() < MOST_MILLISECONDS);
    println!("| drawn after | {} | {MOST_MILLISECONDS} ms: {is_met} |", times.show(" ms", 0));
    Ok(())
}

/// The milliseconds until a page is drawn, and until it has answered the slowest of some drags.
pub fn times_of(page: &Path) -> Result<Vec<f64>> {
    let text = read(Command::new("node").arg(root().join("xtask/draw.js")).arg(page))?;
    text.split_whitespace().map(|word| Ok(word.parse()?)).collect()
}
