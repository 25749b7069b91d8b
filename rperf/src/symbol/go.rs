//! The names that a Go program keeps for its own stack traces, even when it is stripped.

use object::ReadRef;

use super::elf::{Symbols, entries};
use super::table::bytes_at;
use crate::elf::Outline;

/// What the table starts with since Go 1.18, and since 1.20.
const MAGICS: [u32; 2] = [0xFFFF_FFF0, 0xFFFF_FFF1];

pub fn add<'a>(outline: &Outline, data: impl ReadRef<'a>, symbols: &mut Symbols) -> Option<()> {
    let mut sections = [".gopclntab", ".data.rel.ro.gopclntab"].iter().filter(|_| outline.is_64);
    let table: &[u8] = sections.find_map(|name| entries(outline, data, name))?;
    let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let header: [u64; 9] = bytemuck::pod_read_unaligned(table.get(..72)?);
    let [magic, count, _, text, names, _, _, _, functions] = header;
    if !MAGICS.contains(&(magic as u32)) {
        return None;
    }
    // It is left to be relocated in a program that can be loaded anywhere.
    let text = if text == 0 { outline.section(".text")?.address } else { text };
    let (names, functions) = (table.get(names as usize..)?, table.get(functions as usize..)?);
    // Each function has its start and the place of its record, and the next start is its end.
    for at in (0..count as usize).map(|index| index * 8) {
        let [start, end] = [word(functions, at)?, word(functions, at + 8)?].map(u64::from);
        let name = word(functions, word(functions, at + 4)? as usize + 4)?;
        symbols.push(text.checked_add(start)?..text.checked_add(end)?, bytes_at(names, name))?;
    }
    Some(())
}
