//! The flags that choose metrics.

use crate::base::error::Result;
use crate::base::text::list_items;
use crate::measure::event::Machine;
use crate::measure::metric::{self, LEVELS, Metric, Threads};

#[derive(clap::Args)]
#[command(next_help_heading = "Events")]
pub struct MetricArgs {
    /// Metrics, such as ipc,branches,caches,tlb; see `rperf list metrics`
    #[arg(short = 'M', long, value_name = "NAMES")]
    metrics: Vec<String>,

    /// Tell what limits the program: the front end, the back end or wrong guesses
    #[arg(long)]
    pub topdown: bool,

    /// The deepest level of --topdown
    #[arg(long, value_name = "N", requires = "topdown", value_parser = clap::value_parser!(u8).range(..=2))]
    td_level: Option<u8>,
}

impl MetricArgs {
    /// `is_of_cores` says that a row has every hardware thread of the cores in it.
    pub fn choose(&self, machine: &Machine, is_of_cores: bool) -> Result<Vec<Metric>> {
        let mut names: Vec<&str> = self.metrics.iter().flat_map(|list| list_items(list)).collect();
        if self.topdown {
            let level = match self.td_level {
                None | Some(0) => 1 + u8::from(machine.core_has("topdown-mem-bound")),
                Some(level) => level,
            };
            names.push(LEVELS[usize::from(level) - 1][0]);
        }
        if names.is_empty() {
            return Ok(Vec::new());
        }
        metric::choose(machine, Threads::here(is_of_cores), &names)
    }
}
