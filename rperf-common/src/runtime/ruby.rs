//! `CRuby`. A thread's execution context is one of the file's thread-local variables.
//!
//! A position is a line. Methods that are written in C have no frames here.

use super::function::text;
use super::walk::{ENDS_GROUP, Language, Step};
use super::walker::{ProcessMemory, RuntimeWalker};

fields! {
    /// Nonzero from 3.4 on, where a backtrace names a method's class and merges a `rescue` with its method.
    IS_QUALIFIED,
    CONTEXT_STACK,
    CONTEXT_STACK_WORDS,
    CONTEXT_FRAME,
    CONTEXT_THREAD,
    THREAD_CONTEXT,
    FRAME_SIZE,
    FRAME_PC,
    FRAME_ISEQ,
    FRAME_ENVIRONMENT,
    FLAG_LOCAL,
    FLAG_FINISH,
    FLAG_CFRAME,
    MAGIC_MASK,
    MAGIC_TOP,
    MAGIC_DUMMY,
    MAGIC_RESCUE,
    /// The bits of an object's flags that tell its type, and those that tell which kind of internal object it is.
    TYPE_MASK,
    KIND_MASK,
    TYPE_STRING,
    TYPE_CLASS,
    TYPE_MODULE,
    KIND_ISEQ,
    KIND_METHOD,
    KIND_SVAR,
    ISEQ_BODY,
    BODY_TYPE,
    TYPE_EVAL,
    BODY_PARENT,
    BODY_WORDS,
    BODY_CODE,
    BODY_PATH,
    BODY_LABEL,
    BODY_BASE_LABEL,
    BODY_FIRST_LINE,
    /// One before 3.2, where that line is a tagged integer.
    FIRST_LINE_SHIFT,
    BODY_INFO,
    BODY_INFO_COUNT,
    BODY_INFO_RANKS,
    INFO_SIZE,
    SVAR_METHOD,
    METHOD_OWNER,
    FLAG_SINGLETON,
    CLASS_ATTACHED,
    CLASS_PATH,
    STRING_ON_HEAP,
    STRING_EMBEDDED,
    /// In 3.1, the flags hold the length of an embedded string.
    STRING_LENGTH_MASK,
    STRING_LENGTH_SHIFT,
    ARRAY_IS_EMBEDDED,
    ARRAY_EMBEDDED,
    ARRAY_POINTER,
}

/// Set in a function's detail if its scope is the object whose singleton class has the method.
pub const IS_SINGLETON: u32 = 1 << 31;

/// Set in a function's detail from 3.4 on. The bits below are the length of its method's own name,
/// which ends its label.
pub const HAS_CLASSES: u32 = 1 << 30;

/// The words of the cursor in a walk.
const FRAME: usize = 0;
const LAST_FRAME: usize = 1;
const ISEQ: usize = 2;
const PC: usize = 3;
const METHOD: usize = 4;
const IS_MERGED: usize = 5;

/// And in the search.
const LOCALS: usize = 2;
const TRIED: usize = 3;

/// In every version, as the generator of the offsets checks.
const STRING_LENGTH: u64 = 16;
const STRING_POINTER: u64 = 24;
const SMALLEST_OBJECT: u64 = 40;

/// In words.
const LARGEST_STACK: u64 = 1 << 28;

/// Blocks that nest deeper get no class.
const DEEPEST_BLOCK: usize = 8;

pub(super) struct Rules;

impl Language for Rules {
    #[inline(never)]
    fn next_state<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Option<u64> {
        let tried = walker.at.cursor[TRIED];
        if tried == 0 {
            walker.at.cursor[LOCALS] = walker.thread_locals();
        }
        walker.at.cursor[TRIED] += 8;
        (tried < walker.runtime.locals.size.into())
            .then_some(walker.at.cursor[LOCALS].wrapping_add(tried))
    }

    /// `state` is the variable, since each fiber has a context of its own.
    #[inline(never)]
    fn begin<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, state: u64) -> bool {
        let context = walker.word(state);
        walker.load(context, walker.value(CONTEXT_THREAD) + 8);
        let stack = walker.get(CONTEXT_STACK);
        let end = stack.wrapping_add(walker.get(CONTEXT_STACK_WORDS).wrapping_mul(8));
        let frame = walker.get(CONTEXT_FRAME);
        // The outermost frame is a dummy.
        (walker.at.cursor[FRAME], walker.at.cursor[LAST_FRAME]) =
            (frame, end.wrapping_sub(walker.value(FRAME_SIZE)));
        // A thread and its context point to each other, at the same offset in some versions.
        walker.get(CONTEXT_STACK_WORDS) < LARGEST_STACK
            && (stack..end).contains(&frame)
            && walker.follow(walker.get(CONTEXT_THREAD), THREAD_CONTEXT) == context
    }

    #[inline(never)]
    fn step<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Step {
        let frame = walker.at.cursor[FRAME];
        if frame >= walker.at.cursor[LAST_FRAME] {
            return Step::End;
        }
        walker.at.cursor[FRAME] = frame.wrapping_add(walker.value(FRAME_SIZE));
        walker.load_near::<0>(frame, walker.value(FRAME_SIZE));
        (walker.at.cursor[ISEQ], walker.at.cursor[PC]) =
            (walker.get(FRAME_ISEQ), walker.get(FRAME_PC));
        if walker.at.cursor[ISEQ] == 0 {
            return Step::Other;
        }
        load_environment(walker, walker.get(FRAME_ENVIRONMENT));
        let flags = walker.loaded(16);
        let magic = flags & walker.value(MAGIC_MASK);
        // A file is compiled under a dummy frame, and an extension loaded under a top frame that runs nothing.
        if flags & walker.value(FLAG_CFRAME) != 0
            || magic == walker.value(MAGIC_DUMMY)
            || magic == walker.value(MAGIC_TOP) && walker.at.cursor[PC] == 0
        {
            return Step::Other;
        }
        if flags & walker.value(FLAG_FINISH) != 0 {
            walker.at.ends_group = ENDS_GROUP;
        }
        if walker.value(IS_QUALIFIED) != 0 {
            let is_merged = walker.at.cursor[IS_MERGED] != 0;
            walker.at.cursor[IS_MERGED] = (magic == walker.value(MAGIC_RESCUE)).into();
            if is_merged {
                return Step::Other;
            }
            walker.at.cursor[METHOD] = method_of_environment(walker);
        }
        walker.set_site([ISEQ, PC, METHOD].map(|word| walker.at.cursor[word]));
        Step::Frame
    }

    #[inline(never)]
    fn identify<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
        walker.load(walker.at.cursor[ISEQ], walker.value(ISEQ_BODY) + 8);
        walker.check(walker.loaded(0) & walker.value(KIND_MASK) == walker.value(KIND_ISEQ));
        walker.load(walker.get(ISEQ_BODY), walker.value(BODY_PARENT) + 8);
        let (mut label, base_label) = (walker.get(BODY_LABEL), walker.get(BODY_BASE_LABEL));
        let is_eval = u64::from(walker.get_u32(BODY_TYPE)) == walker.value(TYPE_EVAL);
        // From 3.4 on, an `eval` has the name of the code that it is in.
        if is_eval && walker.value(IS_QUALIFIED) != 0 && walker.get(BODY_PARENT) != 0 {
            let parent = walker.follow(walker.get(BODY_PARENT), ISEQ_BODY);
            label = walker.follow(parent, BODY_LABEL);
        }
        let path = walker.get(BODY_PATH);
        walker.record.head.first_line =
            walker.get_u32(BODY_FIRST_LINE) >> (walker.value(FIRST_LINE_SHIFT) & 1);
        find_line(walker);
        find_string(walker, text::NAME, label);
        find_string(walker, text::FILE, path);
        if walker.value(IS_QUALIFIED) != 0 {
            let mut length = walker.at.texts[text::NAME].length;
            if base_label != label {
                length = walker.word(base_label.wrapping_add(STRING_LENGTH));
            }
            walker.record.head.detail = HAS_CLASSES | (length as u32 % HAS_CLASSES);
            let class = find_class(walker);
            find_string(walker, text::SCOPE, class);
        }
        walker.identify_by_texts(0);
    }
}

/// An environment's last three words are its method or the like, the outer environment, and its flags.
#[inline(always)]
fn load_environment<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, environment: u64) {
    walker.load_near::<1>(environment.wrapping_sub(16), 24);
}

/// What the method's own environment has in the place for its method entry, or zero.
#[inline(never)]
fn method_of_environment<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> u64 {
    for _ in 0..DEEPEST_BLOCK {
        if walker.loaded(16) & walker.value(FLAG_LOCAL) != 0 {
            return walker.loaded(0);
        }
        load_environment(walker, walker.loaded(8) & !3);
    }
    0
}

/// The string that names the class of the frame's method, or zero.
#[inline(never)]
fn find_class<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> u64 {
    let mut method = walker.at.cursor[METHOD];
    if method != 0 && walker.word(method) & walker.value(KIND_MASK) == walker.value(KIND_SVAR) {
        method = walker.follow(method, SVAR_METHOD);
    }
    if method == 0 {
        return 0;
    }
    walker.load(method, walker.value(METHOD_OWNER) + 8);
    if walker.loaded(0) & walker.value(KIND_MASK) != walker.value(KIND_METHOD) {
        return 0;
    }
    let mut owner = walker.get(METHOD_OWNER);
    let mut flags = walker.word(owner);
    if flags & walker.value(TYPE_MASK) == walker.value(TYPE_CLASS)
        && flags & walker.value(FLAG_SINGLETON) != 0
    {
        walker.record.head.detail |= IS_SINGLETON;
        owner = walker.follow(owner, CLASS_ATTACHED);
        flags = walker.word(owner);
    }
    let kind = flags & walker.value(TYPE_MASK);
    let is_named = kind == walker.value(TYPE_CLASS) || kind == walker.value(TYPE_MODULE);
    if is_named { walker.follow(owner, CLASS_PATH) } else { 0 }
}

/// The body must be loaded. Where YJIT has yet to store a frame's `pc`, it has no line.
#[inline(never)]
fn find_line<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
    let next = walker.at.cursor[PC].wrapping_sub(walker.get(BODY_CODE)) / 8;
    let (table, count) = (walker.get(BODY_INFO), u64::from(walker.get_u32(BODY_INFO_COUNT)));
    if next > walker.get_u32(BODY_WORDS).into() {
        return;
    }
    let ranks = walker.get(BODY_INFO_RANKS);
    let rank =
        if count > 1 && ranks != 0 { rank(walker, ranks, next.saturating_sub(1)) } else { 1 };
    if rank.wrapping_sub(1) < count {
        walker.load(table.wrapping_add((rank - 1).wrapping_mul(walker.value(INFO_SIZE))), 4);
        walker.at.position = (walker.loaded(0) as u32).into();
    }
}

/// How many entries of the line table start at or before that word of the code. Ruby keeps this as a
/// succinct bit vector: 54 ranks of 7 bits, and then blocks of 512 bits, each with the rank at its
/// start and at each of its later words.
#[inline(always)]
fn rank<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, ranks: u64, word: u64) -> u64 {
    let Some(bit) = word.checked_sub(54) else {
        return walker.word(ranks.wrapping_add(word / 9 * 8)) >> (word % 9 * 7) & 0x7F;
    };
    walker.load(ranks.wrapping_add(48 + bit / 512 * 80), 80);
    let part = bit % 512 / 64;
    let earlier = if part == 0 { 0 } else { walker.loaded(8) >> (9 * (part - 1)) & 0x1FF };
    let within = (walker.loaded(16 + 8 * part) << (63 - bit % 64)).count_ones();
    u64::from(walker.loaded(0) as u32) + earlier + u64::from(within)
}

/// A path may be an array, of the path as it was given and the real one.
#[inline(never)]
fn find_string<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, part: usize, mut string: u64) {
    if !walker.is_new_text(part, string) {
        return;
    }
    walker.load_with_text(string, SMALLEST_OBJECT);
    if part == text::FILE && walker.loaded(0) & walker.value(TYPE_MASK) != walker.value(TYPE_STRING)
    {
        string = if walker.loaded(0) & walker.value(ARRAY_IS_EMBEDDED) == 0 {
            walker.word(walker.get(ARRAY_POINTER))
        } else {
            walker.get(ARRAY_EMBEDDED)
        };
        walker.load_with_text(string, SMALLEST_OBJECT);
    }
    let flags = walker.loaded(0);
    walker.check(flags & walker.value(TYPE_MASK) == walker.value(TYPE_STRING));
    let mut length = walker.loaded(STRING_LENGTH);
    if flags & walker.value(STRING_ON_HEAP) != 0 {
        return walker.set_text(part, walker.loaded(STRING_POINTER), length);
    }
    if walker.value(STRING_LENGTH_MASK) != 0 {
        length =
            (flags & walker.value(STRING_LENGTH_MASK)) >> (walker.value(STRING_LENGTH_SHIFT) % 32);
    }
    walker.set_inner_text(part, string, walker.value(STRING_EMBEDDED), length);
}
