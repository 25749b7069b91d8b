//! Sends records to user space.

use core::ffi::c_void;

use aya_ebpf::bindings::BPF_F_CURRENT_CPU;
use aya_ebpf::btf_maps::PerfEventByteArray;
use aya_ebpf::helpers::generated::bpf_perf_event_output;

use crate::helper::fault::is_injected;
use crate::maps::{KNOWN, RINGS};
use rperf_common::config::fault;

/// The ring had no room.
pub struct Full;

/// This CPU's ring, for the length of one sample.
pub struct CpuRing {
    pub context: *mut c_void,
    pub used: bool,
}

impl CpuRing {
    pub fn new(context: *mut c_void) -> Self {
        Self { context, used: false }
    }

    /// Sends the first `length` bytes of `record`.
    pub fn send<T>(&mut self, record: &T, length: usize) -> Result<(), Full> {
        self.used = true;
        output(self.context, &RINGS, record, length)
    }

    /// Sends the record that defines `id`, unless user space has it.
    pub fn define<T>(&mut self, id: u64, record: &T, length: usize) -> Result<(), Full> {
        once(id, || self.send(record, length))
    }
}

/// Sends something, unless `id` is known.
#[inline(always)]
pub fn once(id: u64, send: impl FnOnce() -> Result<(), Full>) -> Result<(), Full> {
    let known = KNOWN.get_ptr_mut(id as u32 & (config!(known) - 1)).ok_or(Full)?;
    // SAFETY: the word is in the map. Other CPUs may write it too, but always whole.
    unsafe {
        if known.read_volatile() != id {
            send()?;
            // Only now: no CPU may count under an id that user space will never get.
            known.write_volatile(id);
        }
    }
    Ok(())
}

pub fn is_known(id: u64) -> bool {
    KNOWN.get(id as u32 & (config!(known) - 1)) == Some(&id)
}

/// Writes the first `length` bytes of `record` to this CPU's ring in `rings`.
pub fn output<T>(
    context: *mut c_void,
    rings: &PerfEventByteArray,
    record: &T,
    length: usize,
) -> Result<(), Full> {
    if is_injected(fault::RING) {
        return Err(Full);
    }
    // SAFETY: the length is within the record, which the verifier checks again.
    let status = unsafe {
        bpf_perf_event_output(
            context,
            core::ptr::from_ref(rings).cast_mut().cast(),
            BPF_F_CURRENT_CPU,
            core::ptr::from_ref(record).cast_mut().cast(),
            length.min(size_of::<T>()) as u64,
        )
    };
    if status == 0 { Ok(()) } else { Err(Full) }
}
