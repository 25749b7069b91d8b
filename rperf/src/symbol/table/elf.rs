//! Reads an ELF file's symbol tables into memory.
//!
//! blazesym's own choice of symbols does not serve a report: it lets `_init` run on over the PLT,
//! takes any of a function's aliases, and needs the file to stay as it is until the end.

use std::ops::Range;

use lzma_rust2::XzReader;
use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, ReadRef};

use super::sorted::{Binding, Symbol};
use crate::binary::elf::{ElfHeaders, LARGEST_SECTION, read_within};
use crate::os::budget;

/// The largest `MiniDebugInfo`. Real ones are a few megabytes.
const LARGEST_EMBEDDED: u64 = 128 << 20;

/// The most symbols of one table. Chromium has a fifth as many.
const MOST_SYMBOLS: u64 = 1 << 23;

/// The most bytes of synthesized symbols. Many entries can point to one long name.
const MOST_MADE: usize = 256 << 20;

#[derive(Default)]
pub struct ElfSymbols {
    pub list: Vec<Symbol>,
    pub strings: Vec<u8>,
    /// The bytes of synthesized symbols so far.
    made: usize,
}

impl ElfSymbols {
    /// Adds the symbols of a program or of its debug file.
    pub fn read<'a>(&mut self, headers: &ElfHeaders, data: impl ReadRef<'a>) {
        if headers.is_64 {
            self.read_as::<FileHeader64<Endianness>>(data);
        } else {
            self.read_as::<FileHeader32<Endianness>>(data);
        }
    }

    /// Adds the symbols of `MiniDebugInfo`: an ELF file that is compressed into a section.
    pub fn read_embedded<'a>(
        &mut self,
        headers: &ElfHeaders,
        data: impl ReadRef<'a>,
    ) -> Option<()> {
        let packed: &[u8] = headers.entries(data, ".gnu_debugdata")?;
        let decoder = XzReader::new_mem_limit(packed, false, (LARGEST_EMBEDDED >> 10) as u32);
        self.read(headers, &read_within(decoder, LARGEST_EMBEDDED).ok()?[..]);
        Some(())
    }

    /// Adds a synthesized symbol. Gives `None` if there is no room for its name.
    pub fn push(&mut self, Range { start, end }: Range<u64>, name: &[u8]) -> Option<()> {
        let at = u32::try_from(self.strings.len()).ok().filter(|_| self.made < MOST_MADE)?;
        budget::spend(name.len() as u64).ok()?;
        self.list.push(Symbol { start, end, name: at, binding: Binding::Weak, has_size: true });
        self.strings.extend(name.iter().chain(&[0]));
        self.made += name.len() + size_of::<Symbol>();
        Some(())
    }

    /// Keeps a symbol that has no size from running on over the next of the `functions`, whose own
    /// symbol may have been stripped.
    pub fn bound_by(&mut self, functions: &[Range<u64>]) {
        for symbol in self.list.iter_mut().filter(|symbol| !symbol.has_size) {
            let next = functions.get(functions.partition_point(|it| it.start <= symbol.start));
            symbol.end = next.map_or(symbol.end, |next| symbol.end.min(next.start));
        }
    }

    fn read_as<'a, H: FileHeader<Endian = Endianness>>(
        &mut self,
        data: impl ReadRef<'a>,
    ) -> Option<()> {
        let header = H::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
            if let Some((symbols, strings)) = read_symbols(&sections, kind, endian, data) {
                self.add(symbols, strings);
            }
        }
        Some(())
    }

    fn add(&mut self, symbols: Vec<Symbol>, strings: &[u8]) {
        let shift = self.strings.len() as u32;
        self.list.extend(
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
    let size: u64 = table.sh_size(endian).into();
    if size / size_of::<H::Sym>() as u64 > MOST_SYMBOLS {
        return None;
    }
    // The factor covers the parsed copies too.
    budget::spend(3 * (size + names.sh_size(endian).into())).ok()?;
    let strings = names.data(endian, data).ok()?;
    let entries: &[H::Sym] = table.data_as_array(endian, data).ok()?;
    let symbols = entries.iter().filter_map(|entry| {
        let section = sections.section(object::SectionIndex(entry.st_shndx(endian).into())).ok()?;
        let is_code = section.sh_flags(endian).into() & u64::from(elf::SHF_EXECINSTR) != 0;
        let name = entry.st_name(endian);
        // Assembly often leaves the type out. `$x` and `.L1` are the tools' marks, not functions.
        let is_function = match (entry.st_type(), strings.get(name as usize)?) {
            (_, 0 | b'@') | (elf::STT_NOTYPE, b'$' | b'.') => false,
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

    use super::*;
    use crate::binary::elf::own_vdso;
    use crate::symbol::table::sorted::SymbolTable;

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
            if let Some(headers) = ElfHeaders::read(&bytes[..]) {
                let (mut file, layout) = (ElfSymbols::default(), headers.layout());
                file.read(&headers, &bytes[..]);
                let table = SymbolTable::new(file.list, file.strings);
                for address in (0..0x2000).step_by(64).filter_map(|at| layout.address_of(at)) {
                    prop_assert!(table.find(address).is_none_or(|(range, name)| range.contains(&address) && !name.is_empty()));
                }
            }
        }
    }
}
