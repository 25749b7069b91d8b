//! The terminal interface, on a recording or on a live capture. It has a thread of its own, so that
//! no key or slow terminal holds a capture up.

mod actions;
mod annotation;
mod app;
mod chrome;
mod device;
mod flame;
mod keys;
mod list;
mod map;
mod menu;
mod relatives;
mod screen;
mod style;
mod table;

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use tokio::sync::oneshot;

use self::app::{App, News};
use self::device::Terminal;
pub use self::device::is_possible;
use crate::base::error::{Context, Result};
use crate::base::threads;
use crate::base::units::Pid;
use crate::model::annotation::Listing;
use crate::model::edit::decay::Fading;
use crate::model::profile::map::Map;
use crate::model::profile::{Location, ModuleId, Profile};
use crate::model::query::summary::View;
use crate::os::signals::Interrupts;

/// What the interface needs besides its profile.
pub trait Files: Send + 'static {
    /// That of the function at a location.
    fn listing(&self, profile: &Profile, location: &Location) -> Result<Listing>;

    fn map(&self, profile: &Profile, module: ModuleId, pid: Pid) -> Map;

    /// The file that a typed name stands for, and whether it exists.
    fn resolve(&self, name: &str) -> (PathBuf, bool);

    /// Writes the samples that the view lets through.
    fn save(&self, name: &Path, profile: Profile, view: &View) -> Result<()>;
}

pub enum Source {
    Recording(Box<Profile>),
    Live(Box<Fading>),
}

impl Source {
    pub fn profile(&self) -> Option<&Profile> {
        match self {
            Self::Recording(profile) => Some(profile),
            Self::Live(fading) => fading.profile(),
        }
    }
}

/// What was last shown, and the first screen's view of it.
type Last = (Source, View);

/// The terminal is as it was once this is dropped.
pub struct Interface {
    news: SyncSender<News>,
    thread: Option<JoinHandle<Result<Last>>>,
    /// Nothing is sent. It is closed when the thread ends, in whatever way.
    is_open: Option<oneshot::Receiver<()>>,
    interrupts: Interrupts,
}

pub struct Feed(SyncSender<News>);

impl Feed {
    /// Gives whether the interface is still open.
    pub fn send(&self, period: Profile) -> bool {
        self.0.send(News::Period(Box::new(period))).is_ok()
    }
}

impl Interface {
    pub fn open(source: Source, view: View, with_samples: bool, files: impl Files) -> Result<Self> {
        let interrupts = Interrupts::catch()?.with_all_others()?;
        let mut terminal = Terminal::enter().cannot("take over the terminal")?;
        let ((news, heard), (open, is_open)) = (mpsc::sync_channel(1), oneshot::channel());
        let thread = threads::spawn("rperf-screen", move || {
            let _open = open;
            let app = App::new(view, with_samples, &files, heard);
            app.run(source, &mut terminal).cannot("use the terminal")
        })?;
        Ok(Self { news, thread: Some(thread), is_open: Some(is_open), interrupts })
    }

    pub fn feed(&self) -> Feed {
        Feed(self.news.clone())
    }

    pub fn tell_of_end(&self) {
        // It is no harm if the user has quit.
        let _ = self.news.send(News::Ended);
    }

    /// Ready once the user has quit, or a signal has come.
    pub async fn closed(&mut self) {
        if let Some(is_open) = &mut self.is_open {
            tokio::select! {
                _ = is_open => {}
                () = self.interrupts.next() => {}
            }
        }
        self.is_open = None;
    }

    pub fn close(mut self) -> Result<Last> {
        let ended = self.end().expect("only this and `drop` take the thread");
        ended.unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn end(&mut self) -> Option<std::thread::Result<Result<Last>>> {
        let _ = self.news.send(News::Close);
        self.thread.take().map(JoinHandle::join)
    }
}

impl Drop for Interface {
    fn drop(&mut self) {
        self.end();
    }
}
