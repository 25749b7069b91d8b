//! The file that `sched latency` and `sched timehist` read.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::base::error::Result;
use crate::cli::flags::default_input;
use crate::measure::target::cpus;

// As in perf, it may come before the subcommand or after it.
#[derive(clap::Args)]
pub struct InputArg {
    /// Read FILE; `-` is standard input [default: a pipe on standard input, or else the newer of rperf.data and perf.data]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
}

impl InputArg {
    pub fn or(&self, other: &Self) -> Result<PathBuf> {
        self.input.clone().or_else(|| other.input.clone()).map_or_else(default_input::one, Ok)
    }
}

/// The value of `-C`. It is empty for all CPUs.
pub fn chosen_cpus(list: Option<&str>) -> Result<Vec<RangeInclusive<u32>>> {
    list.map_or(Ok(Vec::new()), cpus::typed)
}
