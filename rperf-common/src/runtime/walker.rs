//! The state of a walk, and the reads that every language's rules are made of.
//!
//! A read that fails gives zeros and is remembered, so the rules need no branch for it. That keeps
//! them short, and quick to verify.
//!
//! A walk's time goes to its reads, and to returns where the kernel mitigates speculation. So
//! neighbouring structures share a read, and nearly all is inlined.

use bytemuck::{Pod, Zeroable};

use super::description::{LayoutField, Runtime, storage};
use super::function::{FunctionRecord, LONGEST_TEXT, MOST_LINE_BYTES, text};
use crate::hash::{mix, mix_lightly};
use crate::record::PAGE_SIZE;

/// The most words of one structure that are read.
const STRUCTURE_WORDS: usize = 32;

/// Frames that lie side by side are read in aligned windows of this size, which never leave a page.
const WINDOW: u64 = 1024;
const WINDOW_WORDS: usize = WINDOW as usize / 8;

/// The bits of an index into [`RuntimeWalker::seen`].
pub(super) const SEEN_BITS: u32 = 9;

/// A text's hash covers this many of its bytes, besides its address and its length.
const HASHED_BYTES: u64 = 8 * HASHED_WORDS as u64;
const HASHED_WORDS: usize = 16;

/// A longer text is taken for a sign that its object is none.
const ABSURD_LENGTH: u64 = 1 << 24;

/// The memory of the process.
pub trait ProcessMemory {
    /// Fills `into` and gives zero, or else zeroes it and gives a negative number.
    fn fill(&self, address: u64, into: &mut [u8]) -> i64;

    /// The size of the C string at `address` with its zero, up to that of `buffer`, or else a
    /// negative number.
    fn string_size(&self, address: u64, buffer: &mut [u8; LONGEST_TEXT]) -> i64;
}

/// The thread whose frames are wanted.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ThreadInfo {
    /// The address that the offset zero of the runtime's code has.
    pub base: u64,
    /// The thread pointer.
    pub pointer: u64,
    /// The stack pointer.
    pub sp: u64,
    /// The two registers in which an interpreter may keep its frame and its instruction.
    pub pinned: [u64; 2],
    /// Nonzero for a process's first thread.
    pub is_leader: u32,
    /// Nonzero if the process is known to have no other thread.
    pub is_alone: u32,
}

/// Where a text is.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Text {
    /// The runtime's object that holds it. The next frame often has the same.
    pub object: u64,
    pub address: u64,
    pub length: u64,
    pub hash: u64,
}

/// A frame that has been met before: in this walk, or while no function has been freed.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Seen {
    pub site: u64,
    pub function: u64,
    pub position: u64,
}

/// What a walk changes as it goes.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Progress {
    /// Differs between processes, and between the programs of one.
    pub seed: u64,
    /// Differs between walks, unless the runtime can tell that it has freed no function in between.
    pub serial: u64,
    /// Changes some eight times a second, so that every function is looked at afresh that often.
    pub epoch: u64,
    /// The address of each window, with its lowest bit set.
    windows: [u64; 2],
    /// The index in [`RuntimeWalker::words`] of the structure that was loaded last, and its size.
    origin: u64,
    size: u64,
    /// A language's own place in the walk. The first word identifies the next frame.
    pub cursor: [u64; 8],
    pub steps: u64,
    /// The frame that would show a cycle if it came again.
    pub mark: u64,
    pub reads_left: u64,
    /// Negative once a read has failed.
    pub status: i64,
    pub is_invalid: u64,
    /// A hash of the walk, and of all that decides the current frame's function and position.
    pub site: u64,
    /// The current frame's function and its place there, and whether the frame ends a group.
    pub function: u64,
    pub position: u64,
    pub ends_group: u64,
    pub texts: [Text; 4],
}

/// Walks one thread. In the kernel it is in a map, where the verifier tracks no values.
#[repr(C)]
pub struct RuntimeWalker<P> {
    /// The runtime.
    pub runtime: Runtime,
    /// The thread.
    pub thread: ThreadInfo,
    /// The runtime's own record of the thread. One from an earlier walk is tried first.
    pub state: u64,
    /// An [`super::Ending`] as a number.
    pub ending: u64,
    /// The address and the length of the first read that failed, or else of the last. The reads after
    /// a failure go to the second place, which takes no branch.
    pub attempts: [[u64; 2]; 2],
    pub(super) at: Progress,
    pub(super) walks: u64,
    word: u64,
    /// Room for a structure, and then the two windows.
    words: [u64; 4 * WINDOW_WORDS],
    pub(super) seen: [Seen; 1 << SEEN_BITS],
    buffer: [u8; LONGEST_TEXT],
    /// The function that was last defined.
    pub record: FunctionRecord,
    process: P,
}

impl<P: ProcessMemory> RuntimeWalker<P> {
    /// A walker for user space.
    pub fn new(process: P, runtime: &Runtime, thread: ThreadInfo) -> Self {
        Self {
            runtime: *runtime,
            thread,
            state: 0,
            ending: 0,
            attempts: [[0; 2]; 2],
            at: bytemuck::zeroed(),
            word: 0,
            walks: 0,
            words: bytemuck::zeroed(),
            seen: bytemuck::zeroed(),
            buffer: bytemuck::zeroed(),
            record: bytemuck::zeroed(),
            process,
        }
    }

    /// The version's value of an offset or a constant.
    #[inline(always)]
    pub(super) fn value(&self, field: LayoutField) -> u64 {
        self.runtime.layout[field.0].into()
    }

    /// Sets [`Progress::site`].
    #[inline(always)]
    pub(super) fn set_site<const N: usize>(&mut self, words: [u64; N]) {
        self.at.site = words.iter().fold(self.at.serial, |site, &word| mix(site, word));
    }

    /// Marks the current frame as not what it should be, unless `holds`.
    #[inline(always)]
    pub(super) fn check(&mut self, holds: bool) {
        if !holds {
            self.at.is_invalid = 1;
        }
    }

    #[inline(always)]
    pub(super) fn word(&mut self, address: u64) -> u64 {
        let status = self.process.fill(address, bytemuck::bytes_of_mut(&mut self.word));
        self.note_read(status, address, 8);
        self.word
    }

    /// The word in a field of the structure at `address`.
    #[inline(always)]
    pub(super) fn follow(&mut self, address: u64, field: LayoutField) -> u64 {
        self.word(address.wrapping_add(self.value(field)))
    }

    /// Reads the start of a structure, for [`Self::get`] and its like.
    #[inline(always)]
    pub(super) fn load(&mut self, address: u64, size: u64) {
        let bytes = bytemuck::bytes_of_mut(&mut self.words);
        let status =
            self.process.fill(address, &mut bytes[..size as usize % (STRUCTURE_WORDS * 8)]);
        self.note_read(status, address, size);
        (self.at.origin, self.at.size) = (0, size);
    }

    /// The same for a structure that is near the last one of that window.
    #[inline(always)]
    pub(super) fn load_near<const WHICH: usize>(&mut self, address: u64, size: u64) {
        let (start, within) = (address & !(WINDOW - 1), address % WINDOW);
        if within + size > WINDOW || !within.is_multiple_of(8) {
            return self.load(address, size);
        }
        let first = (1 + WHICH) * WINDOW_WORDS;
        if core::mem::replace(&mut self.at.windows[WHICH], start | 1) != start | 1 {
            let window =
                bytemuck::must_cast_slice_mut(&mut self.words[first..first + WINDOW_WORDS]);
            let status = self.process.fill(start, window);
            self.note_read(status, address, size);
        }
        self.at.origin = first as u64 + within / 8;
    }

    /// Loads an object's `header`, and what follows it in its page, for [`Self::set_inner_text`].
    #[inline(always)]
    pub(super) fn load_with_text(&mut self, object: u64, header: u64) {
        let in_page = PAGE_SIZE as u64 - object % PAGE_SIZE as u64;
        self.load(object, in_page.min(header + HASHED_BYTES).max(header));
    }

    /// A word of the structure that was loaded last.
    #[inline(always)]
    pub(super) fn loaded(&self, offset: u64) -> u64 {
        self.words[self.at.origin.wrapping_add(offset / 8) as usize % (4 * WINDOW_WORDS)]
    }

    #[inline(always)]
    pub(super) fn get(&self, field: LayoutField) -> u64 {
        self.loaded(self.value(field))
    }

    #[inline(always)]
    pub(super) fn get_u32(&self, field: LayoutField) -> u32 {
        (self.get(field) >> (self.value(field) % 8 * 8)) as u32
    }

    #[inline(always)]
    pub(super) fn get_u8(&self, field: LayoutField) -> u64 {
        (self.get_u32(field) as u8).into()
    }

    /// The address of one of the [`Runtime::globals`].
    #[inline(always)]
    pub(super) fn global(&mut self, index: usize) -> u64 {
        let global = self.runtime.globals[index];
        let address = self.thread.base.wrapping_add(global.offset);
        if global.is_slot == 0 { address } else { self.word(address) }
    }

    /// The address of the thread's copy of the runtime's thread-local variables.
    #[inline(always)]
    pub(super) fn thread_locals(&mut self) -> u64 {
        let (locals, pointer) = (self.runtime.locals, self.thread.pointer);
        if locals.storage == storage::FIXED {
            return pointer.wrapping_add(locals.number);
        }
        let held = self.word(self.thread.base.wrapping_add(locals.slot));
        if locals.storage == storage::OFFSET_IN_SLOT {
            return pointer.wrapping_add(locals.number).wrapping_add(held);
        }
        // On x86-64 the vector's address is the second word of the thread's control block.
        let modules = self.word(pointer.wrapping_add(8));
        self.word(modules.wrapping_add(held.wrapping_mul(locals.number)))
    }

    /// Selects the object that holds a text, and says whether it has to be read. A null object
    /// gives an empty text.
    #[inline(always)]
    pub(super) fn is_new_text(&mut self, part: usize, object: u64) -> bool {
        let text = &mut self.at.texts[part % 4];
        if text.object == object {
            return false;
        }
        (text.object, text.length, text.hash) = (object, 0, 0);
        object != 0
    }

    #[inline(never)]
    pub(super) fn set_text(&mut self, part: usize, address: u64, length: u64) {
        self.load(address, length.min(HASHED_BYTES));
        self.hash_text(part, address, length, 0);
    }

    /// Sets a text that lies at `offset` in the `object` of [`Self::load_with_text`].
    #[inline(always)]
    pub(super) fn set_inner_text(&mut self, part: usize, object: u64, offset: u64, length: u64) {
        let address = object.wrapping_add(offset);
        if offset + length.min(HASHED_BYTES) > self.at.size {
            self.set_text(part, address, length);
        } else {
            self.hash_text(part, address, length, offset);
        }
    }

    /// The text has been loaded, at that offset.
    #[inline(always)]
    fn hash_text(&mut self, part: usize, address: u64, length: u64, offset: u64) {
        self.check(length < ABSURD_LENGTH);
        let (first, mut hash) = (offset as usize / 8 % STRUCTURE_WORDS, mix(address, length << 48));
        let (whole, rest) = (length.min(HASHED_BYTES - 1) as usize / 8, length % 8);
        self.words[first + whole] &= (1 << (8 * rest)) - 1;
        // Some words are taken several times. A loop with an exit for each would be slow to verify.
        let mut place = 0;
        for _ in 0..HASHED_WORDS {
            hash = mix_lightly(hash, self.words[first + place / HASHED_WORDS % HASHED_WORDS]);
            // Else the compiler works out all places first, and spills them to the stack.
            place = core::hint::black_box(place + whole + 1);
        }
        let text = &mut self.at.texts[part % 4];
        (text.address, text.length) = (address, length);
        text.hash = mix(hash, 0);
    }

    #[inline(always)]
    pub(super) fn set_c_string(&mut self, part: usize, address: u64) {
        if self.is_new_text(part, address) {
            let size = self.process.string_size(address, &mut self.buffer);
            self.note_read(size, address, 1);
            self.set_text(
                part,
                address,
                size.cast_unsigned().wrapping_sub(1) % LONGEST_TEXT as u64,
            );
        }
    }

    /// Gives the current frame's function an id by its texts and its head.
    #[inline(always)]
    pub(super) fn identify_by_texts(&mut self, more: u64) {
        let ([name, scope, file, _], head) = (&self.at.texts, &self.record.head);
        let numbers = u64::from(head.first_line) << 32 | u64::from(head.detail);
        let texts = name.hash ^ scope.hash.rotate_left(21) ^ file.hash.rotate_left(42);
        self.at.function = mix(mix(mix(self.at.seed, texts), numbers), more);
    }

    /// Copies a text to the record, after the `used` bytes, and gives the bytes in use then.
    #[inline(never)]
    pub(super) fn copy_text(&mut self, part: usize, used: u64) -> u64 {
        let Text { address, length, .. } = self.at.texts[part % 4];
        let most = if part == text::LINES { MOST_LINE_BYTES } else { LONGEST_TEXT };
        let (start, length) = (bounded(used, 4 * LONGEST_TEXT), bounded(length, most));
        let status = self.process.fill(address, &mut self.record.bytes[start..start + length]);
        // A name is worth having without its lines.
        if part != text::LINES {
            self.note_read(status, address, length as u64);
        }
        let length = if status == 0 { length } else { 0 };
        self.record.head.lengths[part % 4] = length as u32;
        used.wrapping_add(length as u64)
    }

    #[inline(always)]
    fn note_read(&mut self, status: i64, address: u64, length: u64) {
        self.at.reads_left = self.at.reads_left.wrapping_sub(1);
        self.attempts[(self.at.status.cast_unsigned() >> 63) as usize] = [address, length];
        self.at.status |= status;
    }
}

#[inline(always)]
fn bounded(size: u64, most: usize) -> usize {
    (size as usize).min(most)
}
