//! How busy the CPUs were, by the kernel's own accounting. Samples cannot tell: an idle CPU may
//! deliver none.

use std::collections::HashMap;
use std::time::Duration;

use crate::error::{Context, Result};
use crate::units::Cpu;

/// Each CPU's idle time since boot, in clock ticks.
#[derive(Default)]
pub struct IdleTime(HashMap<Cpu, u64>);

impl IdleTime {
    pub fn of(cpus: &[Cpu]) -> Result<Self> {
        let text = std::fs::read_to_string("/proc/stat").cannot("read /proc/stat")?;
        Ok(Self::parse(&text, cpus))
    }

    /// How many CPUs were busy, on average. One that went offline counts as idle.
    pub fn busy_cpus_since(&self, earlier: &Self, elapsed: Duration) -> f64 {
        let ticks = elapsed.as_secs_f64() * procfs::ticks_per_second() as f64;
        let idle =
            self.0.iter().filter_map(|(cpu, now)| Some(now.saturating_sub(*earlier.0.get(cpu)?)));
        idle.map(|idle| (1.0 - idle as f64 / ticks).max(0.0)).sum()
    }

    // The procfs crate drops the CPUs' numbers, which have gaps when one is offline.
    fn parse(text: &str, cpus: &[Cpu]) -> Self {
        let idle = |line: &str| {
            let mut fields =
                line.strip_prefix("cpu")?.split(' ').map(|field| field.parse::<u64>().ok());
            let cpu = Cpu(fields.next()?? as u32);
            let (idle, waiting_for_io) = (fields.nth(3)??, fields.next()??);
            cpus.binary_search(&cpu).is_ok().then_some((cpu, idle + waiting_for_io))
        };
        Self(text.lines().filter_map(idle).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_cpus_count_and_waiting_for_io_is_idle() {
        let cpus = [Cpu(0), Cpu(3)];
        let before = "cpu  9 9 9 9 9\ncpu0 0 0 0 100 0\ncpu1 0 0 0 0 0\ncpu3 0 0 0 0 0\n";
        let after = "cpu  9 9 9 9 9\ncpu0 0 0 0 125 25\ncpu1 0 0 0 0 0\ncpu3 100 0 0 0 0\n";
        let [before, after] = [before, after].map(|text| IdleTime::parse(text, &cpus));
        assert!((after.busy_cpus_since(&before, Duration::from_secs(1)) - 1.5).abs() < 1e-9);
    }
}
