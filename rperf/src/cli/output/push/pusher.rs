//! Sends a folder's periods on a thread of its own, so that no store can hold sampling up.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use log::{info, warn};

use super::credentials::Credentials;
use super::spool::{Spool, Waiting};
use super::store::{Answer, Store};
use crate::base::diagnostics::warn_once;
use crate::base::error::{Error, Result};
use crate::base::threads;
use crate::cli::output::health::HealthFile;
use crate::collect::import;
use crate::model::profile::Profile;

/// The wait before a request is made again doubles from the first to the longest.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_mins(1);

/// No store's wish to wait is followed further. Pyroscope takes nothing that is an hour old.
const LONGEST_ASKED: Duration = Duration::from_mins(15);

/// How long the end of a run waits for the store, and how long one recording does without progress.
const LAST_CHANCE: Duration = Duration::from_secs(10);
const ONE_RECORDING: Duration = Duration::from_secs(30);

/// The waits between tries.
#[derive(Default)]
struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Its length is partly random, so that a fleet does not come back all at once.
    fn next(&mut self, asked: Option<Duration>) -> Duration {
        let own = FIRST_WAIT.saturating_mul(2_u32.saturating_pow(self.failures)).min(LONGEST_WAIT);
        self.failures += 1;
        let own = own.mul_f64(0.5 + fastrand::f64() / 2.0);
        asked.map_or(own, |asked| asked.clamp(FIRST_WAIT, LONGEST_ASKED))
    }
}

pub struct Pusher {
    /// It gets each period's start and whether it has a file, and hangs up at the end.
    periods: Sender<(SystemTime, bool)>,
    /// It hangs up once nothing is left to send.
    ended: Mutex<Receiver<()>>,
}

impl Pusher {
    pub fn start(store: Store, spool: Spool, health: HealthFile) -> Result<Self> {
        let ((periods, news), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        let mut sender =
            Sending { store, spool, health, backoff: Backoff::default(), is_refused: None };
        threads::spawn("rperf-push", move || {
            sender.run(&news);
            drop(alive);
        })?;
        Ok(Self { periods, ended: ended.into() })
    }

    /// Tells that a period has ended.
    pub fn wake(&self, started: SystemTime, is_written: bool) {
        // The send fails only if the thread has panicked.
        let _ = self.periods.send((started, is_written));
    }

    pub fn finish(self) {
        drop(self.periods);
        let ended = self.ended.into_inner().map(|it| it.recv_timeout(LAST_CHANCE));
        if matches!(ended, Ok(Err(RecvTimeoutError::Timeout))) {
            warn!("the store has not taken every period; the next run with --push sends the rest");
        }
    }
}

struct Sending {
    store: Store,
    spool: Spool,
    health: HealthFile,
    backoff: Backoff,
    /// The period under way, if the store has refused a part of it.
    is_refused: Option<SystemTime>,
}

impl Sending {
    fn run(&mut self, news: &Receiver<(SystemTime, bool)>) {
        // When the store may be tried again, and whether it has asked for that itself.
        let (mut resume, mut is_asked, mut is_last) = (Instant::now(), false, false);
        loop {
            let waiting = self.survey();
            let wait = resume.saturating_duration_since(Instant::now());
            if !waiting.is_empty() && wait.is_zero() {
                // Several at a time, so that a long queue is not listed for each.
                if let Err((reason, asked)) =
                    waiting.iter().take(16).try_for_each(|it| self.send(it))
                {
                    if self.backoff.failures == 0 {
                        warn!("cannot push for now: {reason}; the periods wait in their folder");
                    }
                    (resume, is_asked) =
                        (Instant::now() + self.backoff.next(asked), asked.is_some());
                }
                for period in news.try_iter() {
                    self.spool.note_ended(period);
                }
                continue;
            }
            if is_last && waiting.is_empty() {
                return;
            } else if is_last {
                sleep(wait);
                continue;
            }
            match news.recv_timeout(if waiting.is_empty() { Duration::MAX } else { wait }) {
                Ok(period) => self.spool.note_ended(period),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    (is_last, self.backoff.failures) = (true, self.backoff.failures.min(1));
                    resume = if is_asked { resume } else { Instant::now() };
                }
            }
        }
    }

    fn survey(&mut self) -> Vec<Waiting> {
        let (waiting, dropped) = self.spool.waiting();
        if dropped > 0 {
            warn_once("periods have been removed before the store had them, and are lost".into());
        }
        self.health.update(|health| {
            health.waiting = (waiting.len() as u64, waiting.iter().map(|it| it.bytes).sum());
            health.dropped += dropped;
        });
        waiting
    }

    /// Fails with the reason to try again later, and how much later if the store has said.
    fn send(&mut self, period: &Waiting) -> std::result::Result<(), (String, Option<Duration>)> {
        let credentials = Credentials::read().map_err(|error| (error.message, None))?;
        let profile = match import::recording(&period.path) {
            Ok(profile) => profile,
            // The next survey counts it as dropped.
            Err(_) if !period.path.is_symlink() && !period.path.exists() => return Ok(()),
            Err(cause) => {
                self.spool.note_done(period.started);
                self.refuse(&format!("a period cannot be read, and is not pushed: {cause}"));
                return Ok(());
            }
        };
        let started = profile.header.started.unwrap_or(period.started);
        for request in self.store.protocol.requests(&profile, started, &self.store.labels) {
            if self.spool.has_sent(period.started, &request.id) {
                continue;
            }
            match self.store.send(&request.body, &credentials) {
                Answer::Taken => {}
                Answer::Refused(reason) => {
                    log_once(&format!("the store has refused a profile: {reason}"));
                    self.is_refused = Some(period.started);
                }
                Answer::Barred(reason) => {
                    self.spool.pass_over(period.started);
                    self.refuse(&format!(
                        "cannot push: {reason}; a later run can send these periods"
                    ));
                    return Ok(());
                }
                Answer::Later(reason, asked) => return Err((reason, asked)),
            }
            self.spool.note_sent(period.started, &request.id);
            if std::mem::take(&mut self.backoff.failures) > 0 {
                info!("The store answers again");
            }
        }
        self.spool.note_done(period.started);
        let is_refused = self.is_refused.take() == Some(period.started);
        self.health.update(|health| {
            *(if is_refused { &mut health.refused } else { &mut health.pushed }) += 1;
            health.last_push = if is_refused { health.last_push } else { Some(SystemTime::now()) };
        });
        Ok(())
    }

    fn refuse(&self, message: &str) {
        log_once(message);
        self.health.update(|health| health.refused += 1);
    }
}

/// Logs the first of the messages that differ only in their numbers and labels, and only so many kinds.
fn log_once(message: &str) {
    const MOST_KINDS: usize = 64;
    thread_local!(static SEEN: std::cell::RefCell<Vec<String>> = const { std::cell::RefCell::new(Vec::new()) });
    let words = message.split(['{', '"', '\'']).next().unwrap_or_default();
    let kind: String = words.chars().filter(|it| !it.is_ascii_digit()).collect();
    SEEN.with_borrow_mut(|seen| {
        if seen.len() < MOST_KINDS && !seen.contains(&kind) {
            warn!("{message}");
            seen.push(kind);
        }
    });
}

/// Sends one profile, and gives the number of its requests.
pub fn push_once(store: &Store, profile: &Profile, started: SystemTime) -> Result<usize> {
    let (credentials, mut taken, mut refusals) = (Credentials::read()?, 0, Vec::new());
    for request in store.protocol.requests(profile, started, &store.labels) {
        let (mut backoff, deadline) = (Backoff::default(), Instant::now() + ONE_RECORDING);
        let failure = loop {
            match store.send(&request.body, &credentials) {
                Answer::Taken => taken += 1,
                Answer::Refused(reason) => refusals.push(reason),
                Answer::Barred(reason) => break Some(reason),
                Answer::Later(reason, asked) => {
                    let wait = backoff.next(asked);
                    if Instant::now() + wait > deadline {
                        break Some(reason);
                    }
                    log_once(&format!("cannot push for now: {reason}"));
                    sleep(wait);
                    continue;
                }
            }
            break None;
        };
        if let Some(reason) = failure {
            return Err(Error::new(format!("cannot push: {reason}")).hint(format!(
                "the store has taken {taken} of its profiles; check its URL, and RPERF_PUSH_TOKEN or RPERF_PUSH_TENANT"
            )));
        }
    }
    match refusals.first() {
        None => Ok(taken),
        Some(reason) => Err(Error::new(format!(
            "the store has refused {} of {} profiles: {reason}",
            refusals.len(),
            refusals.len() + taken
        ))
        .hint("Pyroscope takes only what is less than an hour old")),
    }
}
