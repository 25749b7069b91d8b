//! Reads an ELF file's layout and symbol tables into memory.
//!
//! blazesym's own choice of symbols does not serve a report: it lets `_init` run on over the PLT,
//! takes any of a function's aliases, and needs the file to stay as it is until the end.

use std::ops::Range;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, FileKind, ReadRef};

use super::table::{Binding, Symbol, bytes_at};

/// No section that is read may be larger. Chromium's names come to a quarter of this.
const LARGEST_SECTION: u64 = 1 << 30;

/// Sections that send blazesym to other files.
const LINKS: [&[u8]; 3] = [b".gnu_debuglink", b".gnu_debugaltlink", b".debug_sup"];

#[derive(Default)]
pub struct Elf {
    /// In hexadecimal.
    pub build_id: String,
    pub layout: Layout,
    pub symbols: Vec<Symbol>,
    pub strings: Vec<u8>,
    pub has_dwarf: bool,
    pub links_to_other_files: bool,
}

/// The file offsets of each loaded segment, and the address that the linker gave the first.
#[derive(Default)]
pub struct Layout(Vec<(Range<u64>, u64)>);

impl Layout {
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let (offsets, address) = self.0.iter().find(|(offsets, _)| offsets.contains(&offset))?;
        address.checked_add(offset - offsets.start)
    }
}

impl Elf {
    pub fn read<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        match FileKind::parse(data).ok()? {
            FileKind::Elf32 => Self::read_as::<FileHeader32<Endianness>>(data),
            FileKind::Elf64 => Self::read_as::<FileHeader64<Endianness>>(data),
            _ => None,
        }
    }

    /// Takes in the symbols of this file's debug file.
    pub fn merge(&mut self, other: Self) {
        self.add(other.symbols, &other.strings);
    }

    fn read_as<'a, H: FileHeader<Endian = Endianness>>(data: impl ReadRef<'a>) -> Option<Self> {
        let header = H::parse(data).ok()?;
        let endian = header.endian().ok()?;
        // Larger counts are kept in the first section, and can make a sparse file claim gigabytes.
        let is_modest =
            |count: object::Result<usize>| count.is_ok_and(|count| u16::try_from(count).is_ok());
        if !is_modest(header.phnum(endian, data)) || !is_modest(header.shnum(endian, data)) {
            return None;
        }
        let mut file = Self::default();
        for segment in header.program_headers(endian, data).ok()? {
            let (offset, size) = segment.file_range(endian);
            if segment.p_type(endian) == elf::PT_LOAD {
                file.layout
                    .0
                    .push((offset..offset.checked_add(size)?, segment.p_vaddr(endian).into()));
            } else if file.build_id.is_empty() && size <= u16::MAX.into() {
                let notes = segment.notes(endian, data).ok().flatten().into_iter().flatten();
                let id = notes.map_while(Result::ok).find(|note| {
                    note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
                });
                file.build_id = id.map(|note| hex::encode(note.desc())).unwrap_or_default();
            }
        }
        // A program runs without its sections, so it may have none, or damaged ones.
        if let Ok(sections) = header.sections(endian, data) {
            for section in sections.iter() {
                let name = sections.section_name(endian, section).unwrap_or_default();
                file.has_dwarf |=
                    name == b".debug_info" && section.sh_type(endian) != elf::SHT_NOBITS;
                file.links_to_other_files |= LINKS.contains(&name);
            }
            for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
                if let Some((symbols, strings)) = read_symbols(&sections, kind, endian, data) {
                    file.add(symbols, strings);
                }
            }
        }
        Some(file)
    }

    fn add(&mut self, symbols: Vec<Symbol>, strings: &[u8]) {
        let shift = self.strings.len() as u32;
        self.symbols.extend(
            symbols.into_iter().map(|symbol| Symbol { name: symbol.name + shift, ..symbol }),
        );
        self.strings.extend_from_slice(strings);
        self.strings.push(0);
    }
}

fn read_symbols<'a, H: FileHeader, R: ReadRef<'a>>(
    sections: &SectionTable<'a, H, R>,
    kind: u32,
    endian: H::Endian,
    data: R,
) -> Option<(Vec<Symbol>, &'a [u8])> {
    let table = sections.iter().find(|section| section.sh_type(endian) == kind)?;
    let names = sections.section(table.link(endian)).ok()?;
    if [table, names].iter().any(|section| section.sh_size(endian).into() > LARGEST_SECTION) {
        return None;
    }
    let strings = names.data(endian, data).ok()?;
    let entries: &[H::Sym] = table.data_as_array(endian, data).ok()?;
    let symbols = entries.iter().filter_map(|entry| {
        let section = sections.section(object::SectionIndex(entry.st_shndx(endian).into())).ok()?;
        let is_code = section.sh_flags(endian).into() & u64::from(elf::SHF_EXECINSTR) != 0;
        let name = entry.st_name(endian);
        // Assembly often leaves the type out. `$x` and `.L1` are the tools' marks, not functions.
        let is_function = match (entry.st_type(), bytes_at(strings, name)) {
            (_, []) | (elf::STT_NOTYPE, [b'$' | b'.', ..]) => false,
            (kind, _) => matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE),
        };
        let (start, size): (u64, u64) =
            (entry.st_value(endian).into(), entry.st_size(endian).into());
        let end = match size {
            // The dynamic table leaves most functions out, so the next one there is no bound.
            0 if kind == elf::SHT_DYNSYM => return None,
            0 => section.sh_addr(endian).into().checked_add(section.sh_size(endian).into())?,
            _ => start.checked_add(size)?,
        };
        let binding = match entry.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_WEAK => Binding::Weak,
            _ => Binding::Global,
        };
        (is_code && is_function).then_some(Symbol {
            start,
            end,
            name,
            binding,
            has_size: size != 0,
        })
    });
    Some((symbols.collect(), strings))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::objects::own_vdso;
    use super::super::table::SymbolTable;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_damaged_file_gives_only_symbols_that_hold_the_address(
            damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..200),
        ) {
            let mut bytes = own_vdso().unwrap();
            for (place, byte) in damage {
                *place.get_mut(&mut bytes) = byte;
            }
            if let Some(file) = Elf::read(&bytes[..]) {
                let table = SymbolTable::new(file.symbols, file.strings);
                for address in (0..0x2000).step_by(64).filter_map(|at| file.layout.address_of(at)) {
                    prop_assert!(table.find(address).is_none_or(|(start, name)| start <= address && !name.is_empty()));
                }
            }
        }
    }
}
