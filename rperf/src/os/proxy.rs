//! Reads an untrusted user's memory on a thread of that user's own.
//!
//! A process can make such a read wait for ever, by mapping a file that it serves itself.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

use super::budget;
use crate::base::threads::{self, PriorityBoost};

/// How long one user can keep the caller waiting in a burst. That refills at half the wall time.
const MOST_WAITED: Duration = Duration::from_millis(500);

/// A user may have a range of ids, and each thread that is stuck stays.
const MOST_USERS: usize = 256;

type Job = Box<dyn FnOnce() + Send>;

struct Proxy {
    jobs: Sender<Job>,
    /// Hangs up when the last job has ended.
    running: Receiver<()>,
    left: Duration,
    measured: Instant,
}

thread_local! {
    static PROXIES: RefCell<HashMap<u32, Proxy>> = RefCell::default();
}

/// Runs `work` on the budget of `untrusted_owner`. Gives `None` if it takes too long, or theirs have of late.
pub fn run<T: Send + 'static>(
    untrusted_owner: Option<u32>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let Some(user) = untrusted_owner else { return Some(work()) };
    PROXIES.with_borrow_mut(|all| {
        if !all.contains_key(&user) {
            if all.len() >= MOST_USERS {
                all.retain(|_, proxy| {
                    proxy.is_busy() || proxy.measured.elapsed() < 2 * MOST_WAITED
                });
            }
            all.insert(user, (all.len() < MOST_USERS).then(Proxy::start)??);
        }
        all.get_mut(&user)?.run(move || budget::charge_to(untrusted_owner, work))?
    })
}

impl Proxy {
    fn start() -> Option<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let serve = move || {
            // The caller waits for it.
            let _boost = PriorityBoost::start();
            for job in queue {
                job();
            }
        };
        threads::spawn("rperf-proxy", serve).ok()?;
        Some(Self { jobs, running: mpsc::channel().1, left: MOST_WAITED, measured: Instant::now() })
    }

    fn is_busy(&self) -> bool {
        self.running.try_recv() == Err(TryRecvError::Empty)
    }

    fn run<T: Send + 'static>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let left = (self.left + self.measured.elapsed() / 2).min(MOST_WAITED);
        if self.is_busy() || left < MOST_WAITED / 5 {
            return None;
        }
        let ((answer, answers), (alive, running)) = (mpsc::channel(), mpsc::channel());
        let job = move || {
            let done = work();
            drop(alive);
            let _ = answer.send(done);
        };
        self.jobs.send(Box::new(job)).ok()?;
        let started = Instant::now();
        let done = answers.recv_timeout(left).ok();
        (self.running, self.measured) = (running, Instant::now());
        self.left = left.saturating_sub(started.elapsed());
        done
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_who_is_stuck_holds_no_other_up() {
        let (release, released) = mpsc::channel::<()>();
        assert_eq!(run(Some(1), move || released.recv()), None);
        assert_eq!(run(Some(1), || 1), None);
        assert_eq!(run(Some(2), || 2), Some(2));
        drop(release);
        while run(Some(1), || 1).is_none() {
            std::thread::sleep(MOST_WAITED / 10);
        }
    }
}
