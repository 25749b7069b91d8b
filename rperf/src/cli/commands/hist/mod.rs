//! `rperf hist`.

mod printer;

use std::path::PathBuf;
use std::time::Duration;

use self::printer::HistPrinter;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::base::units::whole_number;
use crate::cli::flags::duration;
use crate::cli::flags::operands::Operands;
use crate::cli::flags::target::{Purpose, TargetArgs};
use crate::cli::session::{StopCondition, interrupt};
use crate::collect::hist::{HistSession, SlowestOptions};
use crate::collect::trace::{self, Trace, TraceOptions};
use crate::measure::event::Machine;
use crate::measure::target::{Streams, Target};
use crate::model::hist::heatmap::Heatmap;
use crate::model::hist::tally::KeyOrder;
use crate::runtime::expectation::is_likely_run_by;
use crate::view::hist::{HistFormat, HistRun};

const EXAMPLES: &str = "\
Examples:
  sudo rperf hist sched_switch 5                  time on a CPU, blocked, and waiting for a CPU
  sudo rperf hist syscalls --over 10ms -p 1234    system calls, and the stacks of the slowest
  sudo rperf hist sys_exit_read --value ret --by comm --filter 'ret > 0' 5
  sudo rperf hist func:./server:handle ./server   the time in a function
  sudo rperf hist --from sys_enter_fsync --to sys_exit_fsync -I 1000";

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
const HEATMAP_STEP: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "rperf hist WHAT [OPTIONS] [DURATION | COMMAND]...\n       \
    rperf hist --from TRACEPOINT --to TRACEPOINT [OPTIONS] [DURATION | COMMAND]...\n\n\
    WHAT is a tracepoint, func:PATH:SYMBOL, func:SYMBOL, usdt:PATH:PROVIDER:NAME,\n\
    or a name such as runq, offcpu or syscalls;\n\
    `rperf list hist --details` explains each name")]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    #[command(flatten)]
    pub operands: Operands,

    /// perf's way to give WHAT
    #[arg(short, long, hide = true)]
    event: Option<String>,

    /// Make a histogram of this field's values [default: the time between hits]
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,

    /// One histogram for each value of these fields: comm, pid, tid, cpu, cgroup, or the event's
    /// own, such as arg0, str(arg0) or retval
    #[arg(long, value_name = "FIELDS")]
    by: Vec<String>,

    /// Count only the events that match, such as 'count > 0 && comm == "dd"'
    #[arg(long, value_name = "CONDITION")]
    filter: Vec<String>,

    /// Measure the time from this tracepoint or USDT probe...
    #[arg(long, value_name = "TRACEPOINT", requires = "to", conflicts_with = "event")]
    from: Option<String>,

    /// ...to this one, in the same thread
    #[arg(long, value_name = "TRACEPOINT", requires = "from")]
    to: Option<String>,

    /// Pair --from and --to by these fields, and not by thread; `A=B` if their names differ
    #[arg(long = "match", value_name = "FIELDS", value_delimiter = ',', requires = "from")]
    matched: Vec<String>,

    /// Also list the slowest events above VALUE, such as 10ms, each with its stack
    #[arg(long, value_name = "VALUE")]
    over: Option<String>,

    /// In those stacks, also show an interpreter's own C frames
    #[arg(long, requires = "over")]
    native: bool,

    /// Print the histograms of each interval of MS milliseconds
    #[arg(short = 'I', long, alias = "interval-print", value_name = "MS", value_parser = interval)]
    interval: Option<Duration>,

    /// Draw the intervals as a heatmap, instead of printing them
    #[arg(long)]
    heatmap: bool,

    /// Which keys lead: those with the greatest count, sum, max or p99
    #[arg(short, long, value_name = "FIGURE", default_value = "count", value_parser = order)]
    sort: KeyOrder,

    /// Show at most this many rows in the text
    #[arg(long, value_name = "KEYS", default_value = "20")]
    top: usize,

    /// Write FILE; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The format of FILE, or else of standard output [default: by FILE's extension]
    #[arg(long, ignore_case = true)]
    format: Option<HistFormat>,

    /// Log what rperf is doing, and the verifier's reasons if it rejects a program
    #[arg(short, long)]
    verbose: bool,

    /// Print no warnings, hints or progress
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    args.target.check_for_stray_ids(&args.operands)?;
    let (duration, trace) = (args.operands.duration()?, args.trace()?);
    let slow_above = args.over.as_deref().map(|text| threshold(text, &trace)).transpose()?;
    let has_intervals = args.interval.is_some() && !args.heatmap;
    let mut printer = HistPrinter::new(args.output.as_deref(), args.format, has_intervals)?;
    if slow_above.is_some() {
        printer.check_for_slowest()?;
    }
    if args.heatmap {
        printer.draw(Heatmap::new(args.interval.unwrap_or(HEATMAP_STEP)))?;
    }
    let command = args.operands.prepare_command(Streams::unless(printer.owns_stdout()))?;
    let program = command.as_ref().map(|command| command.program.as_str());
    let target =
        args.target.resolve(program, duration.is_some() || command.is_some(), Purpose::Sampling)?;
    let subject = HistRun {
        name: trace.name.clone(),
        target: target.description.clone(),
        series: trace.series.clone(),
        has_intervals,
        top: args.top,
        order: args.sort,
    };
    let interval = args.interval.or(args.heatmap.then_some(HEATMAP_STEP));
    let slowest = slow_above.map(|above| SlowestOptions {
        above,
        expects_runtime: is_likely_run_by(&args.operands.command),
        native: args.native,
    });
    block_on(async {
        let mut stop_condition = StopCondition::new(duration, command)?;
        Box::pin(measure(
            &mut stop_condition,
            (target, trace, slowest),
            interval,
            &subject,
            printer,
        ))
        .await
    })
}

async fn measure(
    stop_condition: &mut StopCondition,
    (target, trace, slowest): (Target, Trace, Option<SlowestOptions>),
    interval: Option<Duration>,
    subject: &HistRun,
    mut printer: HistPrinter,
) -> Result<u8> {
    let progress = stop_condition.progress("Tracing", &target);
    let mut session = HistSession::prepare(target, stop_condition.launched(), trace, slowest)?;
    session.start()?;
    stop_condition.release()?;
    let tell = |interval| printer.interval(subject, &interval);
    let ran = session.run_until(stop_condition.end(Duration::ZERO), interval, progress, tell).await;
    let last = session.stop(printer.shows_stacks()).await?;
    let status = stop_condition.stop().await?;
    ran?;
    session.finish(interrupt(), |ending| printer.finish(subject, &last, &ending)).await?;
    Ok(status)
}

impl Args {
    /// Whether WHAT is given as the first operand.
    pub fn takes_subject(&self) -> bool {
        self.from.is_none() && self.to.is_none() && self.event.is_none()
    }

    fn trace(&self) -> Result<Trace> {
        let programs = || self.target.programs(&self.operands);
        let options = TraceOptions {
            value: self.value.as_deref(),
            by: &self.by,
            filters: &self.filter,
            takes_stacks: self.over.is_some(),
            programs: Some(&programs),
            ..TraceOptions::default()
        };
        let machine = Machine::default();
        match (&self.from, &self.to, self.operands.subject.as_ref().or(self.event.as_ref())) {
            (Some(from), Some(to), None) => {
                trace::of_pair(&machine, [from, to], &self.matched, &options)
            }
            (None, None, Some(what)) => trace::for_histograms(&machine, what, &options),
            (None, ..) => Err(Error::usage("nothing to measure was named")
                .hint("write it like `rperf hist runq 5`; `rperf list hist` shows what there is")),
            (.., what) => Err(Error::usage(format!(
                "both `--from` and `{}` name what to measure",
                what.map_or("", String::as_str)
            ))
            .hint("give one; put a command after all flags")),
        }
    }
}

/// Parses `--over`. A time needs its unit, since no default would suit everyone.
fn threshold(text: &str, trace: &Trace) -> Result<u64> {
    let refuse = |example: &str| {
        Error::usage(format!("cannot read `--over {text}`")).hint(format!("give {example}"))
    };
    if text.trim() == "0" {
        Ok(0)
    } else if trace.series[0].measure.is_time() {
        duration::with_unit(text)
            .map(|time| time.as_nanos() as u64)
            .ok_or_else(|| refuse("a time with its unit, such as 10ms or 500us"))
    } else {
        whole_number(text).ok_or_else(|| refuse("a whole number, such as 4096"))
    }
}

fn order(text: &str) -> std::result::Result<KeyOrder, &'static str> {
    Ok(match text.trim().to_ascii_lowercase().as_str() {
        "count" | "hits" => KeyOrder::Count,
        "sum" | "total" => KeyOrder::Sum,
        "max" => KeyOrder::Max,
        "p99" => KeyOrder::P99,
        _ => return Err("give count, sum, max or p99"),
    })
}

fn interval(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::milliseconds(text)
        .filter(|time| *time >= SHORTEST_INTERVAL)
        .ok_or("give at least 10 milliseconds")
}
