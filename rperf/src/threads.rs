//! rperf's own threads.

use std::thread::{self, JoinHandle};

use crate::error::{Context, Result};

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    thread::Builder::new().name(name.to_owned()).spawn(work).cannot("start a thread")
}
