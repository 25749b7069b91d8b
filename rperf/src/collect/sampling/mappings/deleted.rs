//! Closes the files that are deleted while rperf holds them open, so that their disk space is
//! freed.
//!
//! Each is replaced by a copy in memory. They are found by polling, since closing an inotify
//! descriptor would add tens of milliseconds to every run.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};

use log::debug;

use crate::base::diagnostics::warn_once;
use crate::base::threads::{self, PriorityBoost};
use crate::binary::code::CodeFile;
use crate::binary::elf::ElfHeaders;
use crate::os::file::{FileReader, Kept, OpenFile, copy};

/// How many of the newest files are checked whenever another is opened.
const NEWEST: usize = 16;

/// How many files are checked in turn at each tick. Each costs a system call with cold caches,
/// which at a low rate is much of rperf's time.
const IN_TURN: usize = 3;

/// The total size of whole copies. Past it, copies omit code and DWARF, up to the same size again.
const ROOM: u64 = 256 << 20;

struct WatchedFile {
    file: Weak<CodeFile>,
    /// The `map_files` link of one mapping of the file. While that mapping lasts, closing the file
    /// frees nothing.
    mapping: PathBuf,
}

#[derive(Default)]
pub struct Deletions {
    /// The newest last.
    held: VecDeque<WatchedFile>,
    /// The index at which the next tick's check starts.
    turn: usize,
    /// The thread that copies, started at the first deletion.
    copier: Option<Sender<Weak<CodeFile>>>,
}

impl Deletions {
    pub fn watch(&mut self, file: &Arc<CodeFile>, mapping: PathBuf) {
        self.held.push_back(WatchedFile { file: Arc::downgrade(file), mapping });
    }

    /// Checks the newest files, since a job may write and delete programs quickly. Gives those that
    /// it releases.
    pub fn release_among_newest(&mut self) -> Vec<Arc<CodeFile>> {
        self.release(self.held.len().saturating_sub(NEWEST), NEWEST)
    }

    /// Checks the next few of all files, and gives those that it releases.
    pub fn release_in_turn(&mut self) -> Vec<Arc<CodeFile>> {
        let first = if self.turn < self.held.len() { self.turn } else { 0 };
        let before = self.held.len();
        let released = self.release(first, IN_TURN);
        self.turn = first + IN_TURN - (before - self.held.len());
        released
    }

    fn release(&mut self, first: usize, count: usize) -> Vec<Arc<CodeFile>> {
        let mut released = Vec::new();
        for index in (first..self.held.len().min(first + count)).rev() {
            let WatchedFile { file, mapping } = &self.held[index];
            let file = file.upgrade();
            let opened = file.as_ref().and_then(|file| file.opened.as_ref());
            let is_needed = |opened: &OpenFile| {
                opened.file.metadata().is_ok_and(|it| it.nlink() > 0) || mapping.is_symlink()
            };
            if !opened.is_some_and(is_needed) {
                self.held.remove(index);
                released.extend(file);
            }
        }
        for file in &released {
            let _ = self.copier.get_or_insert_with(start_copier).send(Arc::downgrade(file));
        }
        released
    }
}

fn start_copier() -> Sender<Weak<CodeFile>> {
    let (sender, files) = mpsc::channel::<Weak<CodeFile>>();
    let started = threads::spawn("rperf-deleted", move || {
        // The job may be about to need the disk space.
        let _boost = PriorityBoost::start();
        let mut copies: Vec<(Weak<CodeFile>, u64)> = Vec::new();
        for file in files.into_iter().filter_map(|file| file.upgrade()) {
            copies.retain(|(file, _)| file.strong_count() > 0);
            let used = copies.iter().map(|(_, size)| size).sum();
            let size = file.opened.as_ref().map_or(0, |opened| replace(opened, used));
            debug!("{} has been deleted, and {size} bytes of it are kept", file.path.display());
            copies.push((Arc::downgrade(&file), size));
        }
    });
    started.err().into_iter().for_each(|error| warn_once(error.message));
    sender
}

/// Replaces the open file with a copy in memory, and gives the copy's size.
fn replace(opened: &OpenFile, used: u64) -> u64 {
    let size = opened.metadata.len();
    let (kept, parts) = if size <= ROOM.saturating_sub(used) {
        (Kept::All, vec![Range { start: 0, end: size }])
    } else {
        let parts = ElfHeaders::read(&FileReader::cached(&opened.file)).map(|headers| {
            headers.parts_without(size, |name, _| {
                [".text", ".rodata", ".data"].contains(&name) || name.contains("debug_")
            })
        });
        let fits = |parts: &Vec<_>| copy::size_of(parts) <= (2 * ROOM).saturating_sub(used);
        parts.filter(fits).map_or((Kept::Nothing, Vec::new()), |parts| (Kept::Symbols, parts))
    };
    if opened.replace_by_copy(&parts, kept).is_err() || kept == Kept::Nothing {
        let text =
            "rperf could not keep all programs that were deleted, so some frames have no name";
        warn_once(text.to_owned());
        // An empty copy needs no memory.
        return opened.replace_by_copy(&[], Kept::Nothing).map_or(0, |()| 0);
    }
    copy::size_of(&parts)
}
