//! `rperf sched timehist`.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use super::input::{InputArg, chosen_cpus};
use crate::base::diagnostics;
use crate::base::error::Result;
use crate::base::units::Pid;
use crate::cli::flags::filters::id;
use crate::cli::flags::input::log_read;
use crate::cli::output;
use crate::collect::import;
use crate::collect::import::perf_data::sched::{SchedReader, SchedRecord};
use crate::model::sched::history::TaskFilter;
use crate::model::sched::summary::SchedSummary;
use crate::view::sched::summary;
use crate::view::sched::timehist::{TimehistColumns, write_loss};

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    #[command(flatten)]
    pub input: InputArg,

    /// Print only a summary of each task
    #[arg(short, long, conflicts_with_all = ["wakeups", "next"])]
    summary: bool,

    /// Print that summary after the lines
    #[arg(short = 'S', long)]
    with_summary: bool,

    /// Add a line for each wake-up
    #[arg(short, long)]
    wakeups: bool,

    /// Add a line for each migration
    #[arg(short = 'M', long)]
    migrations: bool,

    /// Add the task that runs next
    #[arg(short, long)]
    next: bool,

    /// Add a column for each CPU
    #[arg(short = 'V', long)]
    cpu_visual: bool,

    /// Add the state in which the task left the CPU; the summary is then of waits
    #[arg(long)]
    state: bool,

    /// Only these processes
    #[arg(short, long, value_name = "PIDS", value_delimiter = ',', value_parser = id)]
    pid: Vec<Pid>,

    /// Only these threads
    #[arg(short, long, value_name = "TIDS", value_delimiter = ',', value_parser = id)]
    tid: Vec<Pid>,

    /// Only these CPUs, such as 0,2-3
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<String>,

    /// Only this time, in seconds as the first column has them. Either end may be left out
    #[arg(long, value_name = "FROM,TO", value_parser = span)]
    time: Option<RangeInclusive<u64>>,

    /// perf's flag to leave out call chains, which rperf never prints here
    #[arg(long, hide = true)]
    no_call_graph: bool,
}

pub fn run(args: &Args, path: &Path) -> Result<()> {
    let selection = TaskFilter {
        pids: args.pid.clone(),
        tids: args.tid.clone(),
        cpus: chosen_cpus(args.cpu.as_deref())?,
        time: args.time.clone().unwrap_or(0..=u64::MAX),
    };
    import::with_sched(path, |reader| {
        log_read(path);
        output::print(|out| args.write(reader, &selection, out))
    })?
}

impl Args {
    fn write(
        &self,
        reader: SchedReader,
        selection: &TaskFilter,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let layout = (!self.summary).then(|| TimehistColumns {
            cpus: self.cpu_visual.then(|| reader.cpus()),
            has_state: self.state,
            has_next: self.next,
            has_wakeups: self.wakeups,
            has_migrations: self.migrations,
        });
        layout.as_ref().map_or(Ok(()), |layout| layout.write_heading(out))?;
        let mut totals = SchedSummary::default();
        let tasks = reader.read(|tasks, item| match item {
            SchedRecord::Step(step) => selection.apply(tasks, step).map_or(Ok(()), |step| {
                totals.add(tasks, &step);
                layout.as_ref().map_or(Ok(()), |layout| layout.write(tasks, &step, out))
            }),
            SchedRecord::Lost { time, count, cpu } if layout.is_some() => {
                write_loss(time, count, cpu, out)
            }
            SchedRecord::Lost { .. } => Ok(()),
        })?;
        if self.summary || self.with_summary {
            summary::write(&totals, &tasks, self.state, selection.has_all_tasks(&tasks), out)?;
        }
        out.flush()?;
        if totals.switches == 0 {
            diagnostics::hint(
                "no switch is left; without `-p`, `-t`, `-C` and `--time`, the lines show the ids \
                 and times to choose from",
            );
        }
        Ok(())
    }
}

fn span(text: &str) -> std::result::Result<RangeInclusive<u64>, &'static str> {
    // A float would round the times of a machine that has been up for months.
    let nanoseconds = |text: &str, absent: u64| {
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
        let digits = (fraction.len() <= 9).then(|| format!("{seconds}{fraction:0<9}"));
        if text.is_empty() { Some(absent) } else { digits?.parse().ok() }
    };
    let (from, to) = text.split_once(',').unwrap_or((text, ""));
    let ends = nanoseconds(from.trim(), 0).zip(nanoseconds(to.trim(), u64::MAX));
    (ends.map(|(from, to)| from..=to).filter(|span| !span.is_empty()))
        .ok_or("give two times as the first column has them, the earlier first: 5021.25,5021.5")
}
