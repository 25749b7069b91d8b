//! The CPUs' time by the kernel's own accounts, and above all what a hypervisor takes of it.
//! `cpu-clock` runs on through stolen time and a task's CPU time does not, so the two may differ
//! by that much and both be right.

use std::sync::Mutex;

/// Columns of `/proc/stat`.
const IDLE: usize = 4;
const STEAL: usize = 8;

static AT_START_OF_TEST: Mutex<Steal> = Mutex::new(Steal(0.0));

pub struct Steal(f64);

impl Steal {
    pub fn start() -> Self {
        Self(since_boot(STEAL))
    }

    pub fn seconds(&self) -> f64 {
        since_boot(STEAL) - self.0
    }

    pub fn start_test() {
        *AT_START_OF_TEST.lock().unwrap() = Self::start();
    }

    /// The seconds that were stolen since the current test got its turn.
    pub fn in_this_test() -> f64 {
        AT_START_OF_TEST.lock().unwrap().seconds()
    }
}

/// The sum over all CPUs, since the boot.
pub fn idle_seconds() -> f64 {
    since_boot(IDLE)
}

fn since_boot(column: usize) -> f64 {
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    stat.split_whitespace().nth(column).unwrap().parse::<f64>().unwrap() / 100.0
}
