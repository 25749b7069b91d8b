//! rperf's own threads.

use std::thread::{self, JoinHandle};

use rustix::process::{getpriority_process, setpriority_process};

use super::error::{Context, Result};

/// How far a priority boost lowers the nice value.
const BOOST: i32 = 10;
/// The whole range of nice values. The kernel clamps the result.
const HIGHEST_BOOST: i32 = 40;

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    thread::Builder::new().name(name.to_owned()).spawn(work).cannot("start a thread")
}

/// Raises the priority of this thread, and of the threads that it starts, until dropped. Without
/// the privilege it does nothing.
pub struct PriorityBoost(Option<i32>);

impl PriorityBoost {
    pub fn start() -> Self {
        Self::by(BOOST)
    }

    /// A boost above that of [`Self::start`].
    pub fn highest() -> Self {
        Self::by(HIGHEST_BOOST)
    }

    fn by(steps: i32) -> Self {
        let before = getpriority_process(None).ok();
        Self(before.filter(|&before| setpriority_process(None, before - steps).is_ok()))
    }
}

impl Drop for PriorityBoost {
    fn drop(&mut self) {
        let _ = self.0.map(|before| setpriority_process(None, before));
    }
}
