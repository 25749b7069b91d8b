//! `rperf lock`, and `rperf lock contention`.

use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::cli::flags::operands::Operands;
use crate::cli::flags::target::{Purpose, TargetArgs};
use crate::cli::flags::text_or_json::TextOrJson;
use crate::cli::output::{self, OutputFile, unwritable};
use crate::cli::session::{StopCondition, interrupt};
use crate::collect::lock::LockSession;
use crate::measure::target::Streams;
use crate::model::lock::{Grouping, Lock, LockReport};
use crate::runtime::expectation::is_likely_run_by;
use crate::view::lock::{json, text};

const EXAMPLES: &str = "\
Examples:
  sudo rperf lock -p 1234 5          a process's locks: who waited, and who held them
  sudo rperf lock ./server           a command's
  sudo rperf lock contention -a 5    the kernel's locks";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    kernel: Option<Kernel>,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Subcommand)]
enum Kernel {
    /// Rank the kernel's locks, as `perf lock contention` does
    #[command(alias = "con")]
    Contention(KernelArgs),
}

#[derive(clap::Args)]
#[command(mut_arg("tid", |tid| tid.short(None)))]
struct KernelArgs {
    /// A row for each thread, and not for each caller
    #[arg(short, long, conflicts_with = "lock_addr")]
    threads: bool,

    /// A row for each lock
    #[arg(short, long)]
    lock_addr: bool,

    /// Only these types, such as spinlock, mutex, rwsem or rwsem:W
    #[arg(
        short = 'Y',
        long,
        value_name = "TYPES",
        value_delimiter = ',',
        conflicts_with = "threads"
    )]
    type_filter: Vec<String>,

    /// perf's flag for eBPF, which is always used
    #[arg(short = 'b', long, hide = true)]
    use_bpf: bool,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct CommonArgs {
    #[command(flatten)]
    operands: Operands,

    /// Rank by this figure
    #[arg(short, long, alias = "sort", default_value = "wait_total", ignore_case = true)]
    key: Key,

    /// Show at most this many rows in the text
    #[arg(short = 'E', long, alias = "top", value_name = "ROWS", default_value = "20")]
    entries: usize,

    /// Write FILE, and print the text; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The format of FILE, or else of standard output [default: by FILE's extension]
    #[arg(long, ignore_case = true)]
    format: Option<TextOrJson>,

    /// Log what rperf is doing, and the verifier's reasons if it rejects a program
    #[arg(short, long)]
    verbose: bool,

    /// Print no warnings, hints or progress
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Key {
    #[value(alias = "sum")]
    WaitTotal,
    #[value(alias = "max")]
    WaitMax,
    WaitMin,
    AvgWait,
    #[value(alias = "count")]
    Contended,
}

impl Key {
    fn of(self, Lock { waits, .. }: &Lock) -> i128 {
        let (least, most) = waits.extremes.unwrap_or_default();
        match self {
            Self::WaitTotal => waits.sum,
            Self::WaitMax => most,
            Self::WaitMin => least,
            Self::AvgWait => waits.sum / i128::from(waits.count.max(1)),
            Self::Contended => waits.count.into(),
        }
    }
}

const TYPES: [&str; 8] =
    ["semaphore", "spinlock", "rwlock", "rwsem", "rt-mutex", "rwlock-rt", "pcpu-sem", "mutex"];

impl Args {
    pub fn operands(&mut self) -> &mut Operands {
        match &mut self.kernel {
            Some(Kernel::Contention(kernel)) => &mut kernel.common.operands,
            None => &mut self.common.operands,
        }
    }
}

pub fn run(args: &Args) -> Result<u8> {
    let Some(Kernel::Contention(kernel)) = &args.kernel else {
        return args.common.measure(None, &[]);
    };
    let is_known =
        |typed: &&String| TYPES.contains(&typed.trim_end_matches(":R").trim_end_matches(":W"));
    if let Some(unknown) = kernel.type_filter.iter().find(|it| !is_known(it)) {
        return Err(Error::usage(format!("the kernel has no locks of the type `{unknown}`"))
            .hint(format!("there are {}", TYPES.join(", "))));
    }
    let grouping = match (kernel.threads, kernel.lock_addr) {
        (true, _) => Grouping::Thread,
        (_, true) => Grouping::Address,
        _ => Grouping::Caller,
    };
    kernel.common.measure(Some(grouping), &kernel.type_filter)
}

impl CommonArgs {
    fn measure(&self, grouping: Option<Grouping>, types: &[String]) -> Result<u8> {
        diagnostics::init(self.verbose, self.quiet);
        self.target.check_for_stray_ids(&self.operands)?;
        if let Some(word) =
            self.operands.command.first().filter(|it| *it == "record" || *it == "report")
        {
            return Err(Error::usage(format!("rperf has no `lock {}`", word.display()))
                .hint("`rperf lock` and `rperf lock contention` measure and report in one step"));
        }
        let (path, format) = TextOrJson::choose(self.output.as_deref(), self.format)?;
        let file = path.map(|it| OutputFile::report(it).map_err(|cause| unwritable(it, &cause)));
        let file = path.zip(file.transpose()?);
        let printed = if path.is_some() { TextOrJson::Text } else { format };
        let duration = self.operands.duration()?;
        let command =
            self.operands.prepare_command(Streams::unless(printed == TextOrJson::Json))?;
        let program = command.as_ref().map(|command| command.program.as_str());
        let is_timed = duration.is_some() || command.is_some();
        let target = self.target.resolve(program, is_timed, Purpose::Sampling)?;
        let tell = |mut report: LockReport| {
            let is_of = |lock: &Lock, typed: &str| {
                lock.kind == typed || lock.kind.split(':').next() == Some(typed)
            };
            report.locks.retain(|lock| types.is_empty() || types.iter().any(|it| is_of(lock, it)));
            report.locks.sort_by_key(|lock| Reverse(self.key.of(lock)));
            let write = |format, out: &mut dyn Write| match (format, grouping) {
                (TextOrJson::Json, _) => json::write(&report, out),
                (_, None) => text::futexes(&report, self.entries, out),
                (_, Some(grouping)) => text::of_kernel(&report, grouping, self.entries, out),
            };
            diagnostics::clear_progress();
            output::print(|out| write(printed, out))?;
            file.map_or(Ok(()), |(path, file)| {
                file.write(|out| write(format, out)).map(drop).map_err(|it| unwritable(path, &it))
            })
        };
        block_on(async {
            let mut stop_condition = StopCondition::new(duration, command)?;
            let progress = stop_condition.progress("Tracing", &target);
            let expects_runtime = is_likely_run_by(&self.operands.command);
            let mut session =
                LockSession::prepare(target, stop_condition.launched(), grouping, expects_runtime)?;
            session.start()?;
            stop_condition.release()?;
            session.run_until(stop_condition.end(Duration::ZERO), progress).await?;
            let status = stop_condition.stop().await?;
            session.finish(interrupt(), tell).await.map(|()| status)
        })
    }
}
