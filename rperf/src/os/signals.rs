//! The signals that end a measurement early and keep its result.

use std::future::poll_fn;
use std::task::Poll;

use nix::libc::{SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::base::error::{Context, Result};
use crate::os;

pub struct Interrupts(Vec<Signal>);

impl Interrupts {
    /// Catches the signals from now on. Earlier ones are not seen.
    pub fn catch() -> Result<Self> {
        let numbers = [SIGINT, SIGTERM].into_iter().chain((!os::ignores(SIGHUP)).then_some(SIGHUP));
        let signals = numbers.map(|number| signal(SignalKind::from_raw(number)));
        Ok(Self(signals.collect::<std::io::Result<_>>().cannot("catch signals")?))
    }

    /// Also catches the other fatal signals, so that the terminal can be restored.
    pub fn with_all_others(mut self) -> Result<Self> {
        for number in [SIGQUIT, SIGABRT, SIGALRM, SIGUSR1, SIGUSR2] {
            self.0.push(signal(SignalKind::from_raw(number)).cannot("catch signals")?);
        }
        Ok(self)
    }

    /// Whether a signal has arrived that `next` has not yet reported.
    pub async fn has_come(&mut self) -> bool {
        // tokio learns of a signal only when its driver runs.
        tokio::task::yield_now().await;
        tokio::select! {
            biased;
            () = self.next() => true,
            () = std::future::ready(()) => false,
        }
    }

    pub async fn next(&mut self) {
        poll_fn(|context| {
            let any = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if any { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
