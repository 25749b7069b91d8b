//! How a walk reads the stack.

use super::end::WalkEnd;

/// The memory of the sampled process.
pub trait Memory: Sized {
    /// Fills `into`, or gives `None`.
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()>;

    /// Reads a return address. It is usually a little above the last one, so an implementation may
    /// read ahead.
    #[inline(always)]
    fn next_word(&self, address: u64) -> Option<u64> {
        read_word(address, self).ok()
    }
}

#[inline(always)]
pub(super) fn read_word(address: u64, memory: &impl Memory) -> Result<u64, WalkEnd> {
    let mut word = 0;
    memory.read(address, bytemuck::bytes_of_mut(&mut word)).ok_or(WalkEnd::UnreadableMemory)?;
    Ok(word)
}
