//! Reads memory that the verifier knows nothing of.

use aya_ebpf::helpers::generated::{
    bpf_probe_read_kernel, bpf_probe_read_user, bpf_probe_read_user_str,
};
use bytemuck::Pod;
use rperf_common::config::fault;
use rperf_common::runtime::{LONGEST_TEXT, ProcessMemory};
use rperf_common::unwind::Memory;

use super::fault::is_injected;

/// Fills `into` from kernel memory, or with zeros if nothing is there.
pub fn read_into<T: Pod>(address: u64, into: &mut T) {
    let into = core::ptr::from_mut(into).cast();
    // SAFETY: the helper checks the address, and any bytes are a valid `T`.
    unsafe { bpf_probe_read_kernel(into, size_of::<T>() as u32, address as *const _) };
}

/// Reads a field of a kernel structure, or gives zero if nothing is there.
pub fn read<T: Pod>(base: u64, offset: u32) -> T {
    let mut value = T::zeroed();
    read_into(base + u64::from(offset), &mut value);
    value
}

/// The memory of the current process. A page that is not resident cannot be read.
pub struct UserMemory;

impl Memory for UserMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        (self.fill(address, into) == 0).then_some(())
    }
}

impl ProcessMemory for UserMemory {
    #[inline(always)]
    fn fill(&self, address: u64, into: &mut [u8]) -> i64 {
        let length = into.len() as u32;
        let address = if is_injected(fault::USER_MEMORY) { 0 } else { address };
        // SAFETY: the helper checks the address, and the buffer has the size that it is told.
        unsafe { bpf_probe_read_user(into.as_mut_ptr().cast(), length, address as *const _) }
    }

    #[inline(always)]
    fn string_size(&self, address: u64, buffer: &mut [u8; LONGEST_TEXT]) -> i64 {
        let (into, size) = (buffer.as_mut_ptr().cast(), LONGEST_TEXT as u32);
        // SAFETY: as in `fill`.
        unsafe { bpf_probe_read_user_str(into, size, address as *const _) }
    }
}
