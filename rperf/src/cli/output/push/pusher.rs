//! Sends a folder's periods on a thread of its own, so that no store can hold sampling up.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use log::{info, warn};

use super::credentials::Credentials;
use super::retry::{Backoff, log_once};
use super::spool::{Spool, Waiting};
use super::store::{Store, StoreAnswer};
use crate::base::error::Result;
use crate::base::text::seconds;
use crate::base::threads;
use crate::cli::output::health::HealthFile;
use crate::collect::import;

/// How long the end of a run waits for the store.
const LAST_CHANCE: Duration = Duration::from_secs(10);

/// So many periods are sent before the folder is listed again.
const BATCH: usize = 16;

/// It is never held during a request.
#[derive(Clone)]
struct SharedSpool(Arc<Mutex<Spool>>);

impl SharedSpool {
    fn lock(&self) -> MutexGuard<'_, Spool> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Pusher {
    spool: SharedSpool,
    /// It rings for each period, and hangs up at the end.
    bell: Sender<()>,
    /// It hangs up once nothing is left to send.
    ended: Mutex<Receiver<()>>,
}

impl Pusher {
    pub fn start(store: Store, spool: Spool, health: HealthFile) -> Result<Self> {
        let ((bell, rings), (alive, ended)) = (mpsc::channel(), mpsc::channel());
        let (spool, backoff) = (SharedSpool(Arc::new(spool.into())), Backoff::default());
        let mut sending = Sending { store, spool: spool.clone(), health, backoff, refused: None };
        threads::spawn("rperf-push", move || {
            sending.run(&rings);
            drop(alive);
        })?;
        Ok(Self { spool, bell, ended: ended.into() })
    }

    /// Tells that a period has ended.
    pub fn wake(&self, started: SystemTime, is_written: bool) {
        let mut spool = self.spool.lock();
        spool.note_ended(started, is_written);
        // Here too, since the other thread may be waiting for an answer.
        spool.survey();
        // The send fails only if the thread has panicked.
        let _ = self.bell.send(());
    }

    pub fn finish(self) {
        drop(self.bell);
        let _ = self.ended.into_inner().map(|it| it.recv_timeout(LAST_CHANCE));
        let mut spool = self.spool.lock();
        spool.under_way = None;
        if !spool.survey().is_empty() {
            warn!("the store has not taken every period; the next run with --push sends the rest");
        }
    }
}

struct Sending {
    store: Store,
    spool: SharedSpool,
    health: HealthFile,
    backoff: Backoff,
    /// The last period of which the store has refused a part.
    refused: Option<SystemTime>,
}

/// Why to try again later, and how much later if the store has said.
type Delay = (String, Option<Duration>);

impl Sending {
    fn run(&mut self, rings: &Receiver<()>) {
        // When the store may be tried again, and whether it has asked for that itself.
        let (mut resume, mut is_asked, mut is_last) = (Instant::now(), false, false);
        loop {
            let mut waiting = self.spool.lock().survey();
            waiting.retain(|period| !period.is_held);
            let wait = resume.saturating_duration_since(Instant::now());
            if waiting.is_empty() && is_last {
                return;
            } else if !waiting.is_empty() && wait.is_zero() {
                let sent = waiting.iter().take(BATCH).try_for_each(|period| self.send(period));
                self.spool.lock().under_way = None;
                if let Err((reason, asked)) = sent {
                    let wait = self.backoff.next(asked);
                    if self.backoff.failures == 1 {
                        warn!("cannot push for now: {reason}; trying again in {}", seconds(wait));
                    }
                    (resume, is_asked) = (Instant::now() + wait, asked.is_some());
                }
            } else if is_last {
                sleep(wait);
            } else if rings.recv_timeout(if waiting.is_empty() { Duration::MAX } else { wait })
                == Err(RecvTimeoutError::Disconnected)
            {
                (is_last, self.backoff.failures) = (true, self.backoff.failures.min(1));
                resume = if is_asked { resume } else { Instant::now() };
            }
        }
    }

    fn send(&mut self, period: &Waiting) -> std::result::Result<(), Delay> {
        let credentials = Credentials::read().map_err(|error| (error.message, None))?;
        self.spool.lock().under_way = Some(period.started);
        let profile = match import::recording(&period.path) {
            Ok(profile) => profile,
            // The next survey counts it as dropped.
            Err(_) if !period.path.is_symlink() && !period.path.exists() => return Ok(()),
            Err(cause) => {
                let name = period.path.file_name().unwrap_or_default().display();
                log_once(&format!("{name} cannot be read, and is not pushed: {cause}"));
                self.refused = Some(period.started);
                self.end(period);
                return Ok(());
            }
        };
        let started = profile.header.started.unwrap_or(period.started);
        for request in self.store.protocol.requests(&profile, started, &self.store.labels) {
            if self.spool.lock().has_sent(period.started, &request.id) {
                continue;
            }
            match self.store.send(&request.body, &credentials) {
                StoreAnswer::Taken => {
                    self.spool.lock().hold(None);
                    self.health.note(|health| health.last_push = Some(SystemTime::now()));
                }
                StoreAnswer::Refused(reason) => {
                    log_once(&format!("the store has refused a profile: {reason}"));
                    self.refused = Some(period.started);
                }
                StoreAnswer::Barred(reason, hint) => {
                    log_once(&format!("cannot push: {reason}; {hint}"));
                    self.spool.lock().hold(Some(period.started));
                    return Ok(());
                }
                StoreAnswer::Later(reason, asked) => return Err((reason, asked)),
            }
            self.spool.lock().note_sent(period.started, &request.id);
            if std::mem::take(&mut self.backoff.failures) > 0 {
                info!("The store answers again");
            }
        }
        self.end(period);
        Ok(())
    }

    fn end(&self, period: &Waiting) {
        self.spool.lock().note_done(period.started);
        let is_refused = self.refused == Some(period.started);
        self.health.note(|it| *(if is_refused { &mut it.refused } else { &mut it.pushed }) += 1);
    }
}
