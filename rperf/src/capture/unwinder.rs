//! Finishes the walks that the kernel side could not, and gives it the tables that it lacked.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use rperf_common::unwind::directory::MappedFile;
use rperf_common::unwind::rule::Rule;
use rperf_common::unwind::{self, Absent, Ending, Frame, Options, Walk};

use super::collector::Placed;
use super::library::Library;
use super::processes::{AddressSpace, locate};
use super::tables::Tables;
use crate::code::{Address, Code};
use crate::units::Timestamp;
use crate::unwind::{NATIVE, StackCopy};

/// The most bytes of stack that wait for tables. Further samples keep the callers that they have.
const MOST_WAITING: usize = 64 << 20;

/// A sample whose user stack is still to be walked.
pub struct Unfinished {
    pub sample: Placed,
    pub frame: Frame,
    /// The file of that frame, when the kernel side gave up.
    pub file: MappedFile,
    pub stack: StackCopy,
    /// It stays as it was, however long the sample waits.
    pub space: Rc<AddressSpace>,
}

pub struct Unwinder {
    pub library: Library,
    options: Options,
    /// By the code whose table they wait for.
    waiting: HashMap<Code, Vec<Unfinished>>,
    waiting_bytes: usize,
    pub finished: Vec<(Placed, Ending)>,
}

impl Unwinder {
    pub fn new(library: Library, options: Options) -> Self {
        Self { library, options, waiting: HashMap::new(), waiting_bytes: 0, finished: Vec::new() }
    }

    /// Walks on until the stack ends, or a table has to be built.
    pub fn resume(&mut self, mut walk: Unfinished, counts: &Tables) {
        let time = walk.sample.time;
        let code = locate(&walk.space, walk.frame.site(NATIVE), &(time..=time)).map(|at| at.code);
        if let Some(code) = code.filter(|code| is_same(&walk.file, code)) {
            self.library.publish(walk.file.key, &code, counts);
        }
        let depth = walk.frame.depth;
        let mut callers = Callers {
            space: &walk.space,
            time,
            library: &self.library,
            entered: Address { code: Code::Unknown, offset: 0 },
            entered_at: 0,
            frames: &mut walk.sample.frames,
        };
        let ending = loop {
            let (frame, stack) = (&mut walk.frame, &walk.stack);
            if let Err(ending) = unwind::advance(frame, &mut callers, stack, NATIVE, &self.options)
            {
                break ending;
            }
        };
        if ending != Ending::Waiting || self.waiting_bytes > MOST_WAITING {
            return self.finished.push((walk.sample, ending));
        }
        let code = callers.entered.code;
        self.library.order(&code);
        if walk.frame.depth != depth {
            walk.file.key = 0;
        }
        self.waiting_bytes += walk.stack.size;
        self.waiting.entry(code).or_default().push(walk);
    }

    /// Goes on with the samples whose tables have come. With `wait`, none is left.
    pub fn take_tables(&mut self, wait: bool, counts: &Tables) {
        while let Some(code) = self.library.receive(wait) {
            for walk in self.waiting.remove(&code).unwrap_or_default() {
                self.waiting_bytes -= walk.stack.size;
                self.resume(walk, counts);
            }
        }
    }
}

/// Whether the kernel side and this one mean the same. A mistake would give every process that maps
/// the file another's table.
fn is_same(file: &MappedFile, code: &Code) -> bool {
    file.key != 0
        && match code {
            Code::File(own) => {
                own.opened.as_ref().map(|opened| &opened.metadata).is_some_and(|own| {
                    // overlayfs may put the number of a layer in the high bits.
                    (own.ino() as u32, own.size()) == (file.inode as u32, file.size)
                        && [own.mtime(), own.mtime_nsec()].map(i64::cast_unsigned)
                            == [file.seconds, file.nanoseconds]
                })
            }
            Code::Vdso => file.inode == 0,
            _ => true,
        }
}

struct Callers<'a> {
    space: &'a AddressSpace,
    time: Timestamp,
    library: &'a Library,
    entered: Address,
    entered_at: u64,
    frames: &'a mut Vec<Address>,
}

impl<'a> Walk<'a> for Callers<'a> {
    fn enter(&mut self, address: u64) -> Result<(), Absent> {
        self.entered =
            locate(self.space, address, &(self.time..=self.time)).ok_or(Absent::NoCode)?;
        self.entered_at = address;
        Ok(())
    }

    fn rule(&mut self, _: u64) -> Option<&'a Rule> {
        Some(self.library.get(&self.entered.code)?.rule(self.entered.offset))
    }

    fn push(&mut self, address: u64) {
        let offset = self.entered.offset.wrapping_add(address.wrapping_sub(self.entered_at));
        self.frames.push(Address { code: self.entered.code.clone(), offset });
    }
}
