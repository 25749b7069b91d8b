//! Sends one profile, and waits for the outcome.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use super::credentials::Credentials;
use super::retry::{Backoff, log_once};
use super::store::{Store, StoreAnswer};
use crate::base::error::{Error, Result};
use crate::model::format::push::Protocol;
use crate::model::profile::Profile;

/// How long one request is tried for.
const PATIENCE: Duration = Duration::from_secs(30);

const OLDEST: Duration = Duration::from_hours(1);

/// Gives the number of its requests.
pub fn push_once(store: &Store, profile: &Profile, started: SystemTime) -> Result<usize> {
    let (credentials, mut taken, mut refusals) = (Credentials::read()?, 0, Vec::new());
    for request in store.protocol.requests(profile, started, &store.labels) {
        let failed = |reason: &str, hint: &str| {
            let so_far =
                if taken > 0 { format!(", after {taken} profiles") } else { String::new() };
            Err(Error::new(format!("cannot push{so_far}: {reason}")).hint(hint))
        };
        match send(store, &request.body, &credentials) {
            StoreAnswer::Taken => taken += 1,
            StoreAnswer::Refused(reason) => refusals.push(reason),
            StoreAnswer::Barred(reason, hint) => return failed(&reason, hint),
            StoreAnswer::Later(reason, _) => {
                return failed(&reason, "see that the store is up at that URL, and push again");
            }
        }
    }
    let Some(reason) = refusals.first() else { return Ok(taken) };
    let is_old =
        store.protocol == Protocol::Pyroscope && started.elapsed().is_ok_and(|age| age > OLDEST);
    let all = refusals.len() + taken;
    Err(Error::new(format!("the store has refused {} of {all} profiles: {reason}", refusals.len()))
        .hint(if is_old {
            "Pyroscope takes only what is less than an hour old"
        } else {
            "see the store's log and its limits"
        }))
}

fn send(store: &Store, body: &[u8], credentials: &Credentials) -> StoreAnswer {
    let (mut backoff, deadline) = (Backoff::default(), Instant::now() + PATIENCE);
    loop {
        let answer = store.send(body, credentials);
        let StoreAnswer::Later(reason, asked) = &answer else { return answer };
        let wait = backoff.next(*asked);
        if Instant::now() + wait > deadline {
            return answer;
        }
        log_once(&format!("cannot push for now: {reason}"));
        sleep(wait);
    }
}
