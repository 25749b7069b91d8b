//! A function whose last act is to unlock jumps to the library, and so is on no stack by then. Its
//! caller's instruction still tells which function it was.

use std::os::unix::fs::FileExt;

use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};

/// Adds the function that the first file's caller has called. If that is the library's stub, its name
/// says so.
pub fn restore(frames: &mut CallChain) {
    let mut addresses: Vec<Address> = frames.addresses().collect();
    let leaves_file =
        |pair: &[Address]| matches!(pair[0].code, Code::File(_)) && pair[0].code != pair[1].code;
    if let Some(depth) = addresses.windows(2).position(leaves_file).map(|inner| inner + 1)
        && let Some(offset) = callee(&addresses[depth])
    {
        addresses.insert(depth, Address { code: addresses[depth].code.clone(), offset });
        *frames = addresses.into_iter().collect();
    }
}

/// The target of a direct call, whose last byte is at `caller`.
fn callee(caller: &Address) -> Option<u64> {
    let Code::File(file) = &caller.code else { return None };
    let (mut bytes, after) = ([0; 5], caller.offset.checked_add(1)?);
    file.opened.as_ref()?.file.read_exact_at(&mut bytes, after.checked_sub(5)?).ok()?;
    let [opcode, rest @ ..] = bytes;
    let word = i32::from_le_bytes(rest);
    if cfg!(target_arch = "x86_64") {
        after.checked_add_signed(word.into()).filter(|_| opcode == 0xE8)
    } else {
        let is_call = word.cast_unsigned() >> 26 == 0b10_0101;
        (after - 4).checked_add_signed((word << 6 >> 4).into()).filter(|_| is_call)
    }
}
