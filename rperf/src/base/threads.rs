//! rperf's own threads.

use std::thread::{self, JoinHandle};

use rustix::process::{getpriority_process, setpriority_process};

use super::error::{Context, Result};

/// In steps of niceness.
const HURRY: i32 = 10;

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    thread::Builder::new().name(name.to_owned()).spawn(work).cannot("start a thread")
}

/// Puts this thread, and those that it starts meanwhile, ahead of a busy machine's other work until it
/// is dropped. Without the privilege, they only take longer.
pub struct Hurry(Option<i32>);

impl Hurry {
    pub fn start() -> Self {
        let before = getpriority_process(None).ok();
        Self(before.filter(|&before| setpriority_process(None, before - HURRY).is_ok()))
    }
}

impl Drop for Hurry {
    fn drop(&mut self) {
        let _ = self.0.map(|before| setpriority_process(None, before));
    }
}
