//! The part of a walk that is the same for every language.

use super::function::{FunctionRecord, text};
use super::walker::{ProcessMemory, RuntimeWalker, SEEN_BITS, Seen};
use crate::hash::{mix, slot};
use crate::record::{MAX_FRAMES, kind};

/// The most frames of a stack. Each takes the room of two native ones.
pub const MOST_FRAMES: u32 = MAX_FRAMES as u32 / 2;

/// The most of a runtime's threads that are tried for the one that was sampled.
pub const MOST_THREADS: u32 = 4096;

/// The position of a frame whose place in its function is not known.
pub const NO_POSITION: u32 = u32::MAX;

/// Set above a frame's position if it is the outermost of a group: the frames that one call of the
/// interpreter's loop runs.
pub const ENDS_GROUP: u64 = 1 << 32;

const EPOCH_BITS: u32 = 27;

/// Why a walk went no further.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Ending {
    /// It reached the thread's first frame.
    Whole,
    /// The runtime has no frames for this thread.
    NoThread,
    /// It ran out of frames or of reads.
    TooDeep,
    /// A pointer led to a page that is absent.
    Unreadable,
    /// A frame was half built, or the frames ran in a circle.
    Invalid,
    /// A function's record could not be sent.
    Unsent,
}

impl Ending {
    /// Each at the index that is its number.
    pub const ALL: [Self; 6] =
        [Self::Whole, Self::NoThread, Self::TooDeep, Self::Unreadable, Self::Invalid, Self::Unsent];
}

/// Takes a walk's frames.
pub trait FrameSink {
    /// Whether the function has been defined.
    fn knows(&self, function: u64) -> bool;

    /// Says whether it could take the record.
    fn define(&mut self, record: &FunctionRecord) -> bool;

    /// Adds the next outer frame. The function is zero if there is only [`ENDS_GROUP`] to tell.
    fn push(&mut self, function: u64, position: u64);
}

/// What the cursor has passed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Frame,
    /// Something that no traceback shows.
    Other,
    End,
}

/// One language's rules.
pub(super) trait Language {
    /// The next candidate for the runtime's record of the thread, or `None` after the last. Its
    /// words of the cursor start as zeros, and [`Self::begin`] leaves them unless it succeeds.
    fn next_state<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Option<u64>;

    /// Whether `state` is this thread's and has frames. If so, it sets the cursor to the innermost.
    fn begin<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, state: u64) -> bool;

    /// Moves the cursor outwards. For a frame, it calls [`RuntimeWalker::set_site`].
    fn step<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Step;

    /// Sets the function and the position of the frame that was passed last.
    fn identify<P: ProcessMemory>(walker: &mut RuntimeWalker<P>);

    /// Sets whatever of the function's texts [`Self::identify`] had no need of.
    fn describe<P: ProcessMemory>(_: &mut RuntimeWalker<P>) {}
}

impl<P: ProcessMemory> RuntimeWalker<P> {
    /// Starts a walk, which is given so many `reads`. Call [`Self::search`] until it is over, and
    /// then, if [`Self::has_thread`], [`Self::advance`].
    #[inline(always)]
    pub fn start(&mut self, seed: u64, nanoseconds: u64, reads: u64) {
        self.walks = self.walks.wrapping_add(1);
        self.at = bytemuck::zeroed();
        (self.at.seed, self.at.serial) = (seed, mix(seed, self.walks));
        (self.at.epoch, self.at.reads_left) = (nanoseconds >> EPOCH_BITS, reads);
        self.ending = Ending::NoThread as u64;
        self.record.head.widths = [0; 4];
    }

    /// Whether the search has found the thread.
    #[inline(always)]
    pub fn has_thread(&self) -> bool {
        self.ending != Ending::NoThread as u64
    }

    #[inline(always)]
    fn is_sound(&self) -> bool {
        self.at.status >= 0 && self.at.is_invalid == 0
    }
}

#[inline(always)]
pub(super) fn search<L: Language, P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> bool {
    let earlier = core::mem::take(&mut walker.state);
    let state = if earlier == 0 { L::next_state(walker) } else { Some(earlier) };
    let Some(state) = state.filter(|_| walker.is_sound()) else { return true };
    let is_found = L::begin(walker, state) && walker.is_sound();
    // A candidate may point anywhere.
    (walker.at.status, walker.at.is_invalid) = (0, 0);
    if is_found {
        // It stays so if the caller's loop runs out.
        (walker.state, walker.ending) = (state, Ending::TooDeep as u64);
    }
    is_found
}

/// Finds the next frame. Also says whether its function is new, and has been described.
#[inline(always)]
pub(super) fn find<L: Language, P: ProcessMemory>(
    walker: &mut RuntimeWalker<P>,
    frames: &impl FrameSink,
) -> (Step, bool) {
    [walker.at.function, walker.at.position, walker.at.ends_group] = [0; 3];
    let step = L::step(walker);
    if step != Step::Frame || recall(walker) {
        return (step, false);
    }
    L::identify(walker);
    let is_new = walker.at.function != 0 && !frames.knows(walker.at.function);
    if is_new {
        L::describe(walker);
    }
    (step, is_new)
}

/// Takes the function and the position from an earlier frame at the same site, and
/// says whether there was one. If not, it clears what [`Language::identify`] may leave.
#[inline(always)]
fn recall<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> bool {
    let site = walker.at.site;
    let seen = &walker.seen[slot(site, SEEN_BITS)];
    if seen.site == site {
        (walker.at.function, walker.at.position) = (seen.function, seen.position);
        return true;
    }
    let head = &mut walker.record.head;
    (head.first_line, head.detail, walker.at.position) = (0, 0, NO_POSITION.into());
    false
}

/// Hands on what [`find`] has found, and says whether the walk is over.
#[inline(always)]
pub(super) fn add<P: ProcessMemory>(
    walker: &mut RuntimeWalker<P>,
    frames: &mut impl FrameSink,
    step: Step,
    is_new: bool,
) -> bool {
    if is_new {
        (walker.record.head.kind, walker.record.head.id) = (kind::FUNCTION, walker.at.function);
        walker.record.head.language = walker.runtime.language;
        let used = walker.copy_text(text::NAME, 0);
        let used = walker.copy_text(text::SCOPE, used);
        let used = walker.copy_text(text::FILE, used);
        walker.copy_text(text::LINES, used);
    }
    // Brent's way to find a cycle.
    let at = &mut walker.at;
    let is_cycle = step != Step::End && at.cursor[0] == at.mark && at.mark != 0;
    at.steps += 1;
    if at.steps & at.steps.wrapping_sub(1) == 0 {
        at.mark = at.cursor[0];
    }
    let ending = if walker.at.status < 0 {
        Ending::Unreadable
    } else if walker.at.is_invalid != 0 || is_cycle {
        Ending::Invalid
    } else if step == Step::End {
        Ending::Whole
    } else if is_new && !frames.define(&walker.record) {
        Ending::Unsent
    } else {
        let (site, function, position) = (walker.at.site, walker.at.function, walker.at.position);
        if step == Step::Frame {
            walker.seen[slot(site, SEEN_BITS)] = Seen { site, function, position };
        }
        if function | walker.at.ends_group != 0 {
            frames.push(function, position | walker.at.ends_group);
        }
        return walker.at.reads_left.cast_signed() < 0;
    };
    walker.ending = ending as u64;
    true
}
