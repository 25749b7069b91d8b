//! Numbers that say what they are.

use std::fmt;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use nix::time::{ClockId, clock_gettime};

/// The id of a process or a thread, in rperf's pid namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cpu(pub u32);

/// Nanoseconds on `CLOCK_MONOTONIC`, which both the programs and the kernel's records use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

/// What a time namespace adds to this process's clock, modulo 2^64. The kernel's records lack it.
static NAMESPACE_OFFSET: LazyLock<u64> = LazyLock::new(|| {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let numbers =
        offsets.split_whitespace().skip(1).take(2).filter_map(|it| it.parse::<i64>().ok());
    numbers.zip([1_000_000_000, 1]).map(|(number, unit)| number * unit).sum::<i64>().cast_unsigned()
});

impl Timestamp {
    pub const ALWAYS: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub fn now() -> Self {
        let now = clock_gettime(ClockId::CLOCK_MONOTONIC).expect("Linux has a monotonic clock");
        Self((Duration::from(now).as_nanos() as u64).wrapping_sub(*NAMESPACE_OFFSET))
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    pub fn wall_clock(self) -> SystemTime {
        SystemTime::now() - Self::now().since(self)
    }
}

impl fmt::Display for Pid {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Reads a number such as `500`, `10k` or `1M`, from 1 up to the most that the kernel takes.
pub fn whole_number(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let scales = [("k", 1000), ("m", 1_000_000), ("g", 1_000_000_000), ("", 1)];
    let (digits, scale) =
        scales.iter().find_map(|&(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))?;
    let number = digits.parse::<i64>().ok()?.checked_mul(scale)?;
    (number > 0).then_some(number.cast_unsigned())
}
