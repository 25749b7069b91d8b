//! How many stacks are whole, beside `perf record --call-graph dwarf`, and in how many bytes.

use std::process::Output;
use std::time::Instant;

use anyhow::{Context, Result};

use super::programs::{
    BRIEF, COMPILE, DEEP, GIT, JAVA, NODE, PERL, PYTHON, Program, RUSTC, XZ, is_whole,
    kernel_share, whole_share,
};
use super::shell::{Bench, PERF_RECORD};
use super::table::{Series, verdict};

/// perf takes long to read its stacks, and the shares vary little.
const MOST_ROUNDS: u32 = 3;

const PATHS: Program = Program {
    name: "65,536 call paths",
    setup: "make -sf $WORKLOADS/Makefile paths",
    line: "./paths 3",
    whole: 0.99,
};

/// The least share of samples that the kernel is to unwind.
const IN_KERNEL: f64 = 90.0;

/// Shares are percents, and each pair has rperf's figure and then perf's.
struct Round {
    seconds: f64,
    whole: [f64; 2],
    bytes: [f64; 2],
    in_kernel: f64,
}

pub fn run(bench: &Bench, rounds: u32) -> Result<()> {
    let rounds = rounds.min(MOST_ROUNDS);
    println!("\nStacks, in {rounds} rounds:\n");
    println!(
        "| program | time | whole: perf | whole: rperf | target | in the kernel \
         | bytes: perf | bytes: rperf |"
    );
    println!("|{}", "---|".repeat(8));
    let mut checks = Vec::new();
    for program in [DEEP, BRIEF, COMPILE, PYTHON, PERL, XZ, GIT, RUSTC, NODE, JAVA, PATHS] {
        let rounds: Vec<Round> =
            (0..rounds).map(|_| bench.round(&program)).collect::<Result<_>>()?;
        let series = |of: fn(&Round) -> f64| rounds.iter().map(of).collect::<Series>();
        let (whole, in_kernel) = (series(|it| it.whole[0]), series(|it| it.in_kernel).median());
        let bytes = [series(|it| it.bytes[0]).median(), series(|it| it.bytes[1]).median()];
        println!(
            "| {} | {:.1} s | {} | {} | {}%: {} | {in_kernel:.1}% | {:.1} MB | {:.0} kB |",
            program.name,
            series(|it| it.seconds).median(),
            series(|it| it.whole[1]).show("%", 1),
            whole.show("%", 1),
            program.whole * 100.0,
            verdict(whole.median() >= program.whole * 100.0),
            bytes[1] / 1e6,
            bytes[0] / 1e3,
        );
        if [COMPILE.name, PATHS.name].contains(&program.name) {
            let met = verdict(in_kernel >= IN_KERNEL);
            checks.push(format!(
                "unwound in the kernel: {} | {in_kernel:.1}% | {IN_KERNEL}%: {met}",
                program.name
            ));
        }
    }
    for (program, more) in [(RUSTC, "--cfg more"), (NODE, "1000")] {
        let shares = (0..rounds).map(|_| bench.attached(&format!("{} {more}", program.line)));
        let shares: Series = shares.collect::<Result<_>>()?;
        checks.push(format!(
            "unwound in the kernel: {}, attached to for 5 s | {} | {IN_KERNEL}%: {}",
            program.name,
            shares.show("%", 1),
            verdict(shares.median() >= IN_KERNEL)
        ));
    }
    println!("\n| figure | rperf | target |\n|---|---|---|\n| {} |", checks.join(" |\n| "));
    Ok(())
}

impl Bench<'_> {
    fn round(&self, program: &Program) -> Result<Round> {
        let under = |tool: &str| {
            self.shell(program.setup)?;
            let start = Instant::now();
            let output = self.shell(&format!("{tool} {}", program.line))?;
            anyhow::Ok((output, start.elapsed().as_secs_f64()))
        };
        // A run writes only one file, so the recording takes a second.
        let (told, seconds) = under("\"$RPERF\" profile -v --native -o out.folded --")?;
        under("\"$RPERF\" profile --")?;
        under(PERF_RECORD)?;
        let script =
            self.shell("perf script -i perf.data --no-inline --max-stack 8000 -F ip,sym,dso")?;
        let whole = [
            whole_share(&self.read("out.folded")?),
            whole_share_of_perf(&String::from_utf8_lossy(&script.stdout)),
        ];
        Ok(Round {
            seconds,
            whole: whole.map(|share| share * 100.0),
            bytes: [self.size("rperf.data")?, self.size("perf.data")?],
            in_kernel: percent_in_kernel(&told)?,
        })
    }

    fn attached(&self, line: &str) -> Result<f64> {
        let attach = "sleep 1; \"$RPERF\" profile -v --no-save -p $! 5s && kill $!";
        percent_in_kernel(&self.shell(&format!("{line} > /dev/null 2>&1 & {attach}"))?)
    }
}

fn percent_in_kernel(rperf: &Output) -> Result<f64> {
    let share = kernel_share(&String::from_utf8_lossy(&rperf.stderr));
    Ok(100.0 * share.context("rperf did not tell the kernel's share")?)
}

/// Each sample is a paragraph, with a line for each frame: `ADDRESS SYMBOL (FILE)`.
fn whole_share_of_perf(script: &str) -> f64 {
    let verdicts = script.split("\n\n").filter_map(|sample| {
        let frames = sample.lines().filter_map(|line| line.trim().split_once(' '));
        // That leaves out the kernel's, and the address of all ones with which perf ends some.
        let user =
            frames.filter(|(address, _)| !(address.len() == 16 && address.starts_with("ff")));
        let mut names =
            user.filter_map(|(_, rest)| Some(rest.rsplit_once(" (")?.0)).rev().peekable();
        names.peek().is_some().then(|| is_whole(names))
    });
    let verdicts: Vec<bool> = verdicts.collect();
    verdicts.iter().filter(|&&is_whole| is_whole).count() as f64 / verdicts.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tools_are_scored_alike() {
        let script = "\n\tffffffff81000130 entry ([kernel.kallsyms])\n\t  1150 _start (/a)\n\n\
            \t  10 f(int) (/a)\n\t  27304 __libc_start_main_impl (/libc)\n\t  1150 [unknown] (/a)\n\n\
            \t  10 f(int) (/a)\n\t  20 main (/a)\n\n\
            \t  10 f(int) (/a)\n\tffffffffffffffff [unknown] ([unknown])\n\n\
            \tffffffff81000130 do_exit ([kernel.kallsyms])\n\n";
        let folded = "a;_start;entry_[k] 1\na;a+0x1150;__libc_start_main;f 1\na;[truncated];main;f 1\n\
            a;[truncated];__libc_start_main;f 1\na;do_exit_[k] 1\n";
        assert_eq!(
            [whole_share_of_perf(script), whole_share(folded)].map(f64::to_bits),
            [0.5f64.to_bits(); 2]
        );
    }
}
