//! The flags of a profile of memory.

use crate::base::error::{Error, Result};
use crate::collect::trace::memory::{HeapPlan, LONGEST_DISTANCE, USUAL_DISTANCE};
use crate::collect::trace::{self, Programs, Trace};

#[derive(clap::Args)]
pub struct MemoryArgs {
    /// Measure who allocates memory and who holds it, instead of CPU time
    #[arg(long, conflicts_with_all = ["waits", "freq", "value", "filter", "idle", "all_user", "all_kernel"])]
    pub memory: bool,

    /// The most that --memory's probes may cost, or `none` [default: 10]
    #[arg(long, value_name = "PERCENT", requires = "memory", value_parser = slowdown)]
    max_slowdown: Option<f64>,
}

impl MemoryArgs {
    /// `programs` is `None` for a target that is not some processes or a command.
    pub fn trace(&self, distance: Option<u64>, programs: Option<&Programs>) -> Result<Trace> {
        let distance = distance.unwrap_or(USUAL_DISTANCE);
        if distance > LONGEST_DISTANCE {
            return Err(Error::usage(
                "with `--memory`, `-c` is the bytes between samples, and at most 1GiB",
            )
            .hint("give a size such as 64k or 4M"));
        }
        let most = self.max_slowdown.unwrap_or(10.0) / 100.0;
        trace::of_memory(
            programs.map(|it| HeapPlan::of(it, distance, most)).unwrap_or_default(),
            distance,
        )
    }
}

fn slowdown(text: &str) -> std::result::Result<f64, &'static str> {
    if text.trim().eq_ignore_ascii_case("none") {
        return Ok(f64::INFINITY);
    }
    let percent = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    percent.filter(|it| *it > 0.0).ok_or("give a percent above zero, such as 25, or `none`")
}
