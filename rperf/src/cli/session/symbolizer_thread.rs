//! Symbolizes the periods and checkpoints of a running capture on a thread of its own, so that the
//! rings keep being read.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};

use crate::base::error::Result;
use crate::base::event_loop::block_on;
use crate::base::threads;
use crate::binary::stacks::Captured;
use crate::collect::sampling::Capture;
use crate::model::profile::Profile;
use crate::symbol::{Detail, Symbolizer};

/// The consumer of periods and checkpoints.
pub trait Sink: Send + 'static {
    /// Takes a period, and says whether it wants another.
    fn take_period(&mut self, _period: Profile) -> Result<bool> {
        Ok(true)
    }

    /// `None` if it wants no checkpoints.
    fn between_checkpoints(&self) -> Option<Duration> {
        None
    }

    /// Whether the period should end, after its last checkpoint.
    fn is_full(&self) -> bool {
        false
    }

    /// Takes a checkpoint: the whole period so far, or an addition. Says whether the next may be an
    /// addition.
    fn take_checkpoint(&mut self, _checkpoint: &Profile, _is_whole: bool) -> bool {
        true
    }
}

impl<F: FnMut(Profile) -> Result<bool> + Send + 'static> Sink for F {
    fn take_period(&mut self, period: Profile) -> Result<bool> {
        self(period)
    }
}

enum Piece {
    Period,
    Checkpoint { is_whole: bool },
}

pub struct SymbolizerThread {
    sender: mpsc::Sender<(Piece, Vec<Captured>)>,
    wants_whole: Arc<AtomicBool>,
    full: Arc<Notify>,
    thread: JoinHandle<Result<Symbolizer>>,
}

impl SymbolizerThread {
    pub fn start(mut symbolizer: Symbolizer, detail: Detail, mut sink: impl Sink) -> Result<Self> {
        let (sender, mut pieces) = mpsc::channel::<(Piece, Vec<Captured>)>(1);
        let wants_whole = Arc::new(AtomicBool::new(true));
        let needs_whole = Arc::clone(&wants_whole);
        let full = Arc::new(Notify::new());
        let filled = Arc::clone(&full);
        let thread = threads::spawn("rperf-periods", move || {
            while let Some((piece, captured)) = pieces.blocking_recv() {
                if let Piece::Checkpoint { is_whole } = piece {
                    let profile = symbolizer.name_checkpoint(captured, is_whole);
                    profile.tidy();
                    needs_whole.fetch_or(!sink.take_checkpoint(profile, is_whole), Relaxed);
                    if sink.is_full() {
                        filled.notify_one();
                    }
                    (profile.stacks, profile.unfolded, profile.slices) = Default::default();
                    continue;
                }
                let mut profile = block_on(async {
                    let profile = symbolizer.name(captured, detail, pending::<()>()).await;
                    symbolizer.sweep().await;
                    Ok(profile)
                })?;
                profile.tidy();
                if !sink.take_period(profile)? {
                    break;
                }
            }
            Ok(symbolizer)
        })?;
        Ok(Self { sender, wants_whole, full, thread })
    }

    /// Ends a period and sends it, unless the sink is behind.
    pub fn offer_period(&self, captures: &mut [Capture]) -> Result<()> {
        let Ok(room) = self.sender.try_reserve() else { return Ok(()) };
        let periods = captures.iter_mut().map(Capture::take_period).collect::<Result<_>>()?;
        room.send((Piece::Period, periods));
        self.wants_whole.store(true, Relaxed);
        Ok(())
    }

    /// Takes a checkpoint and sends it, unless the sink is behind.
    pub fn offer_checkpoint(&self, captures: &mut [Capture]) -> Result<()> {
        let Ok(room) = self.sender.try_reserve() else { return Ok(()) };
        let is_whole = self.wants_whole.swap(false, Relaxed)
            || captures.iter().any(Capture::needs_whole_checkpoints);
        let copies = captures.iter_mut().map(|capture| capture.take_checkpoint(is_whole));
        room.send((Piece::Checkpoint { is_whole }, copies.collect::<Result<_>>()?));
        Ok(())
    }

    /// Ready once the sink wants the period to end.
    pub async fn filled(&self) {
        self.full.notified().await;
    }

    /// Ready once the sink wants no more.
    pub async fn closed(&self) {
        self.sender.closed().await;
    }

    pub async fn give_last_period(&self, captured: Vec<Captured>) {
        // The send fails only if the sink wants no more.
        let _ = self.sender.send((Piece::Period, captured)).await;
    }

    /// Waits until the sink has had everything.
    pub fn finish(self) -> Result<Symbolizer> {
        drop(self.sender);
        self.thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}
