//! The figures that only grow during a capture. A period's are the difference of two readings.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::base::error::{Context, Result};
use crate::base::units::{Cpu, Timestamp};
use crate::measure::target::usage::CpuTimes;
use crate::model::profile::{Cost, Header, Losses};

/// Fewer measures of the pace tell too little.
const FEWEST_PACES: u64 = 8;

/// What the kernel side has counted on all CPUs.
#[derive(Clone, Copy, Default)]
pub struct Meter {
    pub lost: Losses,
    pub paces: u64,
    pub pace_sum: u64,
    /// The time in the sampling program.
    pub spent: Duration,
}

#[derive(Clone, Default)]
pub struct Account {
    pub time: Timestamp,
    pub meter: Meter,
    cpus: CpuTimes,
    own_time: Duration,
    /// The part of that on the thread that drains.
    pub draining: Duration,
}

impl Account {
    /// Its meter is left to be filled in.
    pub fn read(cpus: &[Cpu]) -> Result<Self> {
        let read = |clock: ClockId| clock_gettime(clock).map(Duration::from).cannot("read a clock");
        Ok(Self {
            own_time: read(ClockId::CLOCK_PROCESS_CPUTIME_ID)?,
            draining: read(ClockId::CLOCK_THREAD_CPUTIME_ID)?,
            cpus: CpuTimes::of(cpus)?,
            time: Timestamp::now(),
            meter: Meter::default(),
        })
    }

    pub fn lost_since(&self, earlier: &Self) -> Losses {
        self.meter.lost.minus(earlier.meter.lost)
    }

    /// Only what it has figures for is set.
    pub fn header_since(&self, earlier: &Self) -> Header {
        let (duration, now, then) = (self.time.since(earlier.time), self.meter, earlier.meter);
        let cpus = |time: Duration| time.div_duration_f64(duration.max(Duration::from_nanos(1)));
        let paces = now.paces - then.paces;
        Header {
            started: Some(earlier.time.wall_clock()),
            duration,
            usage: Some(self.cpus.usage_since(&earlier.cpus, duration)),
            pace: (paces >= FEWEST_PACES).then(|| (now.pace_sum - then.pace_sum) / paces),
            cost: Some(Cost {
                process: cpus(self.own_time.saturating_sub(earlier.own_time)),
                program: cpus(now.spent.saturating_sub(then.spent)),
            }),
            ..Header::default()
        }
    }
}
