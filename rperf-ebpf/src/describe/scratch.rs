//! Each CPU's working space.

use aya_ebpf::btf_maps::Array;
use aya_ebpf::macros::btf_map;
use rperf_common::record::{ArgumentsRecord, SpillRecord, TaskRecord};

use crate::arch;
use crate::stack::copier::StackCopier;
use crate::stack::walk::KernelWalker;

/// Working space for what does not fit in a program's 512 bytes of stack.
#[repr(C)]
pub struct Scratch {
    pub task: TaskRecord,
    pub sample: SpillRecord,
    pub registers: [u64; arch::WORDS],
    pub copier: StackCopier,
    pub arguments: ArgumentsRecord,
    /// Last, since an instruction reaches only 32 KB from a pointer.
    pub walker: KernelWalker,
}

/// One for each CPU. A per-CPU map holds no value of over 32 KB.
#[btf_map]
pub static SCRATCH: Array<Scratch, 1> = Array::new();
