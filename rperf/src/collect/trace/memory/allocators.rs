//! The places at which an allocator is probed.

use std::sync::Arc;

use rperf_common::trace::memory::role;

use crate::base::units::Pid;
use crate::binary::code::CodeFile;
use crate::binary::elf::ElfFile;
use crate::binary::elf::exports::Exports;
use crate::os::file::FileReader;
use crate::symbol::ProbedFile;

/// What jemalloc and mimalloc may put before their functions' names.
const PREFIXES: [&str; 4] = ["", "je_", "_rjem_", "mi_"];

/// Those that are called most are first, so that their probes are the first to go.
const FUNCTIONS: [(&str, u64); 11] = [
    ("free", role::FREE),
    ("malloc", role::MALLOC),
    ("sdallocx", role::FREE),
    ("mallocx", role::MALLOC),
    ("calloc", role::CALLOC),
    ("realloc", role::REALLOC),
    ("dallocx", role::FREE),
    ("rallocx", role::REALLOC),
    ("posix_memalign", role::POSIX),
    ("aligned_alloc", role::ALIGNED),
    ("memalign", role::ALIGNED),
];

/// How the names of C++'s operators start. The C++ library's own call the functions above.
const OPERATORS: [(&str, u64); 4] = [
    ("_ZdlPv", role::FREE),
    ("_Znwm", role::MALLOC),
    ("_ZdaPv", role::FREE),
    ("_Znam", role::MALLOC),
];

#[derive(Clone)]
pub struct HeapProbe {
    pub file: Arc<CodeFile>,
    pub offset: u64,
    /// One of [`role`], with its bit for a stepped instruction.
    pub cookie: u64,
    /// The only process that has the probe. Else all that map the file have it.
    pub process: Option<Pid>,
}

/// The names of the file's allocating and freeing functions, unless it has no `malloc`.
fn functions_of(file: &ElfFile) -> Vec<(String, u64)> {
    let data = FileReader::cached(&file.opened.file);
    let Some(exports) = Exports::read(&file.opened.file, &data) else { return Vec::new() };
    let has = |name: &str| exports.symbol(name).is_some_and(|it| !it.is_empty());
    let prefixes: Vec<&str> =
        PREFIXES.into_iter().filter(|it| has(&format!("{it}malloc"))).collect();
    let plain = FUNCTIONS
        .iter()
        .flat_map(|&(name, role)| prefixes.iter().map(move |it| (format!("{it}{name}"), role)));
    let operators = OPERATORS.iter().filter(|_| !prefixes.is_empty()).flat_map(|&(start, role)| {
        exports.symbols_after(start).map(move |(rest, _)| (format!("{start}{rest}"), role))
    });
    // Placement allocates and frees nothing.
    let is_placement = |name: &str| name.ends_with("mPv") || name.ends_with("PvS_");
    plain.chain(operators).filter(|(name, _)| has(name) && !is_placement(name)).collect()
}

pub fn has_allocator(file: &ElfFile) -> bool {
    !functions_of(file).is_empty()
}

/// The probes on the file's allocator, if it has one.
pub fn probes(file: ElfFile, process: Option<Pid>) -> Vec<HeapProbe> {
    let functions = functions_of(&file);
    let file = (!functions.is_empty()).then(|| ProbedFile::read(file, "malloc").ok());
    let Some(file) = file.flatten() else { return Vec::new() };
    let mut places: Vec<(u64, u64)> = Vec::new();
    for (name, role) in functions {
        let Ok(sites) = file.functions(&name).and_then(|found| file.sites(&name, &found)) else {
            continue;
        };
        let stepped = |is_stepped: bool| if is_stepped { role::IS_STEPPED } else { 0 };
        let mut own: Vec<_> = sites
            .entries
            .iter()
            .map(|&at| (at, role | stepped(!sites.is_entry_emulated)))
            .collect();
        // A return probe would hide the callers from the page faults within the call, and break an exception.
        for &at in sites.returns.iter().filter(|_| role != role::FREE) {
            if !sites.jumps_out.contains(&at) {
                own.push((at, role::RETURN | stepped(cfg!(target_arch = "x86_64"))));
            } else if role == role::CALLOC {
                own.push((at, role::CLEAR));
            }
        }
        own.retain(|place| !places.contains(place));
        places.extend(own);
    }
    let probe = |(offset, cookie)| HeapProbe { file: file.code.clone(), offset, cookie, process };
    places.into_iter().map(probe).collect()
}

/// The probes on the preloaded library.
pub fn probes_of_library(file: ElfFile) -> Option<Vec<HeapProbe>> {
    let data = FileReader::cached(&file.opened.file);
    let exports = Exports::read(&file.opened.file, &data)?;
    let offset = |name: &str| Some(exports.layout.offsets_from(exports.symbol(name)?.start)?.start);
    let places =
        [(offset("rperf_freed")?, role::FREE), (offset("rperf_allocated")?, role::SAMPLED)];
    let (file, _) = file.into_parts();
    Some(
        places
            .map(|(offset, cookie)| HeapProbe { file: file.clone(), offset, cookie, process: None })
            .into(),
    )
}
