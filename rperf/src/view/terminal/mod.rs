//! The terminal interface, on a recording or on a live capture. It has a thread of its own, so that
//! no key or slow terminal holds a capture up.

mod actions;
mod app;
mod chrome;
mod device;
mod event_loop;
pub mod keys;
mod menu;
mod screen;
pub mod screens;
mod source;
mod style;
pub mod subject;

use std::panic::resume_unwind;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use tokio::sync::oneshot;

use self::app::{App, CaptureEvent};
use self::device::Terminal;
pub use self::device::is_possible;
use self::source::Last;
pub use self::source::{ProfileSource, ViewerFiles};
use crate::base::error::{Context, Result};
use crate::base::threads;
use crate::model::profile::Profile;
use crate::model::query::summary::View;

/// The terminal is as it was once this is dropped.
pub struct Interface {
    events: SyncSender<CaptureEvent>,
    thread: Option<JoinHandle<Result<Last>>>,
    /// Closes when the thread ends, in whatever way. Nothing is ever sent on it.
    is_open: Option<oneshot::Receiver<()>>,
}

pub struct Feed(SyncSender<CaptureEvent>);

impl Feed {
    /// Gives whether the interface is still open.
    pub fn send(&self, period: Profile) -> bool {
        self.0.send(CaptureEvent::Period(Box::new(period))).is_ok()
    }
}

impl Interface {
    pub fn open(
        source: ProfileSource,
        view: View,
        with_samples: bool,
        files: impl ViewerFiles,
    ) -> Result<Self> {
        let mut terminal = Terminal::enter().cannot("take over the terminal")?;
        let ((events, received), (open, is_open)) = (mpsc::sync_channel(1), oneshot::channel());
        let thread = threads::spawn("rperf-screen", move || {
            let _open = open;
            let app = App::new(view, with_samples, &files, received);
            app.run(source, &mut terminal).cannot("use the terminal")
        })?;
        Ok(Self { events, thread: Some(thread), is_open: Some(is_open) })
    }

    pub fn feed(&self) -> Feed {
        Feed(self.events.clone())
    }

    pub fn announce_end(&self) {
        // The send fails only if the user has quit.
        let _ = self.events.send(CaptureEvent::Ended);
    }

    /// Ready once the user has quit, or `signal` is.
    pub async fn closed(&mut self, signal: impl Future) {
        if let Some(is_open) = &mut self.is_open {
            tokio::select! {
                _ = is_open => {}
                _ = signal => {}
            }
        }
        self.is_open = None;
    }

    pub fn close(mut self) -> Result<Last> {
        let ended = self.end().expect("only this and `drop` take the thread");
        ended.unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn end(&mut self) -> Option<std::thread::Result<Result<Last>>> {
        let _ = self.events.send(CaptureEvent::Close);
        self.thread.take().map(JoinHandle::join)
    }
}

impl Drop for Interface {
    fn drop(&mut self) {
        self.end();
    }
}
