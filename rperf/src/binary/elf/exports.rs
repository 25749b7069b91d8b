//! Finds a 64-bit file's symbols by name, and the GOT slots that lead to its variables.

use std::ffi::CStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use memchr::memmem;
use object::LittleEndian as Order;
use object::elf::{self, Rela64, Sym64};
use object::read::ReadCache;
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, Sym};

use super::{ElfHeaders, LARGEST_SECTION, LoadSegments};
use crate::os::budget;
use crate::os::file::FileReader;

/// A section is searched in pieces of this many bytes.
const PIECE: usize = 128 << 10;

const TABLES: [[&str; 2]; 2] = [[".dynsym", ".dynstr"], [".symtab", ".strtab"]];

/// A symbol that is found by its prefix has no more bytes after that.
const LONGEST_NAME: usize = 256;

pub struct Exports<'a> {
    pub headers: ElfHeaders,
    pub layout: LoadSegments,
    pub data: &'a ReadCache<FileReader<'a>>,
    file: &'a File,
}

/// A dynamic relocation that refers to the file itself.
pub struct Relocation {
    pub kind: u32,
    /// The link-time address of what it fills in.
    pub slot: u64,
    /// The symbol's value plus the addend.
    pub value: u64,
}

impl<'a> Exports<'a> {
    pub fn read(file: &'a File, data: &'a ReadCache<FileReader<'a>>) -> Option<Self> {
        let headers = ElfHeaders::read(data).filter(|headers| headers.is_64)?;
        Some(Self { layout: headers.layout(), headers, data, file })
    }

    /// The first of `names` that the file may define. This is quick, and holds little memory.
    pub fn mentioned(&self, names: &[&str]) -> Option<usize> {
        let names: Vec<String> = names.iter().map(|name| format!("{name}\0")).collect();
        let is_defined = |index: usize| self.symbol(names[index].trim_end_matches('\0')).is_some();
        // A program need not export what is linked into it.
        let tables = [Some(".dynstr"), self.is_program().then_some(".strtab")];
        tables.into_iter().flatten().find_map(|table| {
            self.scan(table, &names, |index, _| is_defined(index).then_some(index))
        })
    }

    /// The file offset after the first `text` in a section.
    pub fn after(&self, section: &str, text: &str) -> Option<u64> {
        self.scan(section, &[text.to_owned()], |_, offset| Some(offset + text.len() as u64))
    }

    /// Gives `choose` the index and the offset of each of the `texts` that a section holds, once.
    fn scan<T>(
        &self,
        section: &str,
        texts: &[String],
        choose: impl Fn(usize, u64) -> Option<T>,
    ) -> Option<T> {
        let section = self.headers.section(section).filter(|it| it.size() <= LARGEST_SECTION)?;
        let overlap = texts.iter().map(String::len).max()?;
        let mut finders: Vec<_> = texts.iter().map(memmem::Finder::new).enumerate().collect();
        let mut buffer = vec![0; (section.size() as usize).min(PIECE + overlap)];
        for start in section.offsets.clone().step_by(PIECE) {
            let length = buffer.len().min((section.offsets.end - start) as usize);
            budget::spend(length as u64).ok()?;
            self.file.read_exact_at(&mut buffer[..length], start).ok()?;
            let mut chosen = None;
            finders.retain(|(index, finder)| {
                let Some(at) = finder.find(&buffer[..length]) else { return true };
                chosen = chosen.take().or_else(|| choose(*index, start + at as u64));
                false
            });
            if chosen.is_some() {
                return chosen;
            }
        }
        None
    }

    pub fn is_program(&self) -> bool {
        let dynamic = self.headers.entries::<elf::Dyn64<Order>>(self.data, ".dynamic");
        let is_pie = |entry: &elf::Dyn64<Order>| {
            entry.tag(Order) == elf::DT_FLAGS_1 && entry.val(Order) & u64::from(elf::DF_1_PIE) != 0
        };
        !self.headers.is_movable || dynamic.unwrap_or_default().iter().any(is_pie)
    }

    /// The size in memory and the alignment of its thread-local variables.
    pub fn thread_local_block(&self) -> Option<(u64, u64)> {
        let header = elf::FileHeader64::<Order>::parse(self.data).ok()?;
        let segments = header.program_headers(Order, self.data).ok()?;
        let block = segments.iter().find(|it| it.p_type(Order) == elf::PT_TLS)?;
        Some((block.p_memsz(Order), block.p_align(Order).max(1)))
    }

    /// The link-time addresses of a symbol that the file defines.
    pub fn symbol(&self, name: &str) -> Option<Range<u64>> {
        TABLES.into_iter().find_map(|[table, names]| {
            let names: &[u8] = self.headers.entries(self.data, names)?;
            let is_it = |symbol: &&Sym64<Order>| {
                let own = names.get(symbol.st_name(Order) as usize..).unwrap_or_default();
                own.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
                    && !symbol.is_undefined(Order)
            };
            let symbol = self.headers.entries(self.data, table)?.iter().find(is_it)?;
            let start = symbol.st_value(Order);
            Some(start..start.checked_add(symbol.st_size(Order))?)
        })
    }

    /// The rest of the name and the link-time address of each symbol that starts with `prefix`.
    pub fn symbols_after(&self, prefix: &str) -> impl Iterator<Item = (&'a str, u64)> {
        TABLES.into_iter().flat_map(move |[table, names]| {
            let names: &[u8] = self.headers.entries(self.data, names).unwrap_or_default();
            let symbols: &[Sym64<Order>] =
                self.headers.entries(self.data, table).unwrap_or_default();
            symbols.iter().filter(|it| !it.is_undefined(Order)).filter_map(move |symbol| {
                let rest =
                    names.get(symbol.st_name(Order) as usize..)?.strip_prefix(prefix.as_bytes())?;
                let rest =
                    CStr::from_bytes_until_nul(&rest[..rest.len().min(LONGEST_NAME)]).ok()?;
                Some((rest.to_str().ok()?, symbol.st_value(Order)))
            })
        })
    }

    /// The first `length` bytes of a symbol, as they are in the file.
    pub fn contents(&self, name: &str, length: u64) -> Option<&'a [u8]> {
        let addresses = self.symbol(name)?;
        self.layout.bytes(self.data, addresses.start, length.min(addresses.end - addresses.start))
    }

    pub fn relocations(&self) -> impl Iterator<Item = Relocation> {
        let symbols: &[Sym64<Order>] =
            self.headers.entries(self.data, ".dynsym").unwrap_or_default();
        let sections = [".rela.dyn", ".rela.plt"].into_iter();
        let all =
            sections.filter_map(|name| self.headers.entries::<Rela64<Order>>(self.data, name));
        all.flatten().filter_map(move |entry| {
            let index = entry.r_sym(Order, false) as usize;
            let symbol = symbols.get(index).filter(|it| index == 0 || !it.is_undefined(Order))?;
            Some(Relocation {
                kind: entry.r_type(Order, false),
                slot: entry.r_offset(Order),
                value: symbol.st_value(Order).wrapping_add_signed(entry.r_addend(Order)),
            })
        })
    }
}
