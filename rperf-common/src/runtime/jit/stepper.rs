//! The state of the steps, and the part of each that is the same for every JIT.

use bytemuck::{Pod, Zeroable};

use super::reader::{PIECE, Reader, SampledThread};
use super::unit::{self, NO_UNIT, UnitRecord, position};
use crate::hash::{mix, slot};
use crate::record::{PAGE_SIZE, kind};
use crate::unwind::architecture::MAX_REGISTERS;
use crate::unwind::{Frame, Memory, WalkEnd, WalkOptions};

const SITE_BITS: u32 = 11;

/// The usual limit of a whole stack.
const LARGEST_FRAME: u64 = 8 << 20;

/// Takes the frames.
pub trait Callers {
    /// Makes sure that user space has the record.
    fn define(&mut self, record: &UnitRecord);

    /// Adds a caller that has only an address.
    fn push_address(&mut self, address: u64);

    /// Adds a frame that has a unit.
    fn push_unit(&mut self, id: u64, position: u64);
}

/// The code at which a native walk has handed over.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum JitEntry {
    /// Memory with no file.
    Generated = 1,
    /// The part of the runtime's file that its own compiler has made.
    Builtin = 2,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// A search goes on.
    Again,
    /// The frame is not known to be the runtime's.
    Foreign,
    /// The registers are now its caller's.
    Up,
    /// Its caller was not found.
    Lost,
}

/// What an earlier frame has led to.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Site {
    /// A hash of the process and of what was looked up.
    pub key: u64,
    /// Where its code is.
    pub code: u64,
    pub id: u64,
    /// The id holds for as long as this hash stays the same.
    pub check: u64,
}

/// What changes as a walk goes.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Progress {
    /// Differs between processes, and between the programs of one.
    pub seed: u64,
    pub time: u64,
    /// A language's own hash for [`Site::check`], or zero until it has made one.
    pub epoch: u64,
    is_on: u64,
    pub ip: u64,
    pub sp: u64,
    pub fp: u64,
    /// Nonzero if the frame was interrupted, and so may be half built.
    pub is_interrupted: u64,
    /// For such a frame: nonzero if what would be the return address of a function without a frame is in code.
    pub may_be_frameless: u64,
    /// The [`JitEntry`] as a number, until that frame has been passed.
    pub entry: u64,
    /// A language's own place in a search for the frame's code. Each frame starts with zeros.
    pub search: [u64; 2],
    /// What a language remembers of the frame before.
    pub callee: u64,
    /// An address within the frame's instruction.
    pub site: u64,
    /// The frame's unit, or zero if it has only its address.
    id: u64,
    position: u64,
    is_new: u64,
    /// The addresses of [`Stepper::stack`].
    window: [u64; 2],
}

/// In the kernel it is in a map, where the verifier tracks no values.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Stepper {
    /// Its runtime must be set before [`Self::enter`].
    pub reader: Reader,
    pub(super) at: Progress,
    pub(super) unit: UnitRecord,
    /// Those of the last frame that was interrupted.
    pub(super) registers: [u64; MAX_REGISTERS],
    stack: [u64; PIECE / 8],
    sites: [Site; 1 << SITE_BITS],
}

impl Stepper {
    /// Starts a walk, which is given so many `reads`.
    #[inline(always)]
    pub fn start(&mut self, seed: u64, tid: u32, nanoseconds: u64, reads: u64) {
        (self.at.seed, self.at.time, self.unit.tid) = (seed, nanoseconds, tid);
        (self.at.is_on, self.at.epoch, self.at.window) = (0, 0, [0; 2]);
        self.reader.reads_left = reads;
    }

    /// Whether the next frame is for [`Self::advance`].
    #[inline(always)]
    #[must_use]
    pub fn is_on(&self) -> bool {
        self.at.is_on != 0
    }

    /// Whether the last step has led to a caller, which no step has looked at yet.
    #[inline(always)]
    #[must_use]
    pub fn is_between_frames(&self) -> bool {
        let Progress { is_interrupted, entry, search, .. } = &self.at;
        self.is_on() && is_interrupted | entry | search[0] | search[1] == 0
    }

    #[inline(always)]
    pub(super) fn is_spent(&self, frame: &Frame, options: &WalkOptions) -> bool {
        self.reader.reads_left.cast_signed() < 0 || frame.depth + 2 > options.frames
    }

    /// Takes over a frame from a native walk. If [`Self::frameless_caller`] has given an address,
    /// `is_code` tells whether that is in executable memory.
    #[inline(always)]
    pub fn enter<T: SampledThread>(
        &mut self,
        frame: &Frame,
        stack: &impl Memory,
        entry: JitEntry,
        is_code: bool,
    ) {
        let architecture = T::ARCHITECTURE;
        (self.at.ip, self.at.sp) = (frame.values[architecture.ip], frame.values[architecture.sp]);
        self.at.fp = frame.get(architecture.fp, stack).unwrap_or(0);
        (self.at.is_on, self.at.entry) = (1, entry as u64);
        (self.at.may_be_frameless, self.at.search) = (is_code.into(), [0; 2]);
        self.at.is_interrupted = frame.is_interrupted().into();
        if frame.is_interrupted() {
            (self.registers, self.at.callee) = (frame.values, 0);
        }
    }

    /// The caller of an interrupted builtin, if that has no frame.
    #[inline(always)]
    pub fn frameless_caller<T: SampledThread>(
        frame: &Frame,
        stack: &impl Memory,
        entry: JitEntry,
    ) -> Option<u64> {
        (frame.is_interrupted() && entry == JitEntry::Builtin).then_some(())?;
        match T::ARCHITECTURE.link {
            Some(link) => Some(frame.values[link]),
            None => stack.next_word(frame.values[T::ARCHITECTURE.sp]),
        }
    }

    #[inline(always)]
    pub(super) fn prepare_step(&mut self) {
        (self.at.id, self.at.is_new, self.reader.status) = (0, 0, 0);
        self.at.site = self.at.ip.wrapping_sub(1).wrapping_add(self.at.is_interrupted);
    }

    /// Hands on what a step has found.
    #[inline(always)]
    pub(super) fn finish_step<T: SampledThread>(
        &mut self,
        step: Step,
        frame: &mut Frame,
        callers: &mut impl Callers,
        options: &WalkOptions,
    ) -> Result<(), WalkEnd> {
        if self.is_spent(frame, options) {
            return Err(WalkEnd::TooDeep);
        } else if step == Step::Again {
            return Ok(());
        } else if step == Step::Foreign {
            frame.follow_chain([self.at.ip, self.at.sp, self.at.fp], T::ARCHITECTURE);
            self.at.is_on = 0;
            return Ok(());
        }
        if self.at.is_new != 0 {
            (self.unit.kind, self.unit.id) = (kind::UNIT, self.at.id);
            self.unit.program = self.reader.runtime.program;
            callers.define(&self.unit);
        }
        if self.at.id != 0 {
            let mut place = self.at.position;
            if frame.depth != 0 {
                place &= !(position::IS_LEAF | position::AT_LEAF);
            } else if place & position::AT_LEAF != 0 {
                place &= !u64::from(u32::MAX);
            }
            let language = self.reader.runtime.language << position::LANGUAGE_SHIFT;
            callers.push_unit(self.at.id, place | language);
            frame.depth += 1;
        } else if frame.depth != 0 {
            callers.push_address(self.at.site);
        }
        frame.depth += 1;
        self.at.ip &= options.address_mask;
        (self.at.is_interrupted, self.at.entry, self.at.search) = (0, 0, [0; 2]);
        if step == Step::Up { Ok(()) } else { Err(WalkEnd::NoTable) }
    }

    /// The key for a word, in this process.
    #[inline(always)]
    pub(super) fn key(&self, word: u64) -> u64 {
        mix(self.at.seed, word)
    }

    /// The entry that `key` would be in.
    #[inline(always)]
    pub(super) fn site(&mut self, key: u64) -> &mut Site {
        &mut self.sites[slot(key, SITE_BITS)]
    }

    /// The id that is cached for `key`, if that still has this check.
    #[inline(always)]
    pub(super) fn cached(&mut self, key: u64, check: u64) -> Option<u64> {
        let site = self.site(key);
        (site.key == key && site.check == check).then_some(site.id)
    }

    /// Makes [`Self::slot`] give the words from `start` to `end`, except those below the stack pointer.
    #[inline(always)]
    pub(super) fn cover(&mut self, target: impl SampledThread, start: u64, end: u64) -> bool {
        self.is_covered(start, end) || self.move_window(target, start.max(self.at.sp), end)
    }

    #[inline(always)]
    pub(super) fn is_covered(&self, start: u64, end: u64) -> bool {
        let start = start.max(self.at.sp);
        self.at.window[0] <= start && start < end && end <= self.at.window[1]
    }

    #[inline(never)]
    fn move_window(&mut self, target: impl SampledThread, start: u64, end: u64) -> bool {
        let in_page = PAGE_SIZE as u64 - start % PAGE_SIZE as u64;
        let length = (in_page.max(end.wrapping_sub(start)) as usize).min(PIECE);
        self.at.window = [0; 2];
        self.reader.reads_left = self.reader.reads_left.wrapping_sub(1);
        let is_read = start < end
            && start.wrapping_sub(self.at.sp) < LARGEST_FRAME
            && start.is_multiple_of(8)
            && target.fill_stack(start, &mut bytemuck::bytes_of_mut(&mut self.stack)[..length])
                == 0;
        if is_read {
            self.at.window = [start, start.wrapping_add(length as u64)];
        }
        is_read
    }

    /// A word of the stack that has been covered.
    #[inline(always)]
    pub(super) fn slot(&self, address: u64) -> u64 {
        self.stack[address.wrapping_sub(self.at.window[0]) as usize / 8 % (PIECE / 8)]
    }

    /// The same, by its distance in words from the frame pointer.
    #[inline(always)]
    pub(super) fn frame_slot(&self, words: i64) -> u64 {
        self.slot(self.at.fp.wrapping_add_signed(8 * words))
    }

    /// Whether the frame reaches down to that word.
    #[inline(always)]
    pub(super) fn has_slot(&self, words: i64) -> bool {
        self.at.fp.wrapping_add_signed(8 * words) >= self.at.sp
    }

    #[inline(always)]
    pub(super) fn up(&mut self, ip: u64, sp: u64, fp: u64) -> Step {
        (self.at.ip, self.at.sp, self.at.fp) = (ip, sp, fp);
        Step::Up
    }

    /// The frame pointer's words must have been covered.
    #[inline(always)]
    pub(super) fn by_chain(&mut self) -> Step {
        self.up(self.frame_slot(1), self.at.fp.wrapping_add(16), self.frame_slot(0))
    }

    /// Gives the frame a unit that an earlier one has had.
    #[inline(always)]
    pub(super) fn show(&mut self, id: u64, position: u64) {
        (self.at.id, self.at.position) = (id, position);
    }

    #[inline(always)]
    pub(super) fn shown(&self) -> u64 {
        self.at.id
    }

    /// Gives the frame one of [`unit::special`].
    #[inline(always)]
    pub(super) fn show_special(&mut self, special: u32, flags: u64) {
        self.show(NO_UNIT, u64::from(special) | flags);
    }

    /// The position of a frame in machine code.
    #[inline(always)]
    pub(super) fn at_instruction(&self) -> u64 {
        known(self.at.ip) | position::IS_LEAF | position::AT_LEAF
    }

    /// Makes the record of the unit that the reader has just stamped, and gives its id.
    #[inline(always)]
    pub(super) fn identify(&mut self, tier: u32, function: u64, code: u64, more: u64) -> u64 {
        let [first, second] = self.reader.stamp;
        (self.unit.tier, self.unit.function, self.unit.code) = (tier, function, code);
        (self.unit.stamp, self.at.is_new) = ([first, second], 1);
        unit::id_of(mix(mix(mix(self.at.seed, function), first ^ second.rotate_left(32)), more))
    }
}

/// The position with these low bits.
#[inline(always)]
pub(super) fn known(place: u64) -> u64 {
    u64::from(place as u32) | position::IS_KNOWN
}
