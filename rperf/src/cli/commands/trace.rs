//! `rperf trace`.

use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ArgGroup;
use log::warn;

use crate::base::diagnostics;
use crate::base::error::{Context, Error, Result};
use crate::base::event_loop::block_on;
use crate::base::text::count;
use crate::cli::flags::duration;
use crate::cli::flags::filter_order::{FilterOrder, named_twice};
use crate::cli::flags::line_limits::LineLimits;
use crate::cli::flags::operands::Operands;
use crate::cli::flags::rows::positive;
use crate::cli::flags::sampling::call_graph;
use crate::cli::flags::target::{Purpose, TargetArgs};
use crate::cli::flags::text_or_json::TextOrJson;
use crate::cli::output::{self, Log, unwritable};
use crate::cli::session::StopCondition;
use crate::collect::lines::LineSession;
use crate::collect::sampling::Sampling;
use crate::collect::trace::system_calls::SystemCall;
use crate::collect::trace::{self, EventList, FaultKind, LineOptions, TraceOptions};
use crate::measure::event::Machine;
use crate::measure::target::{Command, Streams};
use crate::model::line::{CallOutcome, TraceEntry, TraceLine};
use crate::model::profile::CallGraph;
use crate::runtime::expectation::is_likely_run_by;
use crate::view::lines::{json, text};

const EXAMPLES: &str = "\
Examples:
  sudo rperf trace git status                        every system call of a command
  sudo rperf trace -e 'open*' --failure -p 1234      the files that a process cannot open
  sudo rperf trace --duration 10 --call-graph auto -p 1234
  sudo rperf trace -s make                           a summary for each thread
  sudo rperf trace -e sched:sched_process_exec -a 5  a tracepoint";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("others").multiple(true))]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    #[command(flatten)]
    pub operands: Operands,

    #[command(flatten)]
    order: FilterOrder,

    /// System calls, tracepoints, func: and usdt: probes, or globs of them; `!` before the first call
    /// means all but those [default: all system calls]
    #[arg(short, long, alias = "expr", value_name = "EVENTS", group = "others")]
    event: Vec<String>,

    /// Show these fields of the probes as the strings that they point to, such as arg0
    #[arg(long = "str", value_name = "FIELDS", value_delimiter = ',', requires = "event")]
    strings: Vec<String>,

    /// Trace page faults: the major ones, the minor ones or all
    #[arg(short = 'F', long, value_name = "WHICH", num_args = 0..=1, default_missing_value = "maj", group = "others")]
    pf: Option<FaultKind>,

    /// Trace all system calls besides the events of -e and -F
    #[arg(long)]
    syscalls: bool,

    /// perf's flag for what -e and -F do by themselves
    #[arg(long, hide = true, requires = "others", conflicts_with = "syscalls")]
    no_syscalls: bool,

    /// Only the calls that take at least MS milliseconds
    #[arg(long, value_name = "MS", default_value = "0", value_parser = shortest)]
    duration: Duration,

    /// Only the calls that fail
    #[arg(long)]
    failure: bool,

    /// Only the calls or events that match, such as 'ret > 4096 && comm == "dd"'. It is for the -e
    /// before it, or else for all
    #[arg(long, value_name = "CONDITION")]
    filter: Vec<String>,

    /// Leave out these processes
    #[arg(long, value_name = "PIDS", value_delimiter = ',')]
    filter_pids: Vec<u32>,

    /// Leave out the threads and processes that the target starts
    #[arg(long)]
    no_inherit: bool,

    /// Print only a summary of each thread's calls
    #[arg(short, long)]
    summary: bool,

    /// Print the lines, and then that summary
    #[arg(short = 'S', long)]
    with_summary: bool,

    /// Print each line's stack, unwound by `auto`, `dwarf` or `fp`
    #[arg(long, value_name = "MODE", value_parser = call_graph)]
    call_graph: Option<(CallGraph, u32)>,

    /// At most this many frames of each stack; it implies --call-graph
    #[arg(long, value_name = "FRAMES", value_parser = positive::<NonZeroUsize>)]
    max_stack: Option<NonZeroUsize>,

    /// Keep the kernel's frames in a system call's stack
    #[arg(long)]
    kernel_syscall_graph: bool,

    /// Stop after this many lines
    #[arg(long, value_name = "LINES", value_parser = positive::<NonZeroU64>)]
    max_events: Option<NonZeroU64>,

    /// Give times since the machine's start, and not since the run's
    #[arg(short = 'T', long)]
    time: bool,

    /// Write FILE; `-` is standard output [default: standard error, and for JSON standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Text, or one JSON object on each line [default: by FILE's extension]
    #[arg(long, ignore_case = true)]
    format: Option<TextOrJson>,

    /// Log what rperf is doing, and the verifier's reasons if it rejects a program
    #[arg(short, long)]
    verbose: bool,

    /// Print no warnings or hints
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    target: TargetArgs,
}

enum LineSink<'a> {
    Stderr,
    Stdout,
    File(&'a Path, Log),
}

impl LineSink<'_> {
    /// Says whether anyone is still reading.
    fn write(&mut self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<bool> {
        match self {
            Self::Stdout => output::print_if_open(contents),
            Self::Stderr => match output::buffered(io::stderr().lock(), contents) {
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
                printed => printed.map(|()| true).cannot("write to standard error"),
            },
            Self::File(path, log) => {
                log.add(contents).map(|()| true).map_err(|it| unwritable(path, &it))
            }
        }
    }
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    args.target.check_for_stray_ids(&args.operands)?;
    if args.operands.command.first().is_some_and(|word| word == "record") {
        return Err(Error::usage("rperf has no `trace record`")
            .hint("`-o FILE.jsonl` keeps the lines; a program of that name is `./record`"));
    }
    let (duration, (mut limits, events)) =
        (args.operands.duration()?, LineLimits::parse(&args.event)?);
    let (sampling, calls) = args.sampling(&args.lists(events)?, limits.wants_stacks())?;
    sampling.trace.iter().for_each(|it| limits.begin(it.sites.names.iter(), !calls.is_empty()));
    let (path, format) = TextOrJson::choose(args.output.as_deref(), args.format)?;
    let mut sink = match path {
        Some(path) => {
            LineSink::File(path, Log::replacing(path).map_err(|it| unwritable(path, &it))?)
        }
        None if args.output.is_none() && format == TextOrJson::Text => LineSink::Stderr,
        None => LineSink::Stdout,
    };
    let command =
        args.operands.prepare_command(Streams::unless(matches!(sink, LineSink::Stdout)))?;
    let program = command.as_ref().map(|command| command.program.as_str());
    let mut target =
        args.target.resolve(program, duration.is_some() || command.is_some(), Purpose::Sampling)?;
    if args.no_inherit {
        target.scope.disinherit(command.as_ref().map(Command::pid));
    }
    let is_json = format == TextOrJson::Json;
    block_on(async {
        let mut stop_condition = StopCondition::new(duration, command)?;
        let mut session =
            LineSession::prepare(target, stop_condition.launched(), sampling, &calls)?;
        let started = session.start()?;
        let origin = Duration::from_nanos(if args.time { started.0 } else { 0 });
        stop_condition.release()?;
        let (mut left, mut lost) = (args.max_events.map_or(u64::MAX, Into::into), 0);
        let write = if is_json { json::write } else { text::write };
        let tell = |entries: &mut dyn Iterator<Item = TraceEntry>| {
            let is_read = sink.write(|out| {
                while let Some(mut entry) = entries.next().filter(|_| left > 0) {
                    match &mut entry {
                        TraceEntry::Line(line) => {
                            let Some(terms) = limits.admit(&line.name) else { continue };
                            args.trim(line, terms.frames);
                            left -= 1;
                        }
                        TraceEntry::Lost(_, lines) => lost += *lines,
                    }
                    write(&entry, origin, out)?;
                }
                Ok(())
            });
            Ok(is_read? && left > 0 && !limits.are_reached())
        };
        let ran = session.run_until(stop_condition.end(Duration::ZERO), tell).await;
        let status = stop_condition.stop().await?;
        ran?;
        let (summary, misses) = session.summary();
        if let Some(threads) = summary {
            sink.write(|out| {
                if is_json { json::summary(&threads, out) } else { text::summary(&threads, out) }
            })?;
        }
        if lost > 0 {
            warn!(
                "{} lines came faster than they could be written; give `-e`, `--duration` or `-o FILE`",
                count(lost)
            );
        }
        if misses.full + misses.skipped > 0 {
            warn!(
                "the kernel had no room for {} events, or ran no program for them",
                count(misses.full + misses.skipped)
            );
        }
        Ok(status)
    })
}

impl Args {
    /// Gives each `-e` its filters. A name counts only once.
    fn lists(&self, events: Vec<Vec<String>>) -> Result<Vec<EventList>> {
        let mut lists: Vec<EventList> = Vec::new();
        for (index, mut names) in events.into_iter().enumerate() {
            let filters = self.order.after(Some(index), &self.filter);
            for earlier in &lists {
                let repeated = names.extract_if(.., |name| earlier.names.contains(name)).last();
                if let Some(name) = repeated.filter(|_| earlier.filters != filters) {
                    return Err(named_twice(&name));
                }
            }
            lists.extend((!names.is_empty()).then_some(EventList { names, filters }));
        }
        Ok(lists)
    }

    fn sampling(
        &self,
        events: &[EventList],
        some_want_stacks: bool,
    ) -> Result<(Sampling, Vec<SystemCall>)> {
        let usual = Sampling::named(String::new());
        let wants_stacks = some_want_stacks || self.max_stack.is_some();
        let unwinding =
            self.call_graph.or(wants_stacks.then_some((usual.call_graph, usual.frames)));
        let has_lines = !self.summary || self.with_summary;
        let unwinding = unwinding.filter(|(mode, _)| *mode != CallGraph::None && has_lines);
        let programs = || self.target.programs(&self.operands);
        let others = self.filter_pids.iter().map(|pid| format!("common_tgid != {pid}"));
        let mut filters = self.order.after(None, &self.filter);
        filters.extend(others);
        let options = TraceOptions {
            filters: &filters,
            takes_stacks: unwinding.is_some(),
            programs: Some(&programs),
            ..TraceOptions::default()
        };
        let lines = LineOptions {
            events,
            strings: &self.strings,
            with_all_calls: self.syscalls,
            faults: self.pf,
            shortest: self.duration,
            only_failures: self.failure,
            has_lines,
            has_summary: self.summary || self.with_summary,
        };
        let (trace, calls) = trace::of_lines(&Machine::default(), &lines, &options)?;
        let (call_graph, frames) = unwinding.unwrap_or((usual.call_graph, usual.frames));
        let expects_runtime = is_likely_run_by(&self.operands.command);
        Ok((
            Sampling { call_graph, frames, expects_runtime, ..Sampling::of_histograms(trace) },
            calls,
        ))
    }

    /// `frames` is the limit of the line's own event.
    fn trim(&self, line: &mut TraceLine, frames: Option<usize>) {
        let keeps_kernel = self.kernel_syscall_graph || matches!(line.outcome, CallOutcome::Hit);
        line.frames.retain(|frame| keeps_kernel || !frame.is_kernel);
        let usual = if self.call_graph.is_some() { usize::MAX } else { 0 };
        line.frames.truncate(frames.or(self.max_stack.map(Into::into)).unwrap_or(usual));
    }
}

fn shortest(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::milliseconds(text)
        .ok_or("give milliseconds, such as 10 or 0.5, or a time with its unit")
}
