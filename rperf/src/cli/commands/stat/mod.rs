//! `rperf stat`.

mod cgroups;
mod events;
mod metrics;
mod printer;
pub mod runs;
mod session;

use self::events::EventArgs;
use self::metrics::MetricArgs;
use self::printer::PrinterArgs;
use self::runs::RunArgs;
use self::session::StatSession;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::cli::flags::operands::Operands;
use crate::cli::flags::target::{Purpose, TargetArgs};
use crate::collect::stat::slots::check_split;
use crate::collect::stat::{CountPlan, Counter};
use crate::measure::event::{self, Machine};
use crate::measure::target::{Scope, Target, cpus};
use crate::model::stat::split::Split;

const EXAMPLES: &str = "\
Examples:
  rperf stat make -j8                          a command and all that it starts
  rperf stat -e cycles,instructions -p 1234    a process, until it ends or Ctrl-C
  sudo rperf stat -a -I 1000 -x, -o stat.csv   the whole machine, each second
  rperf stat --topdown ./program               what limits it, by the CPU's own counters
  rperf stat --compare './old in' './new in'   is the change more than noise?";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub operands: Operands,

    /// Show why an event is not supported; twice, print each `perf_event_attr`
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,

    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    events: EventArgs,

    #[command(flatten)]
    metrics: MetricArgs,

    #[command(flatten)]
    target: TargetArgs,

    /// Count every event in each cgroup that matches
    #[arg(long, value_name = "NAMES", conflicts_with_all = ["cgroup", "pid", "tid"])]
    for_each_cgroup: Option<String>,

    /// Leave out the threads and processes that the target starts
    #[arg(short = 'i', long)]
    no_inherit: bool,

    #[command(flatten)]
    runs: RunArgs,

    #[command(flatten)]
    split: SplitArgs,

    #[command(flatten)]
    printer: PrinterArgs,

    /// Do not scale counts for multiplexing
    #[arg(long)]
    no_scale: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rows")]
#[group(id = "split", multiple = false)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
struct SplitArgs {
    /// One row for each CPU
    #[arg(short = 'A', long)]
    no_aggr: bool,

    /// One row for each core
    #[arg(long)]
    per_core: bool,

    /// One row for each cluster of cores
    #[arg(long)]
    per_cluster: bool,

    /// One row for each last-level cache, or each cache of LEVEL, such as L2
    #[arg(long, value_name = "LEVEL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "L0", value_parser = cache_level)]
    per_cache: Option<u32>,

    /// One row for each die
    #[arg(long)]
    per_die: bool,

    /// One row for each socket
    #[arg(long)]
    per_socket: bool,

    /// One row for each NUMA node
    #[arg(long)]
    per_node: bool,

    /// One row for each thread of -p, -t or -a
    #[arg(long)]
    per_thread: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose > 0, args.quiet || args.printer.owns_stderr());
    if args.verbose > 1 {
        event::print_attempts();
    }
    args.target.check_for_stray_ids(&args.operands)?;
    let timing = args.runs.timing(args.operands.duration()?);
    let words = &args.operands.command;
    if let Some(word) = words.first().filter(|word| *word == "record" || *word == "report") {
        let word = word.display();
        return Err(Error::usage(format!("rperf has no `stat {word}`"))
            .hint(format!("`-o FILE` keeps the counts; a program of that name is `./{word}`")));
    }
    let program = words.first().map(|word| word.to_string_lossy()).or(args
        .runs
        .compare
        .first()
        .map(Into::into));
    let is_timed = program.is_some() || timing.limit.is_some() || timing.intervals.is_some();
    let each = args.for_each_cgroup.as_deref().map(cgroups::expand).transpose()?;
    let flags = each.map_or_else(|| args.target.clone(), |names| args.target.with_cgroups(names));
    let target = flags.resolve(program.as_deref(), is_timed, Purpose::Counting)?;
    let plan = plan(args, &target, flags.cgroup_names())?;
    if args.runs.repeat.is_some_and(|runs| runs != 1) && !is_timed {
        return Err(Error::usage("-r repeats a run, but nothing ends this one")
            .hint("give a command or a duration"));
    }

    let mut printer = args.printer.open()?;
    printer.is_quiet = args.quiet;
    printer.is_metric_only |= args.metrics.topdown && !args.printer.no_metric_only;
    printer.hide_zeros = plan.split == Split::Thread && matches!(target.scope, Scope::Everything);
    let title = flags.title_for_perf(&target.scope, words);
    block_on(async {
        let mut session =
            StatSession::new(plan, target, timing, &args.runs, printer, &args.operands)?;
        match &args.runs.compare[..] {
            [first, second] => session.compare([first, second]).await,
            _ => session.repeat(words, &title).await,
        }
    })
}

fn plan(args: &Args, target: &Target, cgroups: &[String]) -> Result<CountPlan> {
    let split = args.split.choice();
    check_split(split, &target.scope)?;
    let machine = Machine::default();
    let is_cpu_wide = target.scope.is_of_cpus();
    let is_of_cores = matches!(target.scope, Scope::Everything)
        && !matches!(split, Split::Cpu | Split::Thread)
        && target.cpus == cpus::online()?;
    let metrics = args.metrics.choose(&machine, is_of_cores)?;
    let mut counters = args.events.counters(&machine, is_cpu_wide, cgroups, &metrics)?;
    if !args.runs.compare.is_empty()
        && counters.iter().all(|counter| counter.event.tool != Some(event::Tool::Duration))
    {
        let event = machine.parse("duration_time")?.remove(0).remove(0);
        counters.push(Counter::new(event, usize::MAX / 2));
    }
    if counters.iter().any(|counter| counter.event.is_hardware()) && !machine.has_core_pmu() {
        diagnostics::note(
            "this machine has no PMU, as is usual in a virtual one, so hardware events are not \
             supported",
        );
    }
    let program = args.operands.command.first().map(Into::into);
    Ok(CountPlan {
        program,
        counters,
        metrics,
        split,
        inherit: !args.no_inherit,
        scale: !args.no_scale,
    })
}

fn cache_level(text: &str) -> std::result::Result<u32, &'static str> {
    text.trim().trim_start_matches(['L', 'l']).parse().map_err(|_| "write it like `--per-cache=L2`")
}

impl SplitArgs {
    fn choice(&self) -> Split {
        let choices = [
            (self.no_aggr, Split::Cpu),
            (self.per_core, Split::Core),
            (self.per_cluster, Split::Cluster),
            (self.per_cache.is_some(), Split::Cache(self.per_cache.filter(|&level| level > 0))),
            (self.per_die, Split::Die),
            (self.per_socket, Split::Socket),
            (self.per_node, Split::Node),
            (self.per_thread, Split::Thread),
        ];
        choices
            .into_iter()
            .find(|(is_chosen, _)| *is_chosen)
            .map_or(Split::None, |(_, split)| split)
    }
}
