//! The callers of a sample, and their id.
//!
//! The leaf is kept apart, so that all instructions of a hot function share one stack.

use aya_ebpf::helpers::generated::bpf_get_stack;
use rperf_common::hash::mix;
use rperf_common::record::{MAX_FRAMES, StackHead, kind};
use rperf_common::unwind::WalkEnd;

use crate::helper::fault::is_injected;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::ring::{CpuRing, Full};
use rperf_common::config::fault;

/// The default of `kernel.perf_event_max_stack`, less the leaf.
const MAX_KERNEL_CALLERS: usize = 126;

#[repr(C)]
pub struct StackRecord {
    pub head: StackHead,
    callers: [u64; MAX_FRAMES],
}

impl StackRecord {
    /// Defines the kernel callers of the interrupted instruction, and gives their id.
    pub fn kernel(&mut self, has_leaf: bool, ring: &mut CpuRing) -> Result<u64, Full> {
        self.begin(config!(seed), 0, 0, 0);
        let callers = self.callers.as_mut_ptr().cast();
        // The flags are the number of frames to leave out: the leaf, and any marker before it.
        let skipped = u64::from(has_leaf) + u64::from(config!(is_precise));
        // SAFETY: the buffer is larger than the helper is told.
        let bytes =
            unsafe { bpf_get_stack(ring.context, callers, MAX_KERNEL_CALLERS as u32 * 8, skipped) };
        let bytes = if is_injected(fault::KERNEL_STACK) { -1 } else { bytes };
        let depth = bytes.max(0).cast_unsigned() as usize / 8;
        self.head.depth = depth as u16;
        self.head.ending = match depth {
            // Some kernels give a system call's tracepoints only the registers of user space.
            _ if bytes < 0 && has_leaf => WalkEnd::UnreadableMemory,
            MAX_KERNEL_CALLERS => WalkEnd::TooDeep,
            _ if depth as u64 + skipped >= config!(kernel_frames).into() => WalkEnd::TooDeep,
            _ => WalkEnd::Whole,
        } as u16;
        repeat(depth as u32, &mut *self, hash_caller);
        self.define(ring)
    }

    pub fn begin(&mut self, id: u64, pid: u32, leaf: u64, time: u64) {
        self.head = StackHead { kind: kind::STACK, id, time, leaf, pid, depth: 0, ending: 0 };
    }

    /// Makes the id depend on `word` too.
    pub fn distinguish(&mut self, word: u64) {
        self.head.id = mix(self.head.id, word);
    }

    pub fn push(&mut self, caller: u64) {
        if let Some(slot) = self.callers.get_mut(usize::from(self.head.depth)) {
            *slot = caller;
            self.head.depth += 1;
            self.distinguish(caller);
        }
    }

    /// Sends the stack if it is new, and gives its id.
    pub fn define(&mut self, ring: &mut CpuRing) -> Result<u64, Full> {
        self.distinguish(self.head.ending.into());
        self.send(ring).map(|()| self.head.id)
    }

    /// Sends the stack if its id is new.
    #[inline(always)]
    pub fn send(&self, ring: &mut CpuRing) -> Result<(), Full> {
        let length = size_of::<StackHead>() + usize::from(self.head.depth) * 8;
        ring.define(self.head.id, self, length)
    }
}

extern "C" fn hash_caller(index: u32, stack: &mut &mut StackRecord) -> u64 {
    let Some(&caller) = stack.callers.get(index as usize) else { return STOP };
    stack.distinguish(caller);
    CONTINUE
}
