//! V8, built without pointer compression. Every frame keeps a frame pointer, and has its function or
//! else a marker of its type below that.
//!
//! A position is an offset in a `BytecodeArray`, or the address of an instruction.

use super::reader::{PIECE, Reader, SampledThread};
use super::stepper::{JitEntry, Site, Step, Stepper, known};
use super::unit::{position, special, tier};
use crate::hash::{mix, pair};

// The offsets of fields are from an object's start, which is one before a pointer to it.
fields! {
    MAP_TYPE,
    /// The type of the object that holds instructions, and the bytes of it before them.
    STREAM_TYPE,
    STREAM_HEADER,
    /// Zero if that object is the `Code` itself.
    STREAM_CODE,
    CODE_FLAGS,
    CODE_LENGTH,
    /// What it takes to deoptimise the code, or the bytecode that it follows.
    CODE_DATA,
    KIND_BASELINE,
    DATA_OPTIMISATION,
    DATA_FUNCTION,
    /// Zero if the function is not wrapped.
    WRAPPER_FUNCTION,
    CLOSURE_FUNCTION,
    FUNCTION_SCRIPT,
    FUNCTION_LITERAL,
    SCRIPT_ID,
    /// The types of WebAssembly's frames lie between these.
    FRAME_EXIT,
    FRAME_INTERPRETED,
}

/// The offset of a `SharedFunctionInfo`'s bytecode or baseline code. A builtin has no pointer there.
pub const FUNCTION_DATA: u64 = 8;

/// The words of [`Reader::found`]: a function's data, and a `Code` with its function and its length.
const DATA: usize = 0;
/// See above.
pub const CODE: usize = 1;
const FUNCTION: usize = 2;
const LENGTH: usize = 3;

/// The words of a frame, from the frame pointer.
const MARKER: i64 = -1;
const CLOSURE: i64 = -2;
const BYTECODE: i64 = -4;
const OFFSET: i64 = -5;

const KIND_BUILTIN: u64 = 2;
const KIND_REGEXP: u64 = 3;
/// The bits of a `Code`'s flags that are its kind.
pub const KIND_MASK: u64 = 15;

/// Instructions start at a multiple of this.
const ALIGNMENT: u64 = 32;

/// Values of [`Site::code`] that are no start of instructions.
const BUILTIN: u64 = 1;
const UNSEARCHED: u64 = 2;
const NO_OBJECT: u64 = 3;
/// A copy of the interpreter's entry, which a perf map names after its function.
const COPY: u64 = 4;

/// The words of a search: the address that it goes back from, and whether it has ended.
const NEXT: usize = 0;
const HAS_ENDED: usize = 1;

/// A search goes back this far. The largest baseline code of the TypeScript compiler is a third of it.
const LONGEST_CODE: u64 = 1 << 20;

/// A function is looked at afresh after 8 ms. Within that time of having run, its code would have to be
/// collected, and another's put at all of its addresses.
const EPOCH_BITS: u32 = 23;

#[inline(always)]
pub(super) fn step<T: SampledThread>(stepper: &mut Stepper, target: T) -> Step {
    let key = stepper.key(stepper.at.site / ALIGNMENT);
    if stepper.at.search[NEXT] != 0 {
        return search(stepper, target, key);
    } else if stepper.site(key).key != key {
        let code = match stepper.at.entry {
            0 => return Step::Foreign,
            entry if entry == JitEntry::Builtin as u64 => BUILTIN,
            _ => UNSEARCHED,
        };
        *stepper.site(key) = Site { key, code, id: 0, check: 0 };
    }
    let fp = stepper.at.fp;
    if fp < stepper.at.sp
        || !stepper.cover(target, fp.wrapping_add_signed(8 * OFFSET), fp.wrapping_add(16))
    {
        return Step::Lost;
    }
    stepper.at.epoch = pair(stepper.at.time >> EPOCH_BITS, stepper.unit.tid.into());
    match stepper.site(key).code {
        code @ (BUILTIN | COPY) => in_builtin(stepper, target, code / COPY * position::IS_LEAF),
        _ => in_generated(stepper, target, key),
    }
}

/// Passes a function's frame whose unit is cached, and gives its id and its position.
#[inline(always)]
pub(super) fn recall(stepper: &mut Stepper, target: impl SampledThread) -> Option<[u64; 2]> {
    let (key, fp) = (stepper.key(stepper.at.ip.wrapping_sub(1) / ALIGNMENT), stepper.at.fp);
    let is_plain = stepper.site(key).key == key
        && stepper.at.callee == 0
        && stepper.is_covered(fp.wrapping_add_signed(8 * OFFSET), fp.wrapping_add(16))
        && has_closure(stepper);
    let found = match is_plain.then_some(stepper.site(key).code)? {
        BUILTIN if stepper.has_slot(OFFSET) => [
            stepper.cached(bytecode_key(stepper), stepper.at.epoch)?,
            known(stepper.frame_slot(OFFSET) >> 32),
        ],
        0..=COPY => return None,
        _ => [recall_code(stepper, target, key)?, known(stepper.at.ip)],
    };
    stepper.by_chain();
    Some(found)
}

/// Within an epoch, the same closure at the same return address needs no second look at its code's header.
#[inline(always)]
fn recall_code(stepper: &mut Stepper, target: impl SampledThread, site: u64) -> Option<u64> {
    let key = stepper.key(!stepper.at.ip);
    let check = stepper.at.epoch ^ stepper.frame_slot(CLOSURE);
    if let Some(id) = stepper.cached(key, check) {
        return Some(id);
    }
    let start = stepper.site(site).code;
    let header = check_header(stepper, target, start);
    let id = stepper.cached(site, header)?;
    *stepper.site(key) = Site { key, code: 0, id, check };
    Some(id)
}

#[inline(always)]
fn bytecode_key(stepper: &Stepper) -> u64 {
    mix(stepper.key(stepper.frame_slot(CLOSURE)), stepper.frame_slot(BYTECODE))
}

/// The [`Site::check`] of the code whose instructions begin at `start`.
#[inline(always)]
fn check_header(stepper: &mut Stepper, target: impl SampledThread, start: u64) -> u64 {
    let header = start.wrapping_sub(stepper.reader.value(STREAM_HEADER));
    stepper.reader.load(target, header, 32);
    let words = &stepper.reader.words;
    mix(mix(stepper.at.epoch, words[1]), words[2] ^ words[3].rotate_left(32))
}

/// Whether the frame is a function's, and has got as far as to say which.
#[inline(always)]
fn has_closure(stepper: &Stepper) -> bool {
    stepper.has_slot(CLOSURE) && stepper.frame_slot(MARKER) & stepper.frame_slot(CLOSURE) & 1 != 0
}

/// The frame is that of an interpreted function, of a builtin, or of whatever has called this one.
#[inline(never)]
fn in_builtin<T: SampledThread>(stepper: &mut Stepper, target: T, flags: u64) -> Step {
    let is_handled = core::mem::take(&mut stepper.at.callee) != 0;
    if !has_closure(stepper) {
        return stepper.by_chain();
    }
    // The registers in which a bytecode's handler has its array and its offset.
    let [array, offset] = if T::ARCHITECTURE.link.is_some() { [20, 19] } else { [4, 1] };
    let key = bytecode_key(stepper);
    let is_interrupted = stepper.at.is_interrupted != 0;
    if is_interrupted || stepper.cached(key, stepper.at.epoch).is_none() {
        let Some(function) = function_of_frame(stepper, target) else {
            stepper.show_special(special::UNREADABLE, 0);
            return stepper.by_chain();
        };
        if is_interrupted && stepper.at.may_be_frameless != 0 && stepper.reader.found[DATA] & 1 != 0
        {
            stepper.at.callee = 1;
            return without_frame(stepper, target);
        }
        let bytecode = if T::IS_LATE { stepper.frame_slot(BYTECODE) } else { 0 };
        let id = stepper.identify(
            tier::INTERPRETED,
            function,
            bytecode,
            bytecode ^ u64::from(stepper.unit.tid),
        );
        let check = if stepper.at.is_interrupted == 0 { stepper.at.epoch } else { 0 };
        *stepper.site(key) = Site { key, code: 0, id, check };
    }
    let is_running = stepper.frame_slot(BYTECODE) == stepper.registers[array];
    let place = if !stepper.has_slot(OFFSET) || stepper.at.is_interrupted != 0 && !is_running {
        0
    } else if is_handled && is_running {
        known(stepper.registers[offset])
    } else {
        known(stepper.frame_slot(OFFSET) >> 32)
    };
    let id = stepper.site(key).id;
    stepper.show(id, place | flags);
    stepper.by_chain()
}

/// Stamps the frame's `SharedFunctionInfo`, and gives it.
#[inline(always)]
fn function_of_frame(stepper: &mut Stepper, target: impl SampledThread) -> Option<u64> {
    let closure = stepper.frame_slot(CLOSURE).wrapping_sub(1);
    let function = stepper.reader.follow(target, closure, CLOSURE_FUNCTION);
    stamp_function(&mut stepper.reader, target, function).then_some(function)
}

/// Says whether it could be read. No two scripts of a thread have the same id.
#[inline(never)]
pub fn stamp_function(reader: &mut Reader, target: impl SampledThread, function: u64) -> bool {
    reader.load(target, function.wrapping_sub(1), reader.value(FUNCTION_LITERAL) + 4);
    reader.found[DATA] = reader.loaded(FUNCTION_DATA);
    let script = reader.follow(target, reader.get(FUNCTION_SCRIPT).wrapping_sub(1), SCRIPT_ID);
    reader.stamp = [mix(script, reader.get_u32(FUNCTION_LITERAL)), 0];
    reader.status >= 0
}

/// The return address is where the call has left it, perhaps with the frame pointer pushed.
#[inline(always)]
fn without_frame<T: SampledThread>(stepper: &mut Stepper, target: T) -> Step {
    let (sp, fp) = (stepper.at.sp, stepper.at.fp);
    if !stepper.cover(target, sp, sp.wrapping_add(16)) {
        return Step::Lost;
    }
    match T::ARCHITECTURE.link {
        _ if stepper.slot(sp) == fp => {
            stepper.up(stepper.slot(sp.wrapping_add(8)), sp.wrapping_add(16), fp)
        }
        Some(link) => stepper.up(stepper.registers[link], sp, fp),
        None => stepper.up(stepper.slot(sp), sp.wrapping_add(8), fp),
    }
}

#[inline(never)]
fn in_generated<T: SampledThread>(stepper: &mut Stepper, target: T, key: u64) -> Step {
    let (marker, start) = (stepper.frame_slot(MARKER), stepper.site(key).code);
    let is_marked = stepper.has_slot(MARKER) && marker & 1 == 0;
    let is_wasm = marker / 2 > stepper.reader.value(FRAME_EXIT)
        && marker / 2 < stepper.reader.value(FRAME_INTERPRETED);
    // A function that was interrupted may be without a frame, inside its caller's.
    if is_marked && (stepper.at.is_interrupted == 0 || is_wasm)
        || start == NO_OBJECT && stepper.site(key).check == stepper.at.time >> 30
    {
        stepper.at.callee = 0;
        return stepper.by_chain();
    } else if start == UNSEARCHED || start == NO_OBJECT {
        stepper.at.search[NEXT] = stepper.at.site;
        return Step::Again;
    }
    let check = check_header(stepper, target, start);
    if stepper.at.is_interrupted != 0 || stepper.site(key).check != check {
        return examine(stepper, target, key, check);
    }
    let id = stepper.site(key).id;
    stepper.show(id, stepper.at_instruction());
    stepper.at.callee = 0;
    stepper.by_chain()
}

/// Finds the unit of the code at the site of `key`, and whether the frame is that code's.
#[inline(never)]
fn examine<T: SampledThread>(stepper: &mut Stepper, target: T, key: u64, check: u64) -> Step {
    let start = stepper.site(key).code;
    let kind = stamp_code(&mut stepper.reader, target, start);
    if stepper.at.site.wrapping_sub(start) >= stepper.reader.found[LENGTH] {
        let code = if stepper.at.search[HAS_ENDED] == 0 { UNSEARCHED } else { NO_OBJECT };
        *stepper.site(key) = Site { key, code, id: 0, check: stepper.at.time >> 30 };
        return Step::Again;
    } else if kind == KIND_BUILTIN {
        stepper.site(key).code = COPY;
        return Step::Again;
    }
    stepper.at.callee = 0;
    let is_own = if kind == stepper.reader.value(KIND_BASELINE) {
        baseline(stepper, target, start)
    } else if kind >= stepper.reader.value(KIND_BASELINE) {
        let id = stepper.identify(tier::OPTIMISED, 0, start, stepper.unit.tid.into());
        stepper.show(id, stepper.at_instruction());
        stepper.at.is_interrupted == 0
            || has_closure(stepper) && {
                let closure = stepper.frame_slot(CLOSURE).wrapping_sub(1);
                stepper.reader.follow(target, closure, CLOSURE_FUNCTION)
                    == stepper.reader.found[FUNCTION]
            }
    } else {
        if kind == KIND_REGEXP {
            stepper.show_special(special::REGULAR_EXPRESSION, position::IS_LEAF);
        }
        true
    };
    if is_own && kind >= stepper.reader.value(KIND_BASELINE) {
        *stepper.site(key) = Site { key, code: start, id: stepper.shown(), check };
    }
    // A frame that has only been linked is the code's own too.
    let is_linked = !stepper.has_slot(CLOSURE)
        && (!stepper.has_slot(MARKER) || stepper.frame_slot(MARKER) & 1 != 0);
    if is_own || is_linked { stepper.by_chain() } else { without_frame(stepper, target) }
}

/// Such code does not know its function. Says whether the frame is its own.
#[inline(always)]
fn baseline(stepper: &mut Stepper, target: impl SampledThread, start: u64) -> bool {
    if !has_closure(stepper) {
        return false;
    }
    let function = function_of_frame(stepper, target);
    if let Some(function) =
        function.filter(|_| stepper.reader.found[DATA] == stepper.reader.found[CODE])
    {
        let id = stepper.identify(
            tier::BASELINE,
            function,
            start,
            start ^ u64::from(stepper.unit.tid) << 48,
        );
        stepper.show(id, stepper.at_instruction());
        return true;
    }
    // The code's first call builds its frame. Only a copy of a stack can be out of date.
    let is_built = stepper.at.site.wrapping_sub(start) > 32 && stepper.at.is_interrupted == 0;
    if is_built {
        stepper.show_special(special::UNREADABLE, 0);
    }
    is_built
}

/// Gives the kind of the code whose instructions begin at `start`. Its length is zero if there is none.
#[inline(never)]
pub fn stamp_code(reader: &mut Reader, target: impl SampledThread, start: u64) -> u64 {
    let header = start.wrapping_sub(reader.value(STREAM_HEADER));
    reader.load(target, header, 16);
    reader.found[LENGTH] = 0;
    if !is_stream(reader, target, reader.loaded(0)) {
        return 0;
    }
    reader.found[CODE] = if reader.value(STREAM_CODE) == 0 {
        header.wrapping_add(1)
    } else {
        reader.get(STREAM_CODE)
    };
    reader.load(target, reader.found[CODE].wrapping_sub(1), 64);
    reader.found[LENGTH] = reader.get_u32(CODE_LENGTH);
    let kind = reader.get(CODE_FLAGS) & KIND_MASK;
    if kind > reader.value(KIND_BASELINE) {
        reader.load(target, reader.get(CODE_DATA).wrapping_sub(1), reader.value(DATA_FUNCTION) + 8);
        reader.stamp = [mix(pair(start, reader.found[LENGTH]), reader.get(DATA_OPTIMISATION)), 0];
        reader.found[FUNCTION] = reader.get(DATA_FUNCTION);
        if reader.value(WRAPPER_FUNCTION) != 0 {
            reader.found[FUNCTION] =
                reader.follow(target, reader.found[FUNCTION].wrapping_sub(1), WRAPPER_FUNCTION);
        }
    }
    kind
}

#[inline(always)]
fn is_stream(reader: &mut Reader, target: impl SampledThread, map: u64) -> bool {
    u64::from(reader.follow(target, map.wrapping_sub(1), MAP_TYPE) as u16)
        == reader.value(STREAM_TYPE)
}

/// Nothing leads from an instruction to its object. So this goes back to the nearest two words that look like
/// pointers, and tries whether they are its header.
#[inline(never)]
fn search(stepper: &mut Stepper, target: impl SampledThread, key: u64) -> Step {
    const STRIDE: usize = ALIGNMENT as usize / 8;
    let (reader, next) = (&mut stepper.reader, stepper.at.search[NEXT]);
    let (piece, skew) =
        (next.wrapping_sub(16) & !(PIECE as u64 - 1), reader.value(STREAM_HEADER) & 16);
    reader.load(target, piece, PIECE as u64);
    let code = if reader.status < 0 || stepper.at.site.wrapping_sub(piece) > LONGEST_CODE {
        NO_OBJECT
    } else {
        // One bit for each place, with no branch for the verifier to follow.
        let mut likely = 0u64;
        for index in 0..PIECE / 8 / STRIDE {
            let first = index * STRIDE + skew as usize / 8;
            let odd =
                (reader.words[first] ^ 1 | reader.words[first + 1] ^ 1) & 0xFFFF_0000_0000_0007;
            likely |= (odd.wrapping_sub(1) & !odd) >> 63 << index;
        }
        likely &= (2 << ((next.wrapping_sub(16).wrapping_sub(piece) / ALIGNMENT) % 32)) - 1;
        if likely == 0 {
            stepper.at.search[NEXT] = piece;
            return Step::Again;
        }
        let within = u64::from(likely.ilog2()) * ALIGNMENT;
        if !is_stream(reader, target, reader.loaded(within + skew)) {
            stepper.at.search[NEXT] = piece.wrapping_add(within);
            return Step::Again;
        }
        piece.wrapping_add(within + skew + reader.value(STREAM_HEADER))
    };
    *stepper.site(key) = Site { key, code, id: 0, check: stepper.at.time >> 30 };
    stepper.at.search = [0, 1];
    Step::Again
}
