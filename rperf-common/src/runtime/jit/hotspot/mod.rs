//! HotSpot. Its interpreter keeps a frame pointer. Any other code is a blob in one of the code
//! heaps, whose header has the size of its frame.
//!
//! A position is the address of a bytecode or of an instruction.

mod irregular;
mod layout;
mod regular;

use self::layout::{
    BLOB_FRAME_WORDS, BLOB_HEADER_SIZE, BLOB_NAME, BLOB_SIZE, BLOCK_IS_USED, BLOCK_SIZE,
    CLASS_NAME, CONSTANTS_NAME, CONSTANTS_POOL, HEADER_BYTES, METHOD, METHOD_CONSTANTS,
    NMETHOD_DEOPT_HANDLER, NMETHOD_HANDLE_DEOPT_HANDLER, NMETHOD_ID, NMETHOD_ORIGINAL_PC,
    NMETHOD_SIZE, POOL_CLASS, POOL_SIZE, SEGMENT_BITS, SENDER_SP, SYMBOL_BODY, SYMBOL_LENGTH,
    address_in, bytecode_slot,
};
pub use self::layout::{FIELDS, address};
use self::regular::{by_chain, by_size, is_in_code, is_within};
use super::reader::{Reader, SampledThread};
use super::stepper::{Site, Step, Stepper, known};
use super::unit::{position, special, tier};
use super::{LAYOUT_WORDS, LayoutField};
use crate::hash::{mix, pair};

/// The words of a search: the next entry of a segment map to read, and the segment that it is for.
const MAP_ENTRY: usize = 0;
const SEGMENT: usize = 1;

const FREE_SEGMENT: u64 = 0xFF;

/// No segment is smaller, so addresses that differ only in these bits are in one blob.
const SMALLEST_SEGMENT_BITS: u32 = 6;

/// A method's bytecode ends within this distance of its `ConstMethod`.
const LONGEST_METHOD: u64 = (64 << 10) + 256;

/// Not every collector counts its collections, so a method is looked at afresh after 34 ms at most.
const EPOCH_BITS: u32 = 25;

/// The word of [`Reader::found`] that is a method's `ConstMethod`.
const CONSTANTS: usize = 0;

#[inline(always)]
pub(super) fn step<T: SampledThread>(stepper: &mut Stepper, target: T) -> Step {
    let site = stepper.at.site;
    if is_within(stepper, address::INTERPRETER, site) {
        interpreted(stepper, target)
    } else if stepper.at.ip == stepper.reader.runtime.addresses[address::CALL_STUB_RETURN] {
        stepper.at.callee = 0;
        by_chain(stepper, target)
    } else if is_within(stepper, address::CODE, site) {
        in_heap(stepper, target)
    } else {
        stepper.at.callee = 0;
        // Some library's own generated code.
        if stepper.at.entry == 0 { Step::Foreign } else { by_chain(stepper, target) }
    }
}

/// Passes a method's frame whose unit is cached, and gives its id and its position.
#[inline(always)]
pub(super) fn recall<T: SampledThread>(stepper: &mut Stepper, target: T) -> Option<[u64; 2]> {
    let (ip, fp) = (stepper.at.ip, stepper.at.fp);
    if is_within(stepper, address::INTERPRETER, ip.wrapping_sub(1)) {
        let lowest = fp.wrapping_add_signed(8 * bytecode_slot::<T>());
        (lowest >= stepper.at.sp && stepper.is_covered(lowest, fp.wrapping_add(16)))
            .then_some(())?;
        let id = stepper.cached(method_key(stepper), stepper.at.epoch)?;
        let bytecode = stepper.frame_slot(bytecode_slot::<T>());
        to_sender(stepper);
        return Some([id, known(bytecode)]);
    }
    let key = stepper.key(ip.wrapping_sub(1) >> SMALLEST_SEGMENT_BITS);
    let &mut Site { key: held, code: block, id, .. } = stepper.site(key);
    (held == key && id != 0 && stamp_blob(&mut stepper.reader, target, block)).then_some(())?;
    stepper.cached(key, blob_check(stepper))?;
    let top = stepper.at.sp.wrapping_add(frame_size(&stepper.reader));
    let is_plain = top.wrapping_sub(16) >= stepper.at.sp
        && stepper.is_covered(top.wrapping_sub(16), top)
        && is_in_code(stepper, stepper.slot(top.wrapping_sub(8)))
        && !is_deoptimised(stepper, block);
    is_plain.then_some(())?;
    stepper.at.callee = id;
    stepper.up(stepper.slot(top.wrapping_sub(8)), top, stepper.slot(top.wrapping_sub(16)));
    Some([id, known(ip)])
}

#[inline(never)]
fn interpreted<T: SampledThread>(stepper: &mut Stepper, target: T) -> Step {
    if stepper.at.is_interrupted != 0
        && let Some(step) = irregular::between_frames(stepper, target)
    {
        return step;
    }
    let fp = stepper.at.fp;
    if !stepper.cover(target, fp.wrapping_add_signed(8 * bytecode_slot::<T>()), fp.wrapping_add(16))
        || !stepper.has_slot(SENDER_SP)
    {
        return Step::Lost;
    }
    if stepper.has_slot(bytecode_slot::<T>()) {
        show_method(stepper, target);
    }
    to_sender(stepper)
}

/// Steps over an interpreted frame whose words have been covered.
#[inline(always)]
fn to_sender(stepper: &mut Stepper) -> Step {
    stepper.at.callee = 1;
    // An adapter may have moved a compiled caller's stack pointer. On arm64 an interpreted one's can lie within this frame.
    let sp = stepper.frame_slot(SENDER_SP).max(stepper.at.fp.wrapping_add(16));
    stepper.up(stepper.frame_slot(1), sp, stepper.frame_slot(0))
}

#[inline(always)]
fn method_key(stepper: &Stepper) -> u64 {
    stepper.key(!stepper.frame_slot(METHOD))
}

#[inline(always)]
fn show_method<T: SampledThread>(stepper: &mut Stepper, target: T) {
    if stepper.at.epoch == 0 {
        stepper.at.epoch =
            mix(unloadings(&mut stepper.reader, target), stepper.at.time >> EPOCH_BITS);
    }
    let key = method_key(stepper);
    if stepper.cached(key, stepper.at.epoch).is_none() {
        let method = stepper.frame_slot(METHOD);
        if !stamp_method(&mut stepper.reader, target, method) {
            return stepper.show_special(special::UNREADABLE, position::IS_LEAF);
        }
        let id = stepper.identify(tier::INTERPRETED, stepper.frame_slot(METHOD), 0, 0);
        *stepper.site(key) =
            Site { key, code: stepper.reader.found[CONSTANTS], id, check: stepper.at.epoch };
    }
    // The frame has the bytecode of its last call.
    let running = stepper.registers[irregular::bytecode_register::<T>()];
    let is_running = stepper.at.is_interrupted != 0
        && running.wrapping_sub(stepper.site(key).code) < LONGEST_METHOD;
    let bytecode = if is_running { running } else { stepper.frame_slot(bytecode_slot::<T>()) };
    let id = stepper.site(key).id;
    stepper.show(id, known(bytecode) | position::IS_LEAF);
}

/// Changes before the place of a method that has been on a stack can go to another.
#[inline(always)]
fn unloadings(reader: &mut Reader, target: impl SampledThread) -> u64 {
    let collections = reader.word(target, reader.runtime.addresses[address::COLLECTIONS]) as u32;
    pair(collections.into(), reader.word(target, reader.runtime.addresses[address::LOADERS]))
}

/// Says whether it could be read. A class that replaces one of the same shape can have all its addresses, so its
/// names count too.
#[inline(never)]
pub fn stamp_method(reader: &mut Reader, target: impl SampledThread, method: u64) -> bool {
    reader.status = 0;
    reader.found[CONSTANTS] = reader.follow(target, method, METHOD_CONSTANTS);
    reader.load(target, reader.found[CONSTANTS], reader.value(CONSTANTS_NAME) + 2);
    let (pool, index) = (reader.get(CONSTANTS_POOL), reader.get_u16(CONSTANTS_NAME));
    let name = reader.follow(target, pool.wrapping_add(8 * index), POOL_SIZE);
    let class = reader.follow(target, pool, POOL_CLASS);
    let class_name = reader.follow(target, class, CLASS_NAME);
    reader.stamp = [mix(mix(pair(reader.found[CONSTANTS], class), name), class_name), 0];
    if reader.status < 0 {
        return false;
    }
    stamp_symbol(reader, target, name);
    stamp_symbol(reader, target, class_name);
    // The process may never have touched the names in its shared archive.
    if core::mem::take(&mut reader.status) < 0 {
        reader.stamp[1] = 0;
    }
    true
}

/// Generated names differ at their ends.
#[inline(never)]
fn stamp_symbol(reader: &mut Reader, target: impl SampledThread, symbol: u64) {
    let length = u64::from(reader.follow(target, symbol, SYMBOL_LENGTH) as u16);
    let taken = length.min(32);
    reader.words[..4].fill(0);
    reader.load(target, symbol.wrapping_add(reader.value(SYMBOL_BODY) + length - taken), taken);
    reader.stamp[1] =
        reader.words[..4].iter().fold(mix(reader.stamp[1], length), |hash, &it| mix(hash, it));
}

/// Loads the header of a heap's block, and says whether that is in use.
#[inline(always)]
pub fn stamp_blob(reader: &mut Reader, target: impl SampledThread, block: u64) -> bool {
    reader.load(target, block, reader.value(HEADER_BYTES));
    let id = if is_nmethod(reader) { reader.get_u32(NMETHOD_ID) } else { reader.get(BLOB_NAME) };
    reader.stamp = [mix(pair(block, id), reader.get_u32(BLOB_SIZE)), 0];
    reader.get(BLOCK_IS_USED) as u8 == 1
}

/// The [`Site::check`] of the blob that has just been stamped.
#[inline(always)]
fn blob_check(stepper: &Stepper) -> u64 {
    stepper.reader.stamp[0] ^ stepper.at.time >> EPOCH_BITS
}

/// Zero if the loaded blob has none.
#[inline(always)]
fn frame_size(reader: &Reader) -> u64 {
    let words = reader.get_u32(BLOB_FRAME_WORDS) as u32;
    8 * u64::from(words.cast_signed().max(0).cast_unsigned())
}

#[inline(always)]
fn is_nmethod(reader: &Reader) -> bool {
    reader.get_u16(BLOB_HEADER_SIZE) == reader.value(NMETHOD_SIZE)
}

#[inline(never)]
fn in_heap<T: SampledThread>(stepper: &mut Stepper, target: T) -> Step {
    let key = stepper.key(stepper.at.site >> SMALLEST_SEGMENT_BITS);
    let is_searching = stepper.at.search[MAP_ENTRY] != 0;
    if is_searching {
        let back = u64::from(stepper.reader.word(target, stepper.at.search[MAP_ENTRY]) as u8);
        if back == FREE_SEGMENT || stepper.reader.status < 0 {
            return Step::Lost;
        } else if back != 0 {
            let bytes = back.wrapping_shl(stepper.reader.value(SEGMENT_BITS) as u32);
            stepper.at.search[MAP_ENTRY] = stepper.at.search[MAP_ENTRY].wrapping_sub(back);
            stepper.at.search[SEGMENT] = stepper.at.search[SEGMENT].wrapping_sub(bytes);
            return Step::Again;
        }
        *stepper.site(key) = Site { key, code: stepper.at.search[SEGMENT], id: 0, check: 0 };
    } else if stepper.site(key).key != key {
        return begin_search(stepper);
    }
    let block = stepper.site(key).code;
    let is_used = stamp_blob(&mut stepper.reader, target, block);
    let check = blob_check(stepper);
    if is_searching {
        let size = stepper.reader.value(BLOCK_SIZE) + stepper.reader.get_u32(BLOB_SIZE);
        if !is_used || stepper.at.site.wrapping_sub(block) >= size {
            return Step::Lost;
        }
        let id = if is_nmethod(&stepper.reader) {
            stepper.identify(tier::OPTIMISED, 0, block, 0)
        } else {
            0
        };
        *stepper.site(key) = Site { key, code: block, id, check };
    } else if !is_used || stepper.site(key).check != check {
        return begin_search(stepper);
    }
    let id = stepper.site(key).id;
    in_blob(stepper, target, block, id)
}

/// Each byte of a heap's segment map leads back towards the first segment of its block.
#[inline(always)]
fn begin_search(stepper: &mut Stepper) -> Step {
    let (runtime, site) = (&stepper.reader.runtime, stepper.at.site);
    let bits = stepper.reader.value(SEGMENT_BITS) as u32;
    for &[start, end, map] in runtime.addresses[address::HEAPS..].as_chunks::<3>().0 {
        if site.wrapping_sub(start) < end.wrapping_sub(start) {
            let index = site.wrapping_sub(start).wrapping_shr(bits);
            stepper.at.search =
                [map.wrapping_add(index), start.wrapping_add(index.wrapping_shl(bits))];
            return Step::Again;
        }
    }
    Step::Lost
}

/// The blob's header must be loaded. `id` is zero unless it is a method's.
#[inline(always)]
fn in_blob<T: SampledThread>(stepper: &mut Stepper, target: T, block: u64, id: u64) -> Step {
    let was_java = core::mem::replace(&mut stepper.at.callee, id);
    if id != 0 {
        stepper.show(id, stepper.at_instruction());
        show_original_pc(stepper, target, block);
    }
    let size = frame_size(&stepper.reader);
    if stepper.at.is_interrupted == 0 && size != 0 {
        by_size(stepper, target, size)
    } else if was_java == 0 || stepper.at.is_interrupted != 0 {
        irregular::in_blob(stepper, target, block, size)
    } else if is_thawing(&mut stepper.reader, target) {
        stepper.show_special(special::UNMOUNTED, 0);
        by_chain(stepper, target)
    } else {
        Step::Lost
    }
}

/// Whether the loaded blob has the stub that a virtual thread returns to for more of its frames.
#[inline(always)]
fn is_thawing(reader: &mut Reader, target: impl SampledThread) -> bool {
    const BEFORE: u64 = "StubRoutines (".len() as u64;
    reader.word(target, reader.get(BLOB_NAME).wrapping_add(BEFORE))
        == u64::from_le_bytes(*b"continua")
}

/// A frame that is to be deoptimised returns to a handler, and keeps its real return address.
#[inline(always)]
fn is_deoptimised(stepper: &Stepper, block: u64) -> bool {
    let (reader, ip) = (&stepper.reader, stepper.at.ip as u32);
    ip == address_in(reader, block, NMETHOD_DEOPT_HANDLER)
        || ip == address_in(reader, block, NMETHOD_HANDLE_DEOPT_HANDLER)
}

#[inline(never)]
fn show_original_pc(stepper: &mut Stepper, target: impl SampledThread, block: u64) {
    if stepper.at.is_interrupted == 0 && is_deoptimised(stepper, block) {
        let place = stepper.at.sp.wrapping_add(stepper.reader.get_u32(NMETHOD_ORIGINAL_PC));
        if stepper.cover(target, place, place.wrapping_add(8)) {
            stepper.show(stepper.at.callee, known(stepper.slot(place)));
        }
    }
}
