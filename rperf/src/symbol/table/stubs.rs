//! Names the entries of the PLT, each after the function that it jumps to, and those of the GOT.

use std::collections::{HashMap, HashSet};

use object::elf::{self, Rela64, Sym64};
use object::{LittleEndian, ReadRef};

use super::elf::ElfSymbols;
use super::sorted::bytes_at;
use crate::binary::elf::{ElfHeaders, Region, STUBS};

const ENDBR64: &[u8] = &[0xF3, 0x0F, 0x1E, 0xFA];

/// `jmp *OFFSET(%rip)`
const JUMP: &[u8] = &[0xFF, 0x25];

/// A stub's addresses, and that of the word which it jumps through.
type Stub = (std::ops::Range<u64>, u64);

pub fn add<'a>(
    headers: &ElfHeaders,
    data: impl ReadRef<'a>,
    symbols: &mut ElfSymbols,
) -> Option<()> {
    let find = match (headers.machine, headers.is_64) {
        (elf::EM_X86_64, true) => of_x86,
        (elf::EM_AARCH64, true) => of_arm,
        _ => return None,
    };
    let sections = STUBS.iter().filter_map(|&name| Some((name, headers.section(name)?)));
    let stubs = sections
        .filter_map(|(name, it)| Some(find(name, it.address, headers.entries(data, name)?)));
    let mut stubs: HashMap<u64, _> = stubs.flatten().map(|(code, word)| (word, code)).collect();

    for name in [".rela.plt", ".rela.dyn"] {
        // `.rela.dyn` is large, so it is read only if a stub is still unnamed.
        let relocations: &[Rela64<LittleEndian>] =
            if stubs.is_empty() { &[] } else { headers.entries(data, name).unwrap_or_default() };
        for relocation in relocations {
            let Some(code) = stubs.remove(&relocation.r_offset.get(LittleEndian)) else { continue };
            if let Some(name) = import(headers, data, relocation) {
                symbols.push(code, &[name, b"@plt"].concat())?;
            }
        }
    }
    Some(())
}

/// What the loader puts in a word of the global offset table.
pub enum GotEntry {
    Import(String),
    Address(u64),
}

/// The contents of those `addresses` that are GOT entries. Code built with `-fno-plt` calls through
/// them.
pub fn slots<'a>(
    headers: &ElfHeaders,
    data: impl ReadRef<'a>,
    mut addresses: HashSet<u64>,
) -> Vec<(u64, GotEntry)> {
    let table = headers.section(".got").filter(|_| headers.is_64).map(Region::addresses);
    addresses.retain(|address| table.as_ref().is_some_and(|table| table.contains(address)));
    if addresses.is_empty() {
        return Vec::new();
    }
    let relocations: &[Rela64<LittleEndian>] =
        headers.entries(data, ".rela.dyn").unwrap_or_default();
    let slots = relocations.iter().filter_map(|relocation| {
        let address = addresses.take(&relocation.r_offset.get(LittleEndian))?;
        Some((
            address,
            match relocation.r_type(LittleEndian, false) {
                elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE => {
                    GotEntry::Address(relocation.r_addend.get(LittleEndian).cast_unsigned())
                }
                _ => GotEntry::Import(
                    String::from_utf8_lossy(import(headers, data, relocation)?).into(),
                ),
            },
        ))
    });
    slots.collect()
}

fn import<'a>(
    headers: &ElfHeaders,
    data: impl ReadRef<'a>,
    relocation: &Rela64<LittleEndian>,
) -> Option<&'a [u8]> {
    let table: &[Sym64<LittleEndian>] = headers.entries(data, ".dynsym")?;
    let symbol = table.get(relocation.r_sym(LittleEndian, false) as usize)?;
    let name = bytes_at(headers.entries(data, ".dynstr")?, symbol.st_name.get(LittleEndian));
    (!name.is_empty()).then_some(name)
}

fn of_x86(section: &str, address: u64, code: &[u8]) -> Vec<Stub> {
    let size = if section == ".plt.got" && !code.starts_with(ENDBR64) { 8 } else { 16 };
    let stubs =
        code.chunks_exact(size).zip((address..).step_by(size)).filter_map(|(code, start)| {
            // After `endbr64` and the prefix `bnd`, if those are there.
            let at = [0, 1, 4, 5].into_iter().find(|&at| code[at..].starts_with(JUMP))?;
            let offset = i32::from_le_bytes(*code[at + 2..].first_chunk()?);
            Some((
                start..start + size as u64,
                (start + at as u64 + 6).wrapping_add_signed(offset.into()),
            ))
        });
    stubs.collect()
}

/// Each has `adrp x16, PAGE; ldr x17, [x16, #OFFSET]`.
fn of_arm(_: &str, address: u64, code: &[u8]) -> Vec<Stub> {
    let words: Vec<u32> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let stubs = words.windows(4).zip((address..).step_by(4)).filter_map(|(words, start)| {
        let (adrp, ldr) = (words[0], words[1]);
        let pages = ((adrp << 8).cast_signed() >> 13) << 2 | (adrp >> 29 & 3).cast_signed();
        let page = (start & !0xFFF).wrapping_add_signed(i64::from(pages) << 12);
        (adrp & 0x9F00_001F == 0x9000_0010 && ldr & 0xFFC0_03FF == 0xF940_0211)
            .then(|| (start..start + 16, page.wrapping_add(u64::from(ldr >> 10 & 0xFFF) * 8)))
    });
    stubs.collect()
}
