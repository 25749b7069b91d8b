//! The names of a stripped Go program.

use object::ReadRef;

use super::elf::Symbols;
use super::sorted::bytes_at;
use crate::binary::elf::{GoTable, Outline};

pub fn add<'a>(outline: &Outline, data: impl ReadRef<'a>, symbols: &mut Symbols) -> Option<()> {
    let table = GoTable::find(outline, data)?;
    table.functions().try_for_each(|it| symbols.push(it.addresses, bytes_at(it.name, 0)))
}
