//! PHP, built without thread safety. Its global is `executor_globals`.
//!
//! A position is a line. The detail of a file's code tells how it was included.

use super::function::text;
use super::walk::{ENDS_GROUP, Language, Step};
use super::walker::{ProcessMemory, RuntimeWalker};

fields! {
    GLOBALS_FRAME,
    FRAME_SIZE,
    FRAME_PREVIOUS,
    FRAME_FUNCTION,
    FRAME_INSTRUCTION,
    FRAME_FLAGS,
    FLAG_TOP,
    FRAME_THIS,
    GENERATOR_FRAME,
    /// The generator that this one yields from.
    GENERATOR_INNER,
    /// The frame that stands for those that yield from others.
    GENERATOR_PLACEHOLDER,
    FUNCTION_TYPE,
    TYPE_INTERNAL,
    TYPE_USER,
    TYPE_EVAL,
    FUNCTION_NAME,
    FUNCTION_CLASS,
    FUNCTION_FILE,
    FUNCTION_FIRST_LINE,
    FUNCTION_INSTRUCTIONS,
    FUNCTION_LENGTH,
    INSTRUCTION_SIZE,
    INSTRUCTION_LINE,
    INSTRUCTION_CODE,
    CODE_INCLUDE,
    /// Which kind of inclusion it is.
    INSTRUCTION_KIND,
    CLASS_NAME,
    STRING_LENGTH,
    STRING_DATA,
}

/// The words of the cursor in a walk.
const FRAME: usize = 0;
const FUNCTION: usize = 1;
/// The frame's instruction as it was last saved, and as it is in a register.
const SAVED: usize = 2;
const PINNED: usize = 3;
/// At a placeholder: the outermost generator, the one that is being looked at, the one whose frame was
/// passed last, and the frame that follows them all.
const OUTERMOST: usize = 4;
const CANDIDATE: usize = 5;
const PASSED: usize = 6;
const AFTER: usize = 7;

/// And in the search.
const IS_TRIED: usize = 2;

pub(super) struct Rules;

impl Language for Rules {
    #[inline(always)]
    fn next_state<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Option<u64> {
        (core::mem::replace(&mut walker.at.cursor[IS_TRIED], 1) == 0).then(|| walker.global(0))
    }

    #[inline(always)]
    fn begin<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, state: u64) -> bool {
        walker.at.cursor[FRAME] = walker.follow(state, GLOBALS_FRAME);
        // Other threads are an extension's.
        walker.thread.is_leader != 0 && walker.at.cursor[FRAME] != 0
    }

    #[inline(never)]
    fn step<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Step {
        let is_delegating = walker.at.cursor[OUTERMOST] != 0;
        let frame = if is_delegating { next_delegating(walker) } else { walker.at.cursor[FRAME] };
        if frame == 0 {
            return if is_delegating { Step::Other } else { Step::End };
        }
        walker.load_near::<0>(frame, walker.value(FRAME_SIZE));
        let (function, saved) = (walker.get(FRAME_FUNCTION), walker.get(FRAME_INSTRUCTION));
        if !is_delegating {
            walker.at.cursor[FRAME] = walker.get(FRAME_PREVIOUS);
            let this = walker.get(FRAME_THIS);
            if function == 0 && this.wrapping_add(walker.value(GENERATOR_PLACEHOLDER)) == frame {
                let after = core::mem::take(&mut walker.at.cursor[FRAME]);
                walker.at.cursor[OUTERMOST..].copy_from_slice(&[this, this, 0, after]);
            }
            // An internal function runs no loop.
            if function != 0
                && u64::from(walker.get_u32(FRAME_FLAGS)) & walker.value(FLAG_TOP) != 0
                && !is_internal(walker, function)
            {
                walker.at.ends_group = ENDS_GROUP;
            }
        }
        if function == 0 {
            return Step::Other;
        }
        let [pinned_frame, instruction] = walker.thread.pinned;
        let pinned = if walker.at.steps == 0 && pinned_frame == frame { instruction } else { 0 };
        [walker.at.cursor[FUNCTION], walker.at.cursor[SAVED], walker.at.cursor[PINNED]] =
            [function, saved, pinned];
        walker.set_site([function, saved, pinned]);
        Step::Frame
    }

    #[inline(never)]
    fn identify<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
        let function = walker.at.cursor[FUNCTION];
        walker.load(function, walker.value(FUNCTION_CLASS) + 8);
        let (name, class) = (walker.get(FUNCTION_NAME), walker.get(FUNCTION_CLASS));
        let (kind, mut file) = (walker.get_u8(FUNCTION_TYPE), 0);
        if kind != walker.value(TYPE_INTERNAL) {
            walker.check(kind == walker.value(TYPE_USER) || kind == walker.value(TYPE_EVAL));
            walker.load(function, walker.value(FUNCTION_FIRST_LINE) + 4);
            file = walker.get(FUNCTION_FILE);
            walker.record.head.first_line = walker.get_u32(FUNCTION_FIRST_LINE);
            find_line(walker);
            if name == 0 {
                find_inclusion(walker);
            }
        } else if name == 0 {
            // The frame at the bottom of a fiber.
            return;
        }
        // A file that a method includes has the method's class.
        let class = if class == 0 || name == 0 { 0 } else { walker.follow(class, CLASS_NAME) };
        find_string(walker, text::NAME, name);
        find_string(walker, text::SCOPE, class);
        find_string(walker, text::FILE, file);
        walker.identify_by_texts(0);
    }
}

#[inline(always)]
fn is_internal<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, function: u64) -> bool {
    walker.follow(function, FUNCTION_TYPE) & 0xFF == walker.value(TYPE_INTERNAL)
}

/// The frame of the next generator outwards, or zero if it has yet to be found. Each knows only the
/// one that it yields from, so the search starts from the outermost every time.
#[inline(never)]
fn next_delegating<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> u64 {
    let (outermost, candidate) = (walker.at.cursor[OUTERMOST], walker.at.cursor[CANDIDATE]);
    let inner = walker.follow(candidate, GENERATOR_INNER);
    let is_next = match walker.at.cursor[PASSED] {
        // The innermost is running, and so has been passed.
        0 => walker.follow(inner, GENERATOR_INNER) == 0,
        passed => inner == passed,
    };
    if !is_next {
        walker.at.cursor[CANDIDATE] = inner;
        return 0;
    }
    (walker.at.cursor[PASSED], walker.at.cursor[CANDIDATE]) = (candidate, outermost);
    if candidate == outermost {
        (walker.at.cursor[OUTERMOST], walker.at.cursor[FRAME]) = (0, walker.at.cursor[AFTER]);
    }
    walker.follow(candidate, GENERATOR_FRAME)
}

/// Sets the detail of a file's code, from the instruction that its caller is at.
#[inline(never)]
fn find_inclusion<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
    if walker.at.cursor[FRAME] == 0 {
        return;
    }
    walker.load_near::<0>(walker.at.cursor[FRAME], walker.value(FRAME_SIZE));
    let (function, instruction) = (walker.get(FRAME_FUNCTION), walker.get(FRAME_INSTRUCTION));
    if function != 0 && !is_internal(walker, function) {
        walker.load(instruction, walker.value(INSTRUCTION_SIZE));
        if walker.get_u8(INSTRUCTION_CODE) == walker.value(CODE_INCLUDE) {
            walker.record.head.detail = walker.get_u32(INSTRUCTION_KIND);
        }
    }
}

/// The function must be loaded. A frame that has yet to save an instruction has no line.
#[inline(always)]
fn find_line<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
    let first = walker.get(FUNCTION_INSTRUCTIONS);
    let length = u64::from(walker.get_u32(FUNCTION_LENGTH)) * walker.value(INSTRUCTION_SIZE);
    let mut instruction = walker.at.cursor[PINNED];
    if instruction.wrapping_sub(first) >= length {
        instruction = walker.at.cursor[SAVED];
    }
    if instruction.wrapping_sub(first) < length {
        walker.at.position = (walker.follow(instruction, INSTRUCTION_LINE) as u32).into();
    }
}

#[inline(never)]
fn find_string<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, part: usize, string: u64) {
    if walker.is_new_text(part, string) {
        walker.load_with_text(string, walker.value(STRING_DATA));
        walker.set_inner_text(part, string, walker.value(STRING_DATA), walker.get(STRING_LENGTH));
    }
}
