//! Lists the threads that are asleep at the start.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};

use aya::programs::Iter;
use rperf_common::trace::state::Sleeper;

use super::program::Program;
use crate::base::error::Result;
use crate::collect::sampling::refusal::refusal;

const JOB: &str = "list the threads that are asleep";

/// The stacks of this many threads are copied at a time.
const AT_ONCE: usize = 16;

/// How often the list may be made again.
const REPEATS: usize = 2;

/// The target's threads that are blocked, and whose stacks have yet to be read.
#[derive(Default)]
pub struct UnreadSleepers {
    unread: Vec<Sleeper>,
    /// Each makes the list once, when it is read.
    iterators: Vec<File>,
    /// How many copies of stacks had been dropped when the list was made.
    uncopied: u64,
}

impl UnreadSleepers {
    /// The scheduler's programs must be attached already.
    pub fn list(program: &mut Program) -> Result<Self> {
        let btf = program.iterator_btf();
        let iterator = program.get::<Iter>("rperf_sleepers");
        iterator.load("task", &btf).map_err(|cause| refusal(JOB, &cause))?;
        let mut open = || -> std::result::Result<File, Box<dyn Error>> {
            let link = iterator.attach()?;
            Ok(iterator.take_link(link)?.into_file()?)
        };
        let mut open = || open().map_err(|cause| refusal(JOB, &*cause));
        let iterators = (0..REPEATS).map(|_| open()).collect::<Result<_>>()?;
        Ok(Self { unread: read(open()?)?, iterators, uncopied: 0 })
    }

    /// Whether any are left to read. `uncopied` is the number of dropped copies by now.
    ///
    /// A burst of threads that block before the kernel has any table fills the ring with their
    /// stacks. They are still asleep, so a new list finds them.
    pub fn remain(&mut self, uncopied: u64) -> Result<bool> {
        if self.unread.is_empty()
            && uncopied > self.uncopied
            && let Some(iterator) = self.iterators.pop()
        {
            (self.unread, self.uncopied) = (read(iterator)?, uncopied);
        }
        Ok(!self.unread.is_empty())
    }

    /// Those that [`Self::take_next`] will give.
    pub fn next(&self) -> &[Sleeper] {
        &self.unread[self.unread.len().saturating_sub(AT_ONCE)..]
    }

    pub fn take_next(&mut self) -> Vec<Sleeper> {
        let next = self.unread.split_off(self.unread.len() - self.next().len());
        self.unread.shrink_to_fit();
        next
    }
}

fn read(mut iterator: File) -> Result<Vec<Sleeper>> {
    let mut bytes = Vec::new();
    // `EAGAIN` means that the iterator has skipped very many tasks, and should be read again.
    while let Err(cause) = iterator.read_to_end(&mut bytes) {
        if cause.kind() != io::ErrorKind::WouldBlock {
            return Err(refusal(JOB, &cause));
        }
    }
    Ok(bytes.chunks_exact(size_of::<Sleeper>()).map(bytemuck::pod_read_unaligned).collect())
}
