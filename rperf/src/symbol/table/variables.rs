//! The variables in a file's symbol tables.

use std::ops::Range;

use object::elf::{self, Sym64};
use object::read::elf::Sym;
use object::{Endianness, ReadRef};

use super::sorted::bytes_at;
use crate::binary::elf::{ElfHeaders, LARGEST_SECTION};

/// The link-time addresses and the mangled name of each.
pub fn all<'a>(
    headers: &ElfHeaders,
    data: impl ReadRef<'a>,
) -> impl Iterator<Item = (Range<u64>, &'a [u8])> {
    let tables = [(".symtab", ".strtab"), (".dynsym", ".dynstr")].map(|(symbols, strings)| {
        let strings = headers.section(strings)?.contents(data, LARGEST_SECTION).ok()?;
        let symbols: &[Sym64<Endianness>] = headers.entries(data, symbols)?;
        headers.is_64.then_some((symbols, strings))
    });
    let endian = Endianness::default();
    tables.into_iter().flatten().flat_map(move |(symbols, strings)| {
        let is_variable =
            move |it: &&Sym64<_>| it.st_type() == elf::STT_OBJECT && !it.is_undefined(endian);
        symbols.iter().filter(is_variable).map(move |symbol| {
            let start = symbol.st_value(endian);
            let end = start.saturating_add(symbol.st_size(endian));
            (start..end, bytes_at(strings, symbol.st_name(endian)))
        })
    })
}
