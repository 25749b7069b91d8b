//! Collects the callers of a sample, and gives them an id.
//!
//! The leaf is kept apart, so that all instructions of a hot function share one stack.

use core::ffi::c_void;

use aya_ebpf::EbpfContext;
use aya_ebpf::helpers::bpf_probe_read_user;
use aya_ebpf::helpers::generated::{bpf_get_stack, bpf_loop};
use aya_ebpf::programs::PerfEventContext;
use aya_log_ebpf::debug;
use rperf_common::hash::mix;
use rperf_common::record::{MAX_FRAMES, StackHead, Task, kind};
use rperf_common::unwind::{self, FrameRecord, Registers};

use crate::arch;
use crate::ring::{Full, Ring};

const MAX_CALLERS: usize = MAX_FRAMES - 1;

/// The default of `kernel.perf_event_max_stack`, less the leaf.
const MAX_KERNEL_CALLERS: usize = 126;

const CONTINUE: u64 = 0;
const STOP: u64 = 1;

#[repr(C)]
struct StackRecord {
    head: StackHead,
    callers: [u64; MAX_CALLERS],
}

/// A stack in the making. It lives in a map, where the verifier tracks no values: on the
/// program's stack, each turn of a loop would be a new state to check.
#[repr(C)]
pub struct Walk {
    pub registers: Registers,
    record: StackRecord,
}

impl Walk {
    /// Defines the kernel callers of the interrupted instruction, and gives their id.
    pub fn kernel(&mut self, context: &PerfEventContext, ring: &mut Ring) -> Result<u64, Full> {
        self.begin(config!(seed), 0, 0, 0);
        let callers = self.record.callers.as_mut_ptr().cast();
        // The flags are the number of frames to leave out: the leaf, and any marker before it.
        let skipped = 1 + config!(is_precise);
        // SAFETY: the buffer is larger than the helper is told.
        let bytes = unsafe {
            bpf_get_stack(context.as_ptr(), callers, MAX_KERNEL_CALLERS as u32 * 8, skipped)
        };
        if bytes < 0 {
            debug!(context, "no kernel stack: error {}", -bytes);
        }
        let depth = bytes.max(0).cast_unsigned() as usize / 8;
        self.record.head.depth = depth as u16;
        self.record.head.truncated = (bytes < 0 || depth == MAX_KERNEL_CALLERS).into();
        self.repeat(depth, hash_caller);
        self.finish(ring)
    }

    /// Defines the user callers of `self.registers`, and gives their id.
    pub fn user(&mut self, task: &Task, time: u64, ring: &mut Ring) -> Result<u64, Full> {
        // With the process and the leaf's page in the id, user space hears at once of every file
        // that samples hit, and can read its symbols before anything overwrites it.
        let leaf = self.registers.ip;
        let process = mix(mix(config!(seed), task.generation), task.pid.into());
        self.begin(mix(process, leaf >> 12), task.pid, leaf, time);
        self.repeat(MAX_FRAMES, push_caller);
        self.finish(ring)
    }

    fn begin(&mut self, id: u64, pid: u32, leaf: u64, time: u64) {
        self.record.head =
            StackHead { kind: kind::STACK, id, time, leaf, pid, depth: 0, truncated: 0 };
    }

    fn repeat(&mut self, times: usize, body: extern "C" fn(u32, &mut &mut Self) -> u64) {
        let mut walk = self;
        // SAFETY: `body` has the signature that the helper calls, with the argument given here.
        unsafe { bpf_loop(times as u32, body as *mut c_void, (&raw mut walk).cast(), 0) };
    }

    fn finish(&mut self, ring: &mut Ring) -> Result<u64, Full> {
        let head = &mut self.record.head;
        head.id = mix(head.id, head.truncated.into());
        let (id, length) = (head.id, size_of::<StackHead>() + usize::from(head.depth) * 8);
        ring.define(id, &self.record, length)?;
        Ok(id)
    }
}

extern "C" fn hash_caller(index: u32, walk: &mut &mut Walk) -> u64 {
    let StackRecord { head, callers } = &mut walk.record;
    let Some(&caller) = callers.get(index as usize) else { return STOP };
    head.id = mix(head.id, caller);
    CONTINUE
}

extern "C" fn push_caller(index: u32, walk: &mut &mut Walk) -> u64 {
    let word = walk.registers.word;
    let Some(caller) = unwind::step(&walk.registers, |fp| read_frame(fp, word)) else {
        return STOP;
    };
    let StackRecord { head, callers } = &mut walk.record;
    let Some(slot) = callers.get_mut(index as usize) else {
        head.truncated = 1;
        return STOP;
    };
    *slot = caller.ip;
    head.id = mix(head.id, caller.ip);
    head.depth += 1;
    walk.registers = caller;
    CONTINUE
}

fn read_frame(address: u64, word: u64) -> Option<FrameRecord> {
    // SAFETY: the helper checks the address, and only integers are read.
    let [fp, return_address] = unsafe {
        if word == 8 {
            bpf_probe_read_user(address as *const [u64; 2]).ok()?
        } else {
            bpf_probe_read_user(address as *const [u32; 2]).ok()?.map(u64::from)
        }
    };
    Some(FrameRecord { fp, return_address: arch::strip_signature(return_address) })
}
