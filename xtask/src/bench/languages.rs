//! What a language's frames cost.

use anyhow::{Context, Result};

use super::sample::HIGH_RATE;
use super::shell::{Bench, figure_before, in_turn};
use super::table::{Target, print_heading, print_row};
use crate::install;

const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = "$WORKLOADS/../../xtask/workloads/frames.py";

/// py-spy keeps up with no higher rate.
const PEERS_RATE: u32 = 250;

/// Each has a frame for each function. The number is how long the innermost runs at a time, which decides whether the
/// others get compiled.
const JITS: [(&str, &str); 4] = [
    ("Java interpreted", "java Levels 100000000"),
    ("Java compiled", "java -XX:-Inline Levels 2000"),
    ("Node interpreted", "node levels.cjs 100000000"),
    ("Node compiled", "node --no-turbo-inlining levels.cjs 2000"),
];

/// Their innermost function spins, and the outermost calls it for 3 s.
fn write_jit_workloads(bench: &Bench) -> Result<()> {
    let write = |function: &str, number: &str| {
        let level = |it: u32| {
            format!(
                "{function} level{it}({number} rounds) {{ return level{}(rounds) + 1; }}\n",
                it - 1
            )
        };
        let spin =
            "for (var round = 0; round < rounds; round++) total = total * 31 + round & 65535;";
        format!("{function} level1({number} rounds) {{ var total = 0; {spin} return total; }}\n")
            + &(2..30).map(level).collect::<String>()
    };
    let repeat = |now: &str, rounds: &str| {
        format!("for (var end = {now} + 3000; {now} < end;) sink += level29({rounds});")
    };
    let main = repeat("System.currentTimeMillis()", "Integer.parseInt(words[0])");
    let java = format!(
        "class Levels {{ static int sink; {} public static void main(String[] words) {{ {main} }} }}",
        write("static int", "int")
    );
    let node = format!(
        "let sink = 0; {} {}",
        write("function", ""),
        repeat("Date.now()", "+process.argv[2]")
    );
    bench
        .shell(&format!(
            "echo '{java}' > Levels.java && javac Levels.java && echo '{node}' > levels.cjs"
        ))
        .map(drop)
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let peer = install::peer("py-spy")?.context("install py-spy, or micromamba to get it")?;
    let in_program = |workload: &str| {
        let told = bench.shell(&format!("\"$RPERF\" record -v {workload}"))?.stderr;
        figure_before(&String::from_utf8_lossy(&told), " ns a sample")
    };
    let newest = install::new_python()?.context("install Python 3.15, or micromamba to get it")?;
    println!("\nWorkloads 30 functions deep:\n");
    print_heading("peer");
    for (version, python) in [("3.15", newest.display().to_string()), ("3.11", PYTHON.to_owned())] {
        let workloads = [format!("{python} {SCRIPT} 30 2"), "./deep 30 2".to_owned()];
        let round = |round| in_turn(round, |side| in_program(&workloads[side]));
        let times: Vec<[f64; 2]> = (0..rounds).map(round).collect::<Result<_>>()?;
        let figure = format!("in the program, Python {version}; 30 native frames");
        print_row(&figure, " ns", &times, &Target::RatioAtMost(2.0));
    }

    write_jit_workloads(bench)?;
    for (name, workload) in JITS {
        let workloads = [workload, "./deep 30 2"];
        let round = |round| in_turn(round, |side| in_program(workloads[side]));
        let times: Vec<[f64; 2]> = (0..rounds).map(round).collect::<Result<_>>()?;
        print_row(
            &format!("in the program, {name}; 30 native frames"),
            " ns",
            &times,
            &Target::RatioAtMost(3.0),
        );
    }

    // rperf's share at that rate would drown in the noise, so it is measured at a higher one.
    let tools = [
        (format!("\"$RPERF\" record -F {HIGH_RATE}"), f64::from(PEERS_RATE) / HIGH_RATE),
        (format!("{} record --native -r {PEERS_RATE} -f raw -o spied --", peer.display()), 1.0),
    ];
    let slowdown = |side: usize| {
        let (tool, scale) = &tools[side];
        let alone = bench.number(&format!("{PYTHON} {SCRIPT} 30 0.5"))?;
        // py-spy may fail once its target has gone.
        Ok((bench.number(&format!("{tool} {PYTHON} {SCRIPT} 30 1; true"))? - alone) * scale)
    };
    let lost: Vec<[f64; 2]> =
        (0..rounds).map(|round| in_turn(round, slowdown)).collect::<Result<_>>()?;
    let figure = format!("slowdown at {PEERS_RATE} Hz; `py-spy record --native`");
    print_row(&figure, "%", &lost, &Target::RatioAtMost(0.2));
    Ok(())
}
