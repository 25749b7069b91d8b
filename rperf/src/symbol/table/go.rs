//! The names of a stripped Go program.

use object::ReadRef;

use super::elf::ElfSymbols;
use super::sorted::bytes_at;
use crate::binary::elf::{ElfHeaders, GoTable};

pub fn add<'a>(
    headers: &ElfHeaders,
    data: impl ReadRef<'a>,
    symbols: &mut ElfSymbols,
) -> Option<()> {
    let table = GoTable::find(headers, data)?;
    table.functions().try_for_each(|it| symbols.push(it.addresses, bytes_at(it.name, 0)))
}
