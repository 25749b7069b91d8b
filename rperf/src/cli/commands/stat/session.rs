//! The runs of one `rperf stat`: one, several, or pairs.

use std::ffi::OsString;

use super::printer::Printer;
use super::runs::RunArgs;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::flags::operands::Operands;
use crate::collect::stat::{self, Plan, Run, Timing, metrics};
use crate::measure::target::{Streams, Target};
use crate::model::stat::compare::Comparison;
use crate::model::stat::counts::{Counts, Mean};
use crate::os::signals::Interrupts;
use crate::view::stat::{Frame, Span, comparison};

const PAIRS: u32 = 30;

pub struct Session<'a> {
    plan: Plan,
    target: Target,
    timing: Timing,
    args: &'a RunArgs,
    printer: Printer,
    interrupts: Interrupts,
    operands: &'a Operands,
}

impl<'a> Session<'a> {
    pub fn new(
        plan: Plan,
        target: Target,
        timing: Timing,
        args: &'a RunArgs,
        printer: Printer,
        operands: &'a Operands,
    ) -> Result<Self> {
        Ok(Self { plan, target, timing, args, printer, interrupts: Interrupts::catch()?, operands })
    }

    pub async fn repeat(&mut self, words: &[OsString], title: &str) -> Result<u8> {
        let wanted = self.args.repeat.unwrap_or(1) as usize;
        let mut runs: Vec<Counts> = Vec::new();
        loop {
            let run = self.run(words).await?;
            if wanted <= 1 {
                self.print(
                    &run.counts,
                    &Frame { target: title, runs: None, cpu_time: run.cpu_time },
                )?;
            } else if !run.was_interrupted || runs.is_empty() {
                // A run that was cut short is no sample of the others.
                runs.push(run.counts);
            }
            if wanted == 1
                || run.was_interrupted
                || (wanted > 1 && runs.len() == wanted)
                || self.target.scope.has_ended()
            {
                if !runs.is_empty() {
                    let seconds: Vec<f64> =
                        runs.iter().map(|run| run.elapsed.as_secs_f64()).collect();
                    let frame = Frame {
                        target: title,
                        runs: Some((runs.len(), Mean::of(&seconds))),
                        cpu_time: None,
                    };
                    let mut mean = Counts::mean(&runs);
                    metrics::add(&mut mean, &self.plan.counters);
                    self.print(&mean, &frame)?;
                }
                return Ok(run.status);
            }
        }
    }

    pub async fn compare(&mut self, lines: [&String; 2]) -> Result<u8> {
        let wanted = self.args.repeat.unwrap_or(PAIRS);
        if wanted == 1 {
            return Err(Error::usage("one pair of runs cannot tell a change from noise")
                .hint("give -r 10 or more"));
        }
        let commands = commands(lines)?;
        let mut pairs: Vec<[Counts; 2]> = Vec::new();
        let mut status = 0;
        // The first pair only warms the caches.
        'pairs: for number in 0..=if wanted == 0 { u32::MAX } else { wanted } {
            let mut pair = [None, None];
            // Neither always goes first.
            for which in if number % 2 == 0 { [0, 1] } else { [1, 0] } {
                let run = self.run(&commands[which]).await?;
                if run.was_interrupted {
                    status = run.status;
                    break 'pairs;
                } else if run.status != 0 {
                    return Err(Error::new(format!(
                        "`{}` failed with status {}",
                        lines[which], run.status
                    ))
                    .status(run.status)
                    .hint("to compare it all the same, end it with `|| true`"));
                }
                pair[which] = Some(run.counts);
            }
            if let [Some(first), Some(second)] = pair
                && number > 0
            {
                pairs.push([first, second]);
            }
        }
        if pairs.len() < 2 {
            diagnostics::hint(
                "interrupted before two pairs had run, so there is nothing to compare",
            );
            return Ok(status.max(1));
        }
        let text =
            comparison(&Comparison::of(lines.map(String::clone), &pairs), &self.printer.layout);
        self.printer.print(&text).map(|()| status)
    }

    async fn run(&mut self, words: &[OsString]) -> Result<Run> {
        hook("--pre", self.args.pre.as_deref(), self.operands).await?;
        if self.args.sync {
            nix::unistd::sync();
        }
        let command = self.operands.prepare(words, Streams::Shared)?;
        let Self { plan, target, timing, printer, interrupts, .. } = self;
        let run = stat::run(plan, target, command, *timing, interrupts, &mut |time, counts| {
            printer.interval(time, counts)
        })
        .await?;
        hook("--post", self.args.post.as_deref(), self.operands).await?;
        Ok(run)
    }

    fn print(&mut self, counts: &Counts, frame: &Frame) -> Result<()> {
        let span = match (self.args.summary, self.timing.interval) {
            (true, _) if !self.args.no_csv_summary => Span::Summary,
            (false, Some(_)) => return Ok(()),
            _ => Span::Whole,
        };
        let layout = &self.printer.layout;
        let text =
            layout.framed(layout.table(counts, span, self.printer.hide_zeros), counts, frame);
        self.printer.print(&text)
    }
}

fn in_shell(line: &str) -> Vec<OsString> {
    ["sh", "-c", line].map(OsString::from).into()
}

/// A shell's start would water a change down, so both go without one unless either needs it.
fn commands(lines: [&String; 2]) -> Result<[Vec<OsString>; 2]> {
    if lines.iter().any(|line| line.trim().is_empty()) {
        return Err(Error::usage("a command of --compare is empty")
            .hint("write `--compare './old input' './new input'`"));
    }
    let is_plain = |line: &&String| {
        let is_assignment = line.split_whitespace().next().is_some_and(|first| first.contains('='));
        !is_assignment
            && line.chars().all(|letter| letter.is_alphanumeric() || " -_./=,:+@%".contains(letter))
    };
    let words = |line: &String| line.split_whitespace().map(OsString::from).collect();
    Ok(if lines.iter().all(is_plain) { lines.map(words) } else { lines.map(|line| in_shell(line)) })
}

async fn hook(flag: &str, line: Option<&str>, operands: &Operands) -> Result<()> {
    let words = line.map(in_shell).unwrap_or_default();
    let Some(mut command) = operands.prepare(&words, Streams::Shared)? else { return Ok(()) };
    command.release()?;
    match command.exited().await? {
        0 => Ok(()),
        status => Err(Error::new(format!("the command of {flag} failed with status {status}"))
            .status(status)
            .hint("to go on all the same, end it with `|| true`")),
    }
}
