//! The state of a walk, and the reads that every language's rules are made of.
//!
//! A read that fails gives zeros and is remembered, so the rules need no branch for it. That keeps
//! them short, and quick to verify.

use bytemuck::{Pod, Zeroable};

use super::description::{Field, Runtime, storage};
use super::function::{FunctionRecord, LONGEST_TEXT, MOST_LINE_BYTES, text};
use crate::hash::{mix, mix_quickly};

/// The most words of one structure that are read.
const STRUCTURE_WORDS: usize = 32;

/// A text's hash covers this many of its words, besides its address and its length.
const HASHED_WORDS: usize = 16;

/// A longer text is taken for a sign that its object is none.
const ABSURD_LENGTH: u64 = 1 << 24;

/// The memory of the process.
pub trait Process {
    /// Fills `into`, and says whether it could. If not, `into` is all zeros.
    fn fill(&self, address: u64, into: &mut [u8]) -> bool;

    /// The length of the C string at `address`, up to about that of `buffer`.
    fn string_length(&self, address: u64, buffer: &mut [u8; LONGEST_TEXT]) -> Option<u64>;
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

/// A frame that this walk has met before, as in a recursion.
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
    /// Differs between walks.
    pub serial: u64,
    /// A language's own place in the walk. The first word identifies the next frame.
    pub cursor: [u64; 6],
    pub steps: u64,
    /// The frame that would show a cycle if it came again.
    pub mark: u64,
    pub reads_left: u64,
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
pub struct Walker<P> {
    /// The runtime.
    pub runtime: Runtime,
    /// The thread.
    pub thread: ThreadInfo,
    /// The runtime's own record of the thread. One from an earlier walk is tried first.
    pub state: u64,
    /// An [`super::Ending`] as a number.
    pub ending: u64,
    /// The address and the length of the first read that failed. The length is zero if none has.
    pub fault: [u64; 2],
    pub(super) at: Progress,
    word: u64,
    structure: [u64; STRUCTURE_WORDS],
    pub(super) seen: [Seen; 64],
    buffer: [u8; LONGEST_TEXT],
    hashed: [u64; HASHED_WORDS],
    /// The function that was last defined.
    pub record: FunctionRecord,
    process: P,
}

impl<P: Process> Walker<P> {
    /// A walker for user space.
    pub fn new(process: P, runtime: &Runtime, thread: ThreadInfo) -> Self {
        Self {
            runtime: *runtime,
            thread,
            state: 0,
            ending: 0,
            fault: [0; 2],
            at: bytemuck::zeroed(),
            word: 0,
            structure: bytemuck::zeroed(),
            seen: bytemuck::zeroed(),
            buffer: bytemuck::zeroed(),
            hashed: bytemuck::zeroed(),
            record: bytemuck::zeroed(),
            process,
        }
    }

    /// The version's value of an offset or a constant.
    #[inline(always)]
    pub(super) fn value(&self, field: Field) -> u64 {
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

    #[inline(never)]
    pub(super) fn word(&mut self, address: u64) -> u64 {
        let is_read = self.process.fill(address, bytemuck::bytes_of_mut(&mut self.word));
        self.note_read(is_read, address, 8);
        self.word
    }

    /// The word in a field of the structure at `address`.
    #[inline(always)]
    pub(super) fn follow(&mut self, address: u64, field: Field) -> u64 {
        self.word(address.wrapping_add(self.value(field)))
    }

    /// Reads the start of a structure, for [`Self::get`] and its like.
    #[inline(never)]
    pub(super) fn load(&mut self, address: u64, size: u64) {
        let bytes = bytemuck::bytes_of_mut(&mut self.structure);
        let is_read = self.process.fill(address, &mut bytes[..bounded(size, STRUCTURE_WORDS * 8)]);
        self.note_read(is_read, address, size | 1);
    }

    /// A word of the structure that was loaded last.
    #[inline(always)]
    pub(super) fn loaded(&self, offset: u64) -> u64 {
        self.structure[offset as usize / 8 % STRUCTURE_WORDS]
    }

    #[inline(always)]
    pub(super) fn get(&self, field: Field) -> u64 {
        self.loaded(self.value(field))
    }

    #[inline(always)]
    pub(super) fn get_u32(&self, field: Field) -> u32 {
        (self.get(field) >> (self.value(field) % 8 * 8)) as u32
    }

    #[inline(always)]
    pub(super) fn get_u8(&self, field: Field) -> u64 {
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
        self.check(length < ABSURD_LENGTH);
        self.hashed = [0; HASHED_WORDS];
        let bytes = bytemuck::bytes_of_mut(&mut self.hashed);
        let is_read = self.process.fill(address, &mut bytes[..bounded(length, HASHED_WORDS * 8)]);
        self.note_read(is_read, address, length | 1);
        let text = &mut self.at.texts[part % 4];
        (text.address, text.length) = (address, length);
        text.hash = mix_quickly(address ^ length << 48, &self.hashed);
    }

    #[inline(always)]
    pub(super) fn set_c_string(&mut self, part: usize, address: u64) {
        if self.is_new_text(part, address) {
            let length = self.process.string_length(address, &mut self.buffer);
            self.note_read(length.is_some(), address, 1);
            self.set_text(part, address, length.unwrap_or(0));
        }
    }

    /// Gives the current frame's function an id by its texts and its head.
    #[inline(never)]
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
        let is_read = self.process.fill(address, &mut self.record.bytes[start..start + length]);
        // A name is worth having without its lines.
        self.note_read(is_read || part == text::LINES, address, length as u64 | 1);
        let length = if is_read { length } else { 0 };
        self.record.head.lengths[part % 4] = length as u32;
        used.wrapping_add(length as u64)
    }

    #[inline(always)]
    fn note_read(&mut self, is_read: bool, address: u64, length: u64) {
        self.at.reads_left = self.at.reads_left.wrapping_sub(1);
        if !is_read && self.fault[1] == 0 {
            self.fault = [address, length];
        }
    }
}

#[inline(always)]
fn bounded(size: u64, most: usize) -> usize {
    (size as usize).min(most)
}
