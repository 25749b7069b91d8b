//! One build of a runtime: its version, its offsets, and where its variables are.

use std::collections::HashMap;
use std::ops::Range;

use object::elf;
use rperf_common::runtime::{Global, ThreadLocals, storage};

use crate::binary::disassembly::{decode, instruction_set};
use crate::binary::elf::exports::Exports;
use crate::model::instruction::{Flow, InstructionTarget};

/// No interpreter's loop is larger.
const LARGEST_FUNCTION: u64 = 1 << 20;

/// The most bytes of thread-local variables that are searched.
const MOST_LOCALS: u64 = 4096;

/// A version's offsets and constants, by name.
pub type VersionOffsets = HashMap<&'static str, u32>;

/// What a language's module finds in a file.
pub struct Build {
    /// The link-time address of the function that runs a group of frames.
    pub main_loop: u64,
    /// `None` if the version or the kind of build is not known.
    pub walk: Option<WalkRecipe>,
}

pub struct WalkRecipe {
    pub offsets: VersionOffsets,
    /// The symbols of the variables that the language's rules name.
    pub globals: &'static [&'static str],
    pub has_thread_locals: bool,
}

/// The versions that a table of offsets has.
pub fn versions(table: &'static str) -> impl Iterator<Item = &'static str> {
    rows(table).take(1).flat_map(|row| row.skip(1))
}

/// A version's column of a table, for this architecture.
pub fn offsets(table: &'static str, version: &str) -> Option<VersionOffsets> {
    let column = versions(table).position(|own| own == version)?;
    let values = rows(table).skip(1).filter_map(|mut row| {
        let name = row.next()?;
        // Such a row follows the one that it overrides.
        let (name, architecture) = name.split_once('@').unwrap_or((name, std::env::consts::ARCH));
        Some((name, row.nth(column)?.parse().ok()?))
            .filter(|_| architecture == std::env::consts::ARCH)
    });
    Some(values.collect())
}

fn rows(table: &'static str) -> impl Iterator<Item = impl Iterator<Item = &'static str>> {
    table.lines().filter(|line| !line.starts_with('#')).map(str::split_whitespace)
}

/// Where the code in `function` branches to outside itself, each with whether it is a jump and not a call.
pub fn branches(file: &Exports, function: &Range<u64>) -> Vec<(u64, bool)> {
    let length = (function.end - function.start).min(LARGEST_FUNCTION);
    let code = file.layout.bytes(file.data, function.start, length).unwrap_or_default();
    let Some(set) = instruction_set(file.headers.machine) else { return Vec::new() };
    let outwards = decode(set, code, function.start, None).into_iter().filter_map(|it| {
        let Some(InstructionTarget::Branch(to)) = it.target else { return None };
        (!function.contains(&to)).then_some((to, it.flow == Flow::Jump))
    });
    outwards.collect()
}

/// The function of `functions`, which are sorted, that holds `address`.
pub fn holder(functions: &[Range<u64>], address: u64) -> Option<&Range<u64>> {
    functions
        .get(functions.partition_point(|it| it.end <= address))
        .filter(|it| it.contains(&address))
}

pub fn global(file: &Exports, name: &str) -> Option<Global> {
    let address = file.symbol(name)?.start;
    let slot = file.relocations().find(|it| {
        it.value == address && [elf::R_X86_64_GLOB_DAT, elf::R_AARCH64_GLOB_DAT].contains(&it.kind)
    });
    let offset = slot.as_ref().map_or(address, |it| it.slot).wrapping_sub(file.layout.bias()?);
    Some(Global { offset, is_slot: slot.is_some().into() })
}

/// Follows the ELF TLS ABI: variant II on x86-64, and variant I on arm64.
pub fn thread_locals(file: &Exports) -> Option<ThreadLocals> {
    let (memory, alignment) = file.thread_local_block()?;
    let size = memory.min(MOST_LOCALS) as u32;
    if file.is_program() {
        let number = match file.headers.machine {
            elf::EM_X86_64 => memory.checked_next_multiple_of(alignment)?.wrapping_neg(),
            _ => 16u64.checked_next_multiple_of(alignment)?,
        };
        return Some(ThreadLocals { storage: storage::FIXED, size, slot: 0, number });
    }
    // glibc's entries hold a second pointer, and musl's do not.
    let entry = if file.after(".dynstr", "GLIBC_").is_some() { 16 } else { 8 };
    file.relocations().find_map(|it| {
        let (storage, slot, number) = match it.kind {
            elf::R_X86_64_DTPMOD64 => (storage::MODULE_IN_SLOT, it.slot, entry),
            elf::R_X86_64_TPOFF64 | elf::R_AARCH64_TLS_TPREL => {
                (storage::OFFSET_IN_SLOT, it.slot, it.value.wrapping_neg())
            }
            // For a library that was loaded at the start, a descriptor's second word is an offset.
            elf::R_X86_64_TLSDESC | elf::R_AARCH64_TLSDESC => {
                (storage::OFFSET_IN_SLOT, it.slot.wrapping_add(8), it.value.wrapping_neg())
            }
            _ => return None,
        };
        Some(ThreadLocals { storage, size, slot: slot.wrapping_sub(file.layout.bias()?), number })
    })
}
