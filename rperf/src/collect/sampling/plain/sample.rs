//! The sample format of a plain event, and its parser.

use rperf_common::unwind::Frame;

use crate::base::units::{Pid, Timestamp};
use crate::binary::unwind::{NATIVE, StackCopy, registers};
use crate::collect::sampling::rings::user_stack;
use crate::os::perf_event::{Attributes, abi};
use crate::os::ring::split;

/// A copy this large filled its record, which holds under 64 KiB.
const FULL_COPY: usize = 62 << 10;
const USUAL_STACK: u64 = 8 << 20;

pub struct RawSample {
    /// Whether `ip` is that of a KVM guest.
    pub is_in_guest: bool,
    pub ip: u64,
    pub pid: Pid,
    pub tid: Pid,
    pub time: Timestamp,
    pub weight: u64,
    /// The leaf first, then return addresses.
    pub kernel: Vec<u64>,
    /// A kernel thread has none.
    pub user: Option<(Frame, StackCopy)>,
}

/// Sets the sample format. A fixed period is left out of it, or the kernel would sample a software
/// event at every hit.
pub fn ask(attributes: &mut Attributes, stack_bytes: usize) {
    let period = if attributes.freq() == 0 { 0 } else { abi::PERF_SAMPLE_PERIOD };
    let place = abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME;
    let stacks =
        abi::PERF_SAMPLE_CALLCHAIN | abi::PERF_SAMPLE_REGS_USER | abi::PERF_SAMPLE_STACK_USER;
    attributes.sample_type = (place | period | stacks).into();
    attributes.sample_regs_user = registers::mask(NATIVE);
    attributes.sample_stack_user = stack_bytes as u32;
    attributes.set_exclude_callchain_user(1);
    // Newer kernels treat a kernel call chain as a request to see the kernel.
    attributes.set_exclude_callchain_kernel(attributes.exclude_kernel());
    attributes.set_use_clockid(1);
    attributes.clockid = nix::libc::CLOCK_MONOTONIC;
}

pub fn parse(misc: u16, body: &[u8], fixed_period: Option<u64>) -> Option<RawSample> {
    let (ip, rest) = split::<u64>(body)?;
    let ([pid, tid], rest) = split::<[u32; 2]>(rest)?;
    let (time, rest) = split::<u64>(rest)?;
    let (weight, rest) = fixed_period.map_or_else(|| split(rest), |period| Some((period, rest)))?;
    let (depth, rest) = split::<u64>(rest)?;
    let (chain, rest) = rest.split_at_checked((depth as usize).checked_mul(8)?)?;
    let chain = chain.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
    let kernel = chain.filter(|&address| address < abi::PERF_CONTEXT_MAX).collect();
    let (pid, tid, time) = (Pid(pid), Pid(tid), Timestamp(time));
    let is_in_guest = [abi::PERF_RECORD_MISC_GUEST_KERNEL, abi::PERF_RECORD_MISC_GUEST_USER]
        .contains(&(u32::from(misc) & abi::PERF_RECORD_MISC_CPUMODE_MASK));
    Some(RawSample { is_in_guest, ip, pid, tid, time, weight, kernel, user: user(rest) })
}

fn user(rest: &[u8]) -> Option<(Frame, StackCopy)> {
    let (kind, rest) = split::<u64>(rest)?;
    let word = match kind as u32 {
        abi::PERF_SAMPLE_REGS_ABI_32 => 4,
        abi::PERF_SAMPLE_REGS_ABI_64 => 8,
        _ => return None,
    };
    let mask = registers::mask(NATIVE);
    let (values, rest) = rest.split_at_checked(mask.count_ones() as usize * 8)?;
    let frame = registers::leaf(NATIVE, word, |number| {
        let before = (mask & ((1 << number) - 1)).count_ones() as usize;
        Some(split(&values[before * 8..])?.0)
    })?;
    let (sp, bytes) = (frame.values[NATIVE.sp], user_stack(rest)?);
    // The kernel stops where the stack ends, or where the record is full.
    let last = if bytes.len() > FULL_COPY { sp.saturating_add(USUAL_STACK) } else { 0 };
    Some((frame, StackCopy::of_bytes(sp, bytes).of_stack_up_to(last)))
}
