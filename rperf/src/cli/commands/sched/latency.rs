//! `rperf sched latency`.

use std::path::Path;

use super::input::{InputArg, chosen_cpus};
use crate::base::diagnostics;
use crate::base::error::{Context, Result};
use crate::cli::flags::input::log_read;
use crate::cli::output;
use crate::collect::import;
use crate::collect::import::perf_data::sched::SchedRecord;
use crate::model::sched::history::has_cpu;
use crate::model::sched::latency::{Key, Latency};
use crate::view;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub input: InputArg,

    /// Rank by these: avg, max, switch, runtime or pid
    #[arg(short, long, value_name = "KEYS", value_delimiter = ',', value_parser = key)]
    #[arg(default_value = "avg,max,switch,runtime")]
    sort: Vec<Key>,

    /// A row for each thread, and not for each name
    #[arg(short, long)]
    pids: bool,

    /// Only the delays and the time on these CPUs, such as 0,2-3
    #[arg(short = 'C', long = "CPU", alias = "cpu", value_name = "LIST")]
    cpu: Option<String>,
}

pub fn run(args: &Args, path: &Path) -> Result<()> {
    let (cpus, mut latency) = (chosen_cpus(args.cpu.as_deref())?, Latency::default());
    let tasks = import::with_sched(path, |reader| {
        log_read(path);
        reader.read(|_, item| {
            if let SchedRecord::Step(step) = item
                && has_cpu(&cpus, step.cpu)
            {
                latency.add(&step);
            }
            Ok(())
        })
    })?;
    let tasks = tasks.cannot(format_args!("read {}", path.display()))?;
    let rows = latency.rows(&tasks, args.pids, &args.sort);
    if rows.is_empty() {
        diagnostics::hint(
            "no task of the recording got a CPU there; record for longer, or check `-C`",
        );
    }
    output::print(|out| view::sched::latency::write(&rows, out))
}

fn key(text: &str) -> std::result::Result<Key, &'static str> {
    Ok(match text.trim() {
        "avg" => Key::Avg,
        "max" => Key::Max,
        "switch" => Key::Switches,
        "runtime" => Key::Runtime,
        "pid" => Key::Tid,
        _ => return Err("the keys are avg, max, switch, runtime and pid"),
    })
}
