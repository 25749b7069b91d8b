//! Finds the caller of a frame that is whole.

use super::super::reader::SampledThread;
use super::super::stepper::{Step, Stepper};
use super::layout::address;

#[inline(never)]
pub fn by_chain(stepper: &mut Stepper, target: impl SampledThread) -> Step {
    let link = stepper.at.fp;
    if link < stepper.at.sp || !stepper.cover(target, link, link.wrapping_add(24)) {
        return Step::Lost;
    }
    // On x86-64 the stub of a method's entry barrier pushes this before it links its frame.
    if stepper.frame_slot(1) == u64::MAX {
        return stepper.up(stepper.frame_slot(2), link.wrapping_add(24), stepper.frame_slot(0));
    }
    stepper.by_chain()
}

/// Steps over a frame that ends with the caller's frame pointer and the return address. Its code may have pushed
/// a word or two, around an instruction or a call that is not to Java.
#[inline(never)]
pub fn by_size(stepper: &mut Stepper, target: impl SampledThread, size: u64) -> Step {
    let mut top = stepper.at.sp.wrapping_add(size);
    if !stepper.cover(target, top.wrapping_sub(16), top.wrapping_add(16)) {
        return Step::Lost;
    }
    if !is_in_code(stepper, stepper.slot(top.wrapping_sub(8))) {
        top = top.wrapping_add(if is_in_code(stepper, stepper.slot(top)) { 8 } else { 16 });
        let ip = stepper.slot(top.wrapping_sub(8));
        if !is_within(stepper, address::INTERPRETER, ip) && called_before(stepper, target, ip) == 0
        {
            return Step::Lost;
        }
    }
    stepper.up(stepper.slot(top.wrapping_sub(8)), top, stepper.slot(top.wrapping_sub(16)))
}

/// Where the direct call that ends at `address` in the code heaps leads, or zero if there is none.
#[inline(always)]
pub fn called_before<T: SampledThread>(stepper: &mut Stepper, target: T, address: u64) -> u64 {
    if !is_in_code(stepper, address) {
        return 0;
    }
    let code = stepper.reader.word(target, address.wrapping_sub(8)).cast_signed();
    match T::ARCHITECTURE.link {
        None if code >> 24 & 0xFF == 0xE8 => address.wrapping_add_signed(code >> 32),
        Some(_) if code.cast_unsigned() >> 58 == 0b10_0101 => {
            address.wrapping_add_signed((code << 6 >> 38) * 4 - 4)
        }
        _ => 0,
    }
}

/// A signed return address has its signature in the top bits.
#[inline(always)]
pub fn is_in_code(stepper: &Stepper, address: u64) -> bool {
    is_within(stepper, address::CODE, address << 16 >> 16)
}

#[inline(always)]
pub fn is_within(stepper: &Stepper, range: usize, address: u64) -> bool {
    let addresses = &stepper.reader.runtime.addresses;
    address.wrapping_sub(addresses[range]) < addresses[range + 1].wrapping_sub(addresses[range])
}
