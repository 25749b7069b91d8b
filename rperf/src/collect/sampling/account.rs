//! A capture's running totals. A period's figures are the difference of two readings.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::base::error::{Context, Result};
use crate::base::units::{Cpu, Timestamp};
use crate::measure::target::usage::CpuTimes;
use crate::model::profile::{Cost, Header, Losses};

/// The fewest speed calibrations that give a usable mean.
const FEWEST_CALIBRATIONS: u64 = 8;

/// An engine's running totals, over all CPUs.
#[derive(Clone, Copy, Default)]
pub struct EngineTotals {
    pub lost: Losses,
    pub calibrations: u64,
    pub speed_sum: u64,
    /// The time in the sampling program.
    pub spent: Duration,
    /// The calls of `--during` that have ended, and those of them that were slow.
    pub spans: [u64; 2],
    /// And those that are slow and have not ended.
    pub open_spans: u64,
}

#[derive(Clone, Default)]
pub struct Account {
    pub time: Timestamp,
    pub totals: EngineTotals,
    cpus: CpuTimes,
    own_time: Duration,
    /// The CPU time of the thread that drains the rings.
    pub draining: Duration,
}

impl Account {
    /// Reads the clocks. The caller fills in the engine's totals.
    pub fn read(cpus: &[Cpu]) -> Result<Self> {
        let read = |clock: ClockId| clock_gettime(clock).map(Duration::from).cannot("read a clock");
        Ok(Self {
            own_time: read(ClockId::CLOCK_PROCESS_CPUTIME_ID)?,
            draining: read(ClockId::CLOCK_THREAD_CPUTIME_ID)?,
            cpus: CpuTimes::of(cpus)?,
            time: Timestamp::now(),
            totals: EngineTotals::default(),
        })
    }

    pub fn lost_since(&self, earlier: &Self) -> Losses {
        self.totals.lost.minus(earlier.totals.lost)
    }

    /// The header of the period since `earlier`, with only the measured fields set.
    pub fn header_since(&self, earlier: &Self) -> Header {
        let (duration, now, then) = (self.time.since(earlier.time), self.totals, earlier.totals);
        let cpus = |time: Duration| time.div_duration_f64(duration.max(Duration::from_nanos(1)));
        let calibrations = now.calibrations - then.calibrations;
        Header {
            started: Some(earlier.time.wall_clock()),
            duration,
            usage: Some(self.cpus.usage_since(&earlier.cpus, duration)),
            cpu_speed: (calibrations >= FEWEST_CALIBRATIONS)
                .then(|| (now.speed_sum - then.speed_sum) / calibrations),
            cost: Some(Cost {
                process: cpus(self.own_time.saturating_sub(earlier.own_time)),
                program: cpus(now.spent.saturating_sub(then.spent)),
            }),
            ..Header::default()
        }
    }
}
