//! How busy the CPUs were, by the kernel's own accounting. Samples cannot tell: an idle CPU may
//! deliver none.

use std::collections::HashMap;
use std::time::Duration;

use crate::base::error::{Context, Result};
use crate::base::units::Cpu;
use crate::model::profile::Usage;

/// One CPU's times since boot, in clock ticks. Idle and stolen time are measured; the others are
/// estimated.
#[derive(Clone, Copy)]
struct Times {
    user: u64,
    system: u64,
    idle: u64,
    stolen: u64,
}

#[derive(Clone, Default)]
pub struct CpuTimes(HashMap<Cpu, Times>);

impl CpuTimes {
    pub fn of(cpus: &[Cpu]) -> Result<Self> {
        let text = std::fs::read_to_string("/proc/stat").cannot("read /proc/stat")?;
        Ok(Self::parse(&text, cpus))
    }

    pub fn user_and_system(&self) -> [Duration; 2] {
        let sum = |of: fn(&Times) -> u64| from_ticks(self.0.values().map(of).sum());
        [sum(|times| times.user), sum(|times| times.system)]
    }

    /// A CPU that went offline counts as idle.
    pub fn usage_since(&self, earlier: &Self, elapsed: Duration) -> Usage {
        let ticks = elapsed.as_secs_f64() * procfs::ticks_per_second() as f64;
        let share = |now: u64, before: u64| (now.saturating_sub(before) as f64 / ticks).min(1.0);
        let mut usage = Usage { cpus: earlier.0.len() as u32, ..Usage::default() };
        for (before, now) in
            earlier.0.iter().filter_map(|(cpu, before)| Some((before, self.0.get(cpu)?)))
        {
            let stolen = share(now.stolen, before.stolen);
            usage.stolen += stolen;
            usage.busy += (1.0 - share(now.idle, before.idle) - stolen).max(0.0);
        }
        usage
    }

    // The procfs crate drops the CPUs' numbers, which have gaps when one is offline.
    fn parse(text: &str, cpus: &[Cpu]) -> Self {
        let times = |line: &str| {
            let fields: Vec<u64> = line
                .strip_prefix("cpu")?
                .split(' ')
                .map_while(|field| field.parse().ok())
                .collect();
            let &[cpu, user, nice, system, idle, waiting_for_io, irq, softirq, stolen, ..] =
                &fields[..]
            else {
                return None;
            };
            let cpu = Cpu(cpu as u32);
            cpus.binary_search(&cpu).is_ok().then_some((
                cpu,
                Times {
                    user: user + nice,
                    system: system + irq + softirq,
                    idle: idle + waiting_for_io,
                    stolen,
                },
            ))
        };
        Self(text.lines().filter_map(times).collect())
    }
}

pub fn from_ticks(ticks: u64) -> Duration {
    Duration::from_secs(ticks) / procfs::ticks_per_second() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_cpus_count_and_waiting_for_io_is_idle() {
        let before = "cpu  9 9 9 9 9 9 9 9\ncpu0 0 0 0 100 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\ncpu3 0 0 0 0 0 0 0 0\n";
        let after = "cpu  9 9 9 9 9 9 9 9\ncpu0 0 0 0 125 25 0 0 0\ncpu1 0 0 0 0 0 0 0 0\ncpu3 75 0 0 0 0 0 0 25\n";
        let [before, after] = [before, after].map(|text| CpuTimes::parse(text, &[Cpu(0), Cpu(3)]));
        let usage = after.usage_since(&before, Duration::from_secs(1));
        assert_eq!(usage, Usage { cpus: 2, busy: 1.25, stolen: 0.25 });
    }
}
