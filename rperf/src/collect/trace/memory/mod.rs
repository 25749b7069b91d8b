//! Chooses how a target's heap is to be seen, and plans the following of its pages.

mod allocators;

use std::path::Path;
use std::sync::Arc;

use object::elf::PT_INTERP;
use procfs::Current;
use rperf_common::trace::memory::MemoryPlan;
use syscalls::Sysno;

pub use self::allocators::HeapProbe;
use super::programs::Programs;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::binary::elf::ElfFile;
use crate::binary::mapped_file::mapped_files;
use crate::measure::target::Preload;
use crate::os::btf::{self, Btf};
use crate::os::programs;

pub const USUAL_DISTANCE: u64 = 512 << 10;
pub const LONGEST_DISTANCE: u64 = 1 << 30;

/// Pages are sampled this many times as closely as the heap, since far fewer bytes pass through them.
const CLOSER_PAGES: u64 = 4;

/// Each process has probes of its own, and the kernel takes a second or two to remove them.
const MOST_PROCESSES: usize = 8;

/// The system calls that put new pages into a file. Those of a file in memory look like the process's own.
const WRITES: [Sysno; 9] = [
    Sysno::write,
    Sysno::writev,
    Sysno::pwrite64,
    Sysno::pwritev,
    Sysno::pwritev2,
    Sysno::fallocate,
    Sysno::sendfile,
    Sysno::splice,
    Sysno::copy_file_range,
];

/// How the heap is seen. With no probes, it is not.
#[derive(Clone, Default)]
pub struct HeapPlan {
    pub probes: Vec<HeapProbe>,
    /// The library that the probes are in, unless they are in an allocator.
    pub preload: Option<Arc<Preload>>,
    /// The probes on an allocator are taken off if they slow the target by more than this share.
    pub most_slowdown: f64,
}

impl HeapPlan {
    /// `programs` has the target's processes, or else its command.
    pub fn of(programs: &Programs, distance: u64, most_slowdown: f64) -> Self {
        let mut processes = programs.processes.clone();
        processes.sort_unstable();
        processes.dedup();
        let probes = match &programs.launched {
            _ if processes.len() > MOST_PROCESSES => {
                diagnostics::note(format_args!(
                    "the heaps of more than {MOST_PROCESSES} processes cannot be probed, so rperf follows only their pages"
                ));
                Vec::new()
            }
            Some(command) if processes.is_empty() => match program_of(command) {
                Some(file) if !file.headers.is_64 => Vec::new(),
                Some(file)
                    if file.headers.segment(PT_INTERP).is_none() && !is_loader(&file)
                        || allocators::has_allocator(&file) =>
                {
                    allocators::probes(file, None)
                }
                _ => return Self::preloaded(distance),
            },
            _ => processes.into_iter().flat_map(probes_of_process).collect(),
        };
        Self { probes, preload: None, most_slowdown }
    }

    fn preloaded(distance: u64) -> Self {
        let made = Preload::new(distance).inspect_err(|cause| {
            diagnostics::note(format_args!(
                "cannot make the library that samples the heap ({cause}), so rperf follows only pages"
            ));
        });
        let Ok(preload) = made else { return Self::default() };
        let probes = ElfFile::open(preload.path()).and_then(allocators::probes_of_library);
        Self {
            probes: probes.unwrap_or_default(),
            preload: Some(preload.into()),
            most_slowdown: f64::INFINITY,
        }
    }
}

/// `None` for a script, and for what cannot be run.
fn program_of(command: &Path) -> Option<ElfFile> {
    ElfFile::open(programs::find(command)?)
}

fn is_loader(file: &ElfFile) -> bool {
    file.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("ld-"))
}

/// An untied probe on the C library would slow every process of the machine.
fn probes_of_process(process: Pid) -> Vec<HeapProbe> {
    let files = mapped_files(&[process], |_| true)
        .into_iter()
        .filter_map(|(path, it)| ElfFile::read(path, it));
    let ranked = files
        .filter(|it| it.headers.is_64)
        .flat_map(|it| allocators::probes(it, Some(process)).into_iter().enumerate());
    // Any of the files may have the allocator in use, whose first probes are the dearest.
    let mut ranked: Vec<(usize, HeapProbe)> = ranked.collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, probe)| probe).collect()
}

pub fn plan(distance: u64) -> Result<MemoryPlan> {
    let pages_apart = (distance / CLOSER_PAGES / procfs::page_size()).max(1);
    let all_pages = procfs::Meminfo::current().map_or(0, |it| it.mem_total) / procfs::page_size();
    let mut writes = [0; 8];
    for call in WRITES.map(|it| it.id().unsigned_abs() as usize) {
        writes[call / 64] |= 1 << (call % 64);
    }
    // Without BTF, the loading of the programs tells of that.
    let offsets = btf::with(offsets).unwrap_or_else(|| Ok(bytemuck::zeroed()))?;
    Ok(MemoryPlan {
        distance,
        writes,
        pages_apart: pages_apart as u32,
        group_shift: pages_apart.ilog2().saturating_sub(1),
        // If the target had all of the machine's memory, its samples would fill a quarter to a half of the table.
        page_set_bits: (all_pages / pages_apart / 4).next_power_of_two().ilog2().clamp(10, 20),
        ..offsets
    })
}

fn offsets(btf: &Btf) -> Result<MemoryPlan> {
    let bytes =
        |structure: &str, field: &str| btf.required_bits(structure, field).map(|bits| bits / 8);
    let size = |structure: &str| {
        btf.size_of(structure)
            .ok_or_else(|| Error::new(format!("this kernel has no `struct {structure}`")))
    };
    // From Linux 6.2 on, each count has a part for each CPU.
    let (first, rss_stride) = match btf.size_of("mm_rss_stat") {
        Some(_) => (0, 8),
        None => (bytes("percpu_counter", "count")?, size("percpu_counter")?),
    };
    Ok(MemoryPlan {
        page_size: size("page")?,
        mm_rss: bytes("mm_struct", "rss_stat")? + first,
        rss_stride,
        signal_live: bytes("signal_struct", "live")?,
        regs_call: bytes(
            "pt_regs",
            if cfg!(target_arch = "aarch64") { "syscallno" } else { "orig_ax" },
        )?,
        ..bytemuck::zeroed()
    })
}
