//! `CPython`. Its globals are `_PyRuntime` and `PyCode_Type`.
//!
//! A position is a byte of the bytecode. A function's detail is the minor version, which tells the
//! form of its line table.

use super::function::text;
use super::walk::{ENDS_GROUP, Language, Step};
use super::walker::{ProcessMemory, RuntimeWalker};
use crate::hash::mix;

fields! {
    MINOR,
    RUNTIME_INTERPRETERS,
    INTERPRETER_NEXT,
    INTERPRETER_THREADS,
    /// From 3.14 on, it counts the code objects that have been freed.
    INTERPRETER_GENERATION,
    THREAD_INTERPRETER,
    THREAD_NEXT,
    THREAD_ID,
    /// The current frame. In 3.11 and 3.12, the `_PyCFrame` that points to it.
    THREAD_FRAME,
    CFRAME_FRAME,
    FRAME_SIZE,
    FRAME_PREVIOUS,
    FRAME_CODE,
    /// An index before 3.11, and then a pointer.
    FRAME_INSTRUCTION,
    /// In 3.11.
    FRAME_IS_ENTRY,
    FRAME_OWNER,
    /// From 3.12 on, a frame with this owner or a later one marks a call of the interpreter's loop.
    ENTRY_OWNER,
    /// In free-threaded builds from 3.14 on, each thread may have a copy of the bytecode.
    FRAME_COPY,
    CODE_COPIES,
    COPIES_ENTRIES,
    CODE_SIZE,
    CODE_NAME,
    CODE_FILE,
    CODE_LINES,
    CODE_FIRST_LINE,
    CODE_BYTECODE,
    CODE_FIRST_TRACEABLE,
    /// From 3.12 on. It is never given out twice.
    CODE_VERSION,
    OBJECT_TYPE,
    OBJECT_SIZE,
    BYTES_DATA,
    STRING_LENGTH,
    STRING_STATE,
    /// Where the characters of an ASCII string are, and where those of another.
    STRING_ASCII_DATA,
    STRING_OTHER_DATA,
    STATE_IS_COMPACT,
    STATE_IS_ASCII,
    STATE_WIDTH_SHIFT,
}

/// The words of the cursor in a walk.
const FRAME: usize = 0;
const CODE: usize = 1;
const INSTRUCTION: usize = 2;
const COPY: usize = 3;
const CODE_TYPE: usize = 4;

/// And in the search.
const NEXT_THREAD: usize = 5;
const INTERPRETER: usize = 6;
/// With subinterpreters, a thread has a state in each that it has entered, and the walk goes through all.
const HAS_SEVERAL: usize = 7;

/// A `pthread_t` is the thread pointer on x86-64, and less than this far below it on arm64.
const LARGEST_DESCRIPTOR: u64 = 4096;

/// From 3.14 on, a reference on the stack has a tag in these bits.
const TAG: u64 = 3;

pub(super) struct Rules;

impl Language for Rules {
    #[inline(never)]
    fn next_state<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Option<u64> {
        let mut thread = walker.at.cursor[NEXT_THREAD];
        if thread == 0 {
            let interpreter = match walker.at.cursor[INTERPRETER] {
                0 => newest_interpreter(walker),
                last => walker.follow(last, INTERPRETER_NEXT),
            };
            let interpreter = Some(interpreter).filter(|&it| it != 0)?;
            walker.at.cursor[INTERPRETER] = interpreter;
            thread = walker.follow(interpreter, INTERPRETER_THREADS);
        } else {
            // The runtime may still list the threads of the parent of a fork.
            walker.thread.is_alone = 0;
        }
        walker.at.cursor[NEXT_THREAD] =
            if thread == 0 { 0 } else { walker.follow(thread, THREAD_NEXT) };
        Some(thread)
    }

    #[inline(never)]
    fn begin<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, state: u64) -> bool {
        // A state from an earlier walk may no longer be the thread's innermost.
        if state == 0
            || walker.at.cursor[INTERPRETER] == 0 && {
                newest_interpreter(walker);
                walker.at.cursor[HAS_SEVERAL] != 0
            }
        {
            return false;
        }
        // The id comes after the other fields.
        walker.load(state, walker.value(THREAD_ID) + 8);
        if walker.thread.pointer.wrapping_sub(walker.get(THREAD_ID)) >= LARGEST_DESCRIPTOR
            && (walker.thread.is_alone == 0 || walker.get(THREAD_NEXT) != 0)
        {
            return false;
        }
        let mut frame = walker.get(THREAD_FRAME);
        if walker.value(INTERPRETER_GENERATION) != 0 {
            let interpreter = walker.get(THREAD_INTERPRETER);
            let generation = walker.follow(interpreter, INTERPRETER_GENERATION);
            let parts = [walker.at.epoch, interpreter, generation];
            walker.at.serial = parts.iter().fold(walker.at.seed, |hash, &part| mix(hash, part));
        }
        if matches!(walker.value(MINOR), 11 | 12) {
            frame = walker.follow(frame, CFRAME_FRAME);
        }
        walker.at.cursor[FRAME] = frame;
        walker.at.cursor[CODE_TYPE] = walker.global(1);
        frame != 0
    }

    #[inline(always)]
    fn step<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Step {
        if walker.at.cursor[FRAME] == 0 {
            let has_several = walker.at.cursor[HAS_SEVERAL] != 0;
            let Some(state) = has_several.then(|| Self::next_state(walker)).flatten() else {
                return Step::End;
            };
            Self::begin(walker, state);
            return Step::Other;
        }
        // Before 3.11 each frame is an object of its own.
        if walker.value(MINOR) <= 10 {
            walker.load(walker.at.cursor[FRAME], walker.value(FRAME_SIZE));
        } else {
            walker.load_near::<0>(walker.at.cursor[FRAME], walker.value(FRAME_SIZE));
        }
        walker.at.cursor[FRAME] = walker.get(FRAME_PREVIOUS);
        let mut instruction = walker.get(FRAME_INSTRUCTION);
        match walker.value(MINOR) {
            ..=10 => {
                instruction = walker.get_u32(FRAME_INSTRUCTION).into();
                walker.at.ends_group = ENDS_GROUP;
            }
            11 => walker.at.ends_group = (walker.get_u8(FRAME_IS_ENTRY) & 1) * ENDS_GROUP,
            _ if walker.get_u8(FRAME_OWNER) >= walker.value(ENTRY_OWNER) => {
                // From 3.15 on, the last is there even if no loop runs.
                if walker.value(MINOR) < 15 || walker.at.cursor[FRAME] != 0 {
                    walker.at.ends_group = ENDS_GROUP;
                }
                return Step::Other;
            }
            _ => {}
        }
        let code = walker.get(FRAME_CODE) & !TAG;
        (walker.at.cursor[CODE], walker.at.cursor[INSTRUCTION]) = (code, instruction);
        walker.at.cursor[COPY] = walker.get_u32(FRAME_COPY).into();
        walker.set_site([code, instruction]);
        Step::Frame
    }

    #[inline(always)]
    fn identify<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
        let code = walker.at.cursor[CODE];
        walker.load(code, walker.value(CODE_SIZE));
        walker.check(walker.get(OBJECT_TYPE) == walker.at.cursor[CODE_TYPE]);
        if !find_position(walker) {
            return;
        }
        let version =
            if walker.value(CODE_VERSION) == 0 { 0 } else { walker.get_u32(CODE_VERSION) };
        if version == 0 {
            let lines = walker.get(CODE_LINES);
            find_texts(walker);
            walker.identify_by_texts(code ^ lines.rotate_left(32));
        } else {
            walker.at.function = mix(mix(walker.at.seed, code), version.into());
        }
    }

    #[inline(never)]
    fn describe<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
        walker.load(walker.at.cursor[CODE], walker.value(CODE_SIZE));
        let lines = walker.get(CODE_LINES);
        find_texts(walker);
        walker.at.texts[text::LINES].address = lines.wrapping_add(walker.value(BYTES_DATA));
        let status = walker.at.status;
        walker.at.texts[text::LINES].length = walker.follow(lines, OBJECT_SIZE);
        // A name is worth having without its lines.
        walker.at.status = status;
    }
}

/// It also sets [`HAS_SEVERAL`]. The pointer to the main interpreter follows that to the newest.
#[inline(always)]
fn newest_interpreter<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> u64 {
    let list = walker.global(0).wrapping_add(walker.value(RUNTIME_INTERPRETERS));
    walker.load(list, 16);
    walker.at.cursor[HAS_SEVERAL] = walker.loaded(0) ^ walker.loaded(8);
    walker.loaded(0)
}

/// Says whether a traceback would show the frame. The code object must be loaded.
#[inline(always)]
fn find_position<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> bool {
    let (minor, instruction) = (walker.value(MINOR), walker.at.cursor[INSTRUCTION]);
    if minor <= 10 {
        // It is -1 before the first instruction.
        let index = (instruction as u32).cast_signed().max(0).cast_unsigned();
        walker.at.position = if minor == 9 { index } else { index.wrapping_mul(2) }.into();
        return true;
    }
    let mut start = walker.at.cursor[CODE].wrapping_add(walker.value(CODE_BYTECODE));
    if walker.value(CODE_COPIES) != 0 && walker.at.cursor[COPY] != 0 {
        let entry = walker.get(CODE_COPIES).wrapping_add(8 * walker.at.cursor[COPY]);
        start = walker.follow(entry, COPIES_ENTRIES);
    }
    let position = instruction.wrapping_sub(start);
    if position / 2 < walker.get(OBJECT_SIZE) {
        walker.at.position = (position as u32).into();
    }
    let is_known = walker.value(CODE_FIRST_TRACEABLE) != 0;
    !is_known || position / 2 >= walker.get_u32(CODE_FIRST_TRACEABLE).into()
}

/// The code object must be loaded.
#[inline(always)]
fn find_texts<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
    let (name, file) = (walker.get(CODE_NAME), walker.get(CODE_FILE));
    walker.record.head.first_line = walker.get_u32(CODE_FIRST_LINE);
    walker.record.head.detail = walker.value(MINOR) as u32;
    if walker.is_new_text(text::NAME, name) {
        find_string(walker, text::NAME, name);
    }
    if walker.is_new_text(text::FILE, file) {
        find_string(walker, text::FILE, file);
    }
}

#[inline(never)]
fn find_string<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, part: usize, string: u64) {
    walker.load_with_text(string, walker.value(STRING_ASCII_DATA));
    let state = u64::from(walker.get_u32(STRING_STATE));
    walker.check(state & walker.value(STATE_IS_COMPACT) != 0);
    let width = state >> (walker.value(STATE_WIDTH_SHIFT) % 32) & 7;
    let mut data = walker.value(STRING_ASCII_DATA);
    if state & walker.value(STATE_IS_ASCII) == 0 {
        data = walker.value(STRING_OTHER_DATA);
    }
    walker.record.head.widths[part % 4] = width as u32;
    walker.set_inner_text(part, string, data, walker.get(STRING_LENGTH).wrapping_mul(width));
}
