//! How long to wait before a request is made again, and how often to tell of it.

use std::cell::RefCell;
use std::time::Duration;

use log::warn;

/// The wait doubles from the first to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_mins(1);

/// No store's wish to wait is followed further. Pyroscope takes nothing that is an hour old.
const LONGEST_ASKED: Duration = Duration::from_mins(5);

/// A store cannot fill the log with more kinds of message.
const MOST_KINDS: usize = 32;

#[derive(Default)]
pub struct Backoff {
    pub failures: u32,
}

impl Backoff {
    /// Its length is partly random, so that a fleet does not come back all at once.
    pub fn next(&mut self, asked: Option<Duration>) -> Duration {
        let own = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(self.failures)).min(LONGEST_WAIT);
        self.failures += 1;
        let own = own.mul_f64(0.5 + fastrand::f64() / 2.0);
        asked.map_or(own, |asked| asked.clamp(FIRST_WAIT, LONGEST_ASKED))
    }
}

/// Logs the first of the messages that differ only in their numbers, ids and labels.
pub fn log_once(message: &str) {
    thread_local!(static SEEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });
    let words = message.split(['{', '"', '\'']).next().unwrap_or_default().split_whitespace();
    let kind: String =
        words.filter(|word| !word.contains(|it: char| it.is_ascii_digit())).collect();
    SEEN.with_borrow_mut(|seen| {
        if seen.len() < MOST_KINDS && !seen.contains(&kind) {
            warn!("{message}");
            seen.push(kind);
        }
    });
}
