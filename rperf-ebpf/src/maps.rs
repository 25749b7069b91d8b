//! The maps. User space resizes each one that is declared with a single entry.

use aya_ebpf::bindings::BPF_F_MMAPABLE;
use aya_ebpf::btf_maps::{Array, ArrayOfMaps, CgroupArray, PerfEventByteArray};
use aya_ebpf::macros::btf_map;
use rperf_common::config::MAX_CGROUPS;
use rperf_common::counts::{Count, CpuState};
use rperf_common::unwind::directory::{DirectoryEntry, ENTRIES};
use rperf_common::unwind::table::{Block, CHUNK_BLOCKS, MOST_CHUNKS};

/// An array that user space maps. A map system call would make the kernel skip the program
/// meanwhile.
pub type Shared<T, const LENGTH: usize = 1> = Array<T, LENGTH, { BPF_F_MMAPABLE as usize }>;

#[btf_map]
pub static CPUS: Shared<CpuState> = Shared::new();

#[btf_map]
pub static COUNTS: Shared<Count> = Shared::new();

#[btf_map]
pub static MEMBERS: Shared<u64> = Shared::new();

#[btf_map]
pub static CGROUPS: CgroupArray<MAX_CGROUPS> = CgroupArray::new();

/// The table arena: all unwinding tables, one after another. User space adds chunks as it needs them.
#[btf_map]
pub static RULES: ArrayOfMaps<Shared<Block, { CHUNK_BLOCKS as usize }>, { MOST_CHUNKS as usize }> =
    ArrayOfMaps::new();

#[btf_map]
pub static DIRECTORY: Shared<DirectoryEntry, { ENTRIES as usize }> = Shared::new();

/// A cache of the ids that have been sent, indexed by their low bits. An evicted id is sent again,
/// and user space clears the cache now and then.
#[btf_map]
pub static KNOWN: Shared<u64> = Shared::new();

/// One ring per CPU: a shared one takes a lock, which can fail in an NMI.
#[btf_map]
pub static RINGS: PerfEventByteArray = PerfEventByteArray::new();

/// Copies of stacks have rings of their own, so that they cannot crowd a sample out.
#[btf_map]
pub static COPIES: PerfEventByteArray = PerfEventByteArray::new();
