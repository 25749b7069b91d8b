//! A function whose last act is to unlock jumps to the library, and so is on no stack by then. Its
//! caller's instruction may still tell which function it was.

use std::os::unix::fs::FileExt;

use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::model::profile::{LocationId, Profile};

/// Only so many frames lie between a system call and the function that made it.
const DEEPEST: usize = 8;

enum Call {
    To(u64),
    /// Through the table of another file's functions.
    Import,
    ThroughPointer,
}

/// Adds, below each of the innermost callers, the function that it has called. [`settle`] removes those
/// that were there already. Says whether the first call out of a file went through a pointer.
pub fn restore(frames: &mut CallChain) -> bool {
    let addresses: Vec<Address> = frames.addresses().collect();
    let Some(leaf) = addresses.iter().position(|it| matches!(it.code, Code::File(_))) else {
        return false;
    };
    let (mut restored, mut is_indirect) = (addresses[..=leaf].to_vec(), None);
    for (depth, caller) in addresses[leaf + 1..].iter().enumerate() {
        let call = (depth < DEEPEST).then(|| call_at(caller)).flatten();
        if caller.code != addresses[leaf].code {
            is_indirect.get_or_insert(matches!(call, Some(Call::ThroughPointer)));
        }
        if let Some(Call::To(offset)) = call {
            restored.push(Address { code: caller.code.clone(), offset });
        }
        restored.push(caller.clone());
    }
    *frames = restored.into_iter().collect();
    is_indirect == Some(true)
}

/// No other caller is at the very start of its function.
pub fn settle(profile: &mut Profile) {
    let is_needless = |inner: LocationId, at: LocationId| {
        let (location, function) = (&profile[at], &profile[profile[at].symbol()]);
        let is_added = location.offset == function.start && profile[location.module].is_file();
        let is_repeated = profile[inner].symbol() == location.symbol();
        function.name.ends_with("@plt") || is_added && is_repeated
    };
    let settled = profile.stacks.iter().map(|stack| {
        let callers = stack.windows(2).filter(|pair| !is_needless(pair[0], pair[1]));
        stack.iter().take(1).copied().chain(callers.map(|pair| pair[1])).collect()
    });
    profile.stacks = settled.collect();
}

/// The call whose last byte is at `caller`.
fn call_at(caller: &Address) -> Option<Call> {
    let Code::File(file) = &caller.code else { return None };
    let (mut bytes, after) = ([0; 6], caller.offset.checked_add(1)?);
    file.opened.as_ref()?.file.read_exact_at(&mut bytes, after.checked_sub(6)?).ok()?;
    let [first, second, rest @ ..] = bytes;
    let word = i32::from_le_bytes(rest);
    Some(match (first, second) {
        _ if cfg!(target_arch = "aarch64") && word.cast_unsigned() >> 26 == 0b10_0101 => {
            Call::To((after - 4).checked_add_signed((word << 6 >> 4).into())?)
        }
        _ if cfg!(target_arch = "aarch64") => Call::ThroughPointer,
        (_, 0xE8) => Call::To(after.checked_add_signed(word.into())?),
        (0xFF, 0x15) => Call::Import,
        _ => Call::ThroughPointer,
    })
}
