//! Shows on a terminal how work that takes over a second is getting on.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::text::count;
use super::{diagnostics, threads};

const PATIENCE: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);

/// How many addresses have been looked up, and of how many.
static ADDRESSES: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// Keeps a progress line up to date until it is dropped. It has a thread, so make none before a fork.
pub struct Busy(Option<(Sender<()>, JoinHandle<()>)>);

impl Busy {
    pub fn with(work: String) -> Self {
        if !diagnostics::shows_progress() {
            return Self(None);
        }
        let ((sender, ended), started) = (mpsc::channel::<()>(), Instant::now());
        let thread = threads::spawn("rperf-progress", move || {
            let mut pause = PATIENCE;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let [done, all] = ADDRESSES.each_ref().map(|it| it.load(Relaxed) as u64);
                let part =
                    (done < all).then(|| format!(", {} of {} addresses", count(done), count(all)));
                let seconds = started.elapsed().as_secs_f64();
                diagnostics::progress(&format!(
                    "{work}: {seconds:.1} s{}",
                    part.unwrap_or_default()
                ));
                pause = REDRAW;
            }
            if pause == REDRAW {
                diagnostics::clear_progress();
            }
        });
        Self(thread.ok().map(|thread| (sender, thread)))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            // A panic has been printed already.
            let _ = thread.join();
        }
    }
}

pub fn note_addresses(done: usize, all: usize) {
    ADDRESSES.iter().zip([done, all]).for_each(|(counter, value)| counter.store(value, Relaxed));
}
