//! Perl, built with threads. Its global is `PL_curinterp`.
//!
//! A position is a line. A function's detail is one of [`unnamed`] if it has no name.

use super::function::text;
use super::walk::{ENDS_GROUP, Language, Step};
use super::walker::{ProcessMemory, RuntimeWalker};

fields! {
    INTERPRETER_COP,
    INTERPRETER_STACK,
    INTERPRETER_STACK_INFO,
    /// The innermost `JMPENV`, which is on the stack of the thread that runs the interpreter.
    INTERPRETER_JUMP,
    INFO_STACK,
    INFO_CONTEXTS,
    INFO_PREVIOUS,
    /// The index of the innermost context that is a call, or -1.
    INFO_CALL,
    CONTEXT_SIZE,
    CONTEXT_TYPE,
    CONTEXT_COP,
    CONTEXT_RETURN,
    /// The same as [`INFO_CALL`], before this call.
    CONTEXT_OUTER_CALL,
    CONTEXT_CODE,
    CONTEXT_DEPTH,
    TYPE_MASK,
    TYPE_SUB,
    TYPE_EVAL,
    /// Flags beside the type: of a sub that only stands for a regular expression's code, of a `try`,
    /// and of an `eval` of a string.
    FLAG_FAKE,
    FLAG_TRY,
    FLAG_STRING,
    COP_LINE,
    COP_FILE,
    VALUE_FLAGS,
    VALUE_POINTER,
    VALUE_TYPE_MASK,
    VALUE_TYPE_CODE,
    CODE_FLAGS,
    CODE_FILE,
    CODE_STASH,
    /// The glob, or with [`FLAG_NAMED`] the name itself.
    CODE_GLOB,
    CODE_START,
    FLAG_NAMED,
    FLAG_LEXICAL,
    FLAG_ANONYMOUS,
    OP_TYPE,
    OP_TYPE_MASK,
    OP_STATEMENT,
    GLOB_NAME,
    GLOB_STASH,
    HASH_HAS_NAME,
    HASH_MAX,
    /// Zero before 5.36, where that part of a hash follows its buckets.
    HASH_AUXILIARY,
    AUXILIARY_NAME,
    AUXILIARY_NAME_COUNT,
    KEY_LENGTH,
    KEY_DATA,
    /// In the byte after a key's zero.
    KEY_IS_UTF8,
}

/// The details of functions that have no name.
pub mod unnamed {
    /// An `eval`, or a file that is being required.
    pub const EVAL: u32 = 1;
    /// The main program.
    pub const MAIN: u32 = 2;
}

/// The words of the cursor in a walk. `CALL` is the address of the next context, and is odd if the
/// stack info has none left.
const CALL: usize = 0;
const INFO: usize = 1;
/// The statement that the next frame is at, and that which the frame that was passed last is at.
const NEXT_COP: usize = 2;
const COP: usize = 3;
/// The last frame's code, or one of [`unnamed`].
const CODE: usize = 4;
const CONTEXTS: usize = 5;

/// And in the search.
const TRIED: usize = 2;

/// The C library keeps a thread's keys within this many bytes of its thread pointer: above it on
/// x86-64, and below it on arm64.
const LARGEST_DESCRIPTOR: u64 = 2048;

/// No first thread's stack is larger.
const LARGEST_STACK: u64 = 1 << 32;

pub(super) struct Rules;

impl Language for Rules {
    /// The first interpreter, and then whatever may be the value of the thread's key.
    #[inline(never)]
    fn next_state<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Option<u64> {
        let tried = walker.at.cursor[TRIED];
        walker.at.cursor[TRIED] += 8;
        let place = match tried {
            0 => walker.global(0),
            1..LARGEST_DESCRIPTOR => walker.thread.pointer.wrapping_add(tried),
            _ => walker.thread.pointer.wrapping_sub(tried - LARGEST_DESCRIPTOR),
        };
        let state = walker.word(place);
        walker.at.status = 0;
        (tried < 2 * LARGEST_DESCRIPTOR).then_some(state)
    }

    #[inline(never)]
    fn begin<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, state: u64) -> bool {
        // A thread other than the first has its thread pointer at the top of its stack.
        let (sp, pointer) = (walker.thread.sp, walker.thread.pointer);
        let stack = pointer.wrapping_sub(sp).min(LARGEST_STACK);
        if state == 0 || walker.follow(state, INTERPRETER_JUMP).wrapping_sub(sp) >= stack {
            return false;
        }
        let info = walker.follow(state, INTERPRETER_STACK_INFO);
        if walker.follow(info, INFO_STACK) != walker.follow(state, INTERPRETER_STACK) {
            return false;
        }
        walker.at.cursor[NEXT_COP] = walker.follow(state, INTERPRETER_COP);
        enter(walker, info);
        true
    }

    #[inline(never)]
    fn step<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> Step {
        let (call, info) = (walker.at.cursor[CALL], walker.at.cursor[INFO]);
        if info == 0 {
            return Step::End;
        }
        let cop = walker.at.cursor[NEXT_COP];
        walker.at.cursor[COP] = cop;
        let code = if call % 2 == 0 {
            pass_call(walker, call)
        } else {
            let outer = walker.follow(info, INFO_PREVIOUS);
            if outer != 0 {
                enter(walker, outer);
                return Step::Other;
            }
            (walker.at.cursor[CALL], walker.at.cursor[INFO]) = (0, 0);
            walker.at.ends_group = ENDS_GROUP;
            unnamed::MAIN.into()
        };
        walker.at.cursor[CODE] = code;
        walker.set_site([code, walker.at.cursor[COP]]);
        if code == 0 { Step::Other } else { Step::Frame }
    }

    #[inline(never)]
    fn identify<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
        let (code, cop) = (walker.at.cursor[CODE], walker.at.cursor[COP]);
        let mut file = 0;
        if cop != 0 {
            walker.load(cop, walker.value(COP_FILE) + 8);
            (walker.at.position, file) = (walker.get_u32(COP_LINE).into(), walker.get(COP_FILE));
        }
        let (mut name, mut package) = (0, 0);
        if code <= unnamed::MAIN.into() {
            walker.record.head.detail = code as u32;
        } else {
            walker.load(code, walker.value(VALUE_FLAGS) + 4);
            let kind = u64::from(walker.get_u32(VALUE_FLAGS)) & walker.value(VALUE_TYPE_MASK);
            walker.check(kind == walker.value(VALUE_TYPE_CODE));
            walker.load(walker.loaded(0), walker.value(CODE_FLAGS) + 4);
            if file == 0 {
                file = walker.get(CODE_FILE);
            }
            name = find_name(walker);
            package = find_package(walker);
        }
        find_key(walker, text::NAME, name);
        find_key(walker, text::SCOPE, package);
        walker.set_c_string(text::FILE, file);
        walker.identify_by_texts(0);
    }

    /// A name that fits is kept in Latin-1.
    #[inline(never)]
    fn describe<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) {
        for part in [text::NAME, text::SCOPE] {
            let text = walker.at.texts[part];
            if text.length != 0 {
                walker.load(text.address.wrapping_add(text.length + 1), 1);
                walker.record.head.widths[part] =
                    (walker.loaded(0) & walker.value(KEY_IS_UTF8) == 0).into();
            }
        }
    }
}

#[inline(never)]
fn enter<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, info: u64) {
    walker.load(info, walker.value(INFO_CALL) + 4);
    (walker.at.cursor[INFO], walker.at.cursor[CONTEXTS]) = (info, walker.get(INFO_CONTEXTS));
    go_to_call(walker, walker.get_u32(INFO_CALL));
}

#[inline(always)]
fn go_to_call<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, index: u32) {
    walker.at.cursor[CALL] = if index.cast_signed() < 0 {
        walker.at.cursor[INFO] | 1
    } else {
        walker.at.cursor[CONTEXTS].wrapping_add(u64::from(index) * walker.value(CONTEXT_SIZE))
    };
}

/// Gives the call's code, or zero if `caller` would not show it.
#[inline(always)]
fn pass_call<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, call: u64) -> u64 {
    walker.load_near::<0>(call, walker.value(CONTEXT_SIZE));
    go_to_call(walker, walker.get_u32(CONTEXT_OUTER_CALL));
    let (flags, caller) = (walker.get_u8(CONTEXT_TYPE), walker.get(CONTEXT_COP));
    let kind = flags & walker.value(TYPE_MASK);
    let is_sub = kind == walker.value(TYPE_SUB) && flags & walker.value(FLAG_FAKE) == 0;
    let is_eval = kind == walker.value(TYPE_EVAL) && flags & walker.value(FLAG_TRY) == 0;
    if !is_sub && !is_eval {
        return 0;
    }
    // What C has called has nowhere to return to.
    if walker.get(CONTEXT_RETURN) == 0 && (is_sub || flags & walker.value(FLAG_STRING) != 0) {
        walker.at.ends_group = ENDS_GROUP;
    }
    walker.at.cursor[NEXT_COP] = caller;
    if is_eval {
        return unnamed::EVAL.into();
    }
    // Before a sub's first statement and after its last, the current one is its caller's.
    if walker.at.cursor[COP] == caller && walker.get_u32(CONTEXT_DEPTH) == 0 {
        walker.at.cursor[COP] = 0;
    }
    walker.get(CONTEXT_CODE)
}

/// The code's body must be loaded. It leaves the stash in the cursor's place for the code.
#[inline(never)]
fn find_name<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> u64 {
    let (flags, glob) = (u64::from(walker.get_u32(CODE_FLAGS)), walker.get(CODE_GLOB));
    let (start, is_lexical) = (walker.get(CODE_START), flags & walker.value(FLAG_LEXICAL) != 0);
    walker.at.cursor[CODE] = if is_lexical { 0 } else { walker.get(CODE_STASH) };
    // All anonymous subs have one name, so their first statements tell them apart.
    if flags & walker.value(FLAG_ANONYMOUS) != 0 && start != 0 {
        let kind = walker.follow(start, OP_TYPE) & walker.value(OP_TYPE_MASK);
        if kind == walker.value(OP_STATEMENT) {
            walker.record.head.first_line = walker.follow(start, COP_LINE) as u32;
        }
    }
    if flags & walker.value(FLAG_NAMED) != 0 || glob == 0 {
        return glob;
    }
    let body = walker.word(glob);
    walker.at.cursor[CODE] = walker.follow(body, GLOB_STASH);
    walker.follow(body, GLOB_NAME)
}

/// The name of the stash that [`find_name`] has left.
#[inline(never)]
fn find_package<P: ProcessMemory>(walker: &mut RuntimeWalker<P>) -> u64 {
    let stash = walker.at.cursor[CODE];
    if stash == 0 {
        return 0;
    }
    walker.load(stash, walker.value(VALUE_POINTER) + 8);
    if u64::from(walker.get_u32(VALUE_FLAGS)) & walker.value(HASH_HAS_NAME) == 0 {
        return 0;
    }
    let (body, buckets) = (walker.loaded(0), walker.get(VALUE_POINTER));
    let auxiliary = match walker.value(HASH_AUXILIARY) {
        0 => buckets.wrapping_add(walker.follow(body, HASH_MAX).wrapping_add(1).wrapping_mul(8)),
        offset => body.wrapping_add(offset),
    };
    walker.load(auxiliary, walker.value(AUXILIARY_NAME_COUNT) + 4);
    let name = walker.get(AUXILIARY_NAME);
    if name == 0 || walker.get_u32(AUXILIARY_NAME_COUNT) == 0 { name } else { walker.word(name) }
}

#[inline(never)]
fn find_key<P: ProcessMemory>(walker: &mut RuntimeWalker<P>, part: usize, key: u64) {
    if walker.is_new_text(part, key) {
        walker.load_with_text(key, walker.value(KEY_DATA));
        let length = walker.get_u32(KEY_LENGTH).into();
        walker.set_inner_text(part, key, walker.value(KEY_DATA), length);
    }
}
