//! The runs of one `rperf stat`: one, several, or pairs.

use std::ffi::OsString;

use super::printer::StatPrinter;
use super::runs::RunArgs;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::flags::operands::Operands;
use crate::collect::stat::{self, ControlPipe, CountPlan, Run, Timing, metrics};
use crate::measure::target::{Streams, Target};
use crate::model::stat::compare::Comparison;
use crate::model::stat::counts::Counts;
use crate::os::signals::Interrupts;
use crate::view::stat::{TableFrame, TimeSpan, comparison};

const PAIRS: u32 = 30;

pub struct StatSession<'a> {
    plan: CountPlan,
    target: Target,
    timing: Timing,
    args: &'a RunArgs,
    printer: StatPrinter,
    interrupts: Interrupts,
    control: Option<ControlPipe>,
    operands: &'a Operands,
}

impl<'a> StatSession<'a> {
    pub fn new(
        plan: CountPlan,
        target: Target,
        timing: Timing,
        args: &'a RunArgs,
        printer: StatPrinter,
        operands: &'a Operands,
    ) -> Result<Self> {
        let control = args.control.as_ref().map(ControlPipe::open).transpose()?;
        let interrupts = Interrupts::catch()?;
        Ok(Self { plan, target, timing, args, printer, interrupts, control, operands })
    }

    pub async fn repeat(&mut self, words: &[OsString], title: &str) -> Result<u8> {
        let wanted = self.args.repeat.unwrap_or(1) as usize;
        let mut runs: Vec<Counts> = Vec::new();
        loop {
            let run = self.run(words).await?;
            if wanted <= 1 {
                self.print(
                    &run.counts,
                    &TableFrame {
                        target: title,
                        runs: &[],
                        lists_runs: false,
                        cpu_time: run.cpu_time,
                    },
                )?;
            } else if !run.was_interrupted || runs.is_empty() {
                // An interrupted run is not comparable with the others.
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
                    let frame = TableFrame {
                        target: title,
                        runs: &seconds,
                        lists_runs: self.args.table,
                        cpu_time: None,
                    };
                    let mut mean = Counts::mean(&runs);
                    metrics::add(&mut mean, &self.plan);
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
        let Self { plan, target, timing, printer, interrupts, control, .. } = self;
        let run = stat::run(
            plan,
            target,
            command,
            *timing,
            interrupts,
            control.as_mut(),
            &mut |time, counts| printer.interval(time, counts),
        )
        .await?;
        hook("--post", self.args.post.as_deref(), self.operands).await?;
        Ok(run)
    }

    fn print(&mut self, counts: &Counts, frame: &TableFrame) -> Result<()> {
        let span = match (self.args.summary, self.timing.interval) {
            (true, _) if !self.args.no_csv_summary => TimeSpan::Summary,
            (false, Some(_)) => return Ok(()),
            _ => TimeSpan::Whole,
        };
        let table = self.printer.table(counts, span, true);
        let text = self.printer.layout.framed(table, counts, frame);
        self.printer.print(&text)
    }
}

fn in_shell(line: &str) -> Vec<OsString> {
    ["sh", "-c", line].map(OsString::from).into()
}

/// A shell's start would dilute a change, so neither command gets a shell unless one needs it.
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
