//! Go's `pclntab`: the function table that a Go program keeps even when it is stripped.
//!
//! It is found as the runtime finds it, through `runtime.firstmoduledata`. Not every link mode
//! gives it a section, and only that structure has the start of Go's code, which may come after C
//! code.

use std::borrow::Cow;
use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, leb128};
use object::ReadRef;
use object::elf::{self, Rela64};

use super::{ElfHeaders, LARGEST_SECTION, LoadSegments};

/// The sections that have held `runtime.firstmoduledata`.
const MODULE_SECTIONS: [&str; 2] = [".go.module", ".noptrdata"];

/// Word indexes in `moduledata`, since Go 1.16: the slices `funcnametab`, `pctab` and `pclntable`,
/// and then `maxpc` and `text`.
const SLICES: [usize; 3] = [1, 10, 13];
const LAST_ADDRESS: usize = 21;
const TEXT: usize = 22;

/// A function's flag for one that sets the stack pointer itself.
const WRITES_SP: u8 = 2;

/// The table's format, by the release that introduced it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PclntabFormat {
    Go2,
    Go16,
    Go18,
    Go20,
}

pub struct GoTable<'a> {
    bytes: Cow<'a, [u8]>,
    format: PclntabFormat,
    /// The size of a pointer.
    word: usize,
    /// The base of functions' addresses.
    text: u64,
}

pub struct GoFunction<'t> {
    pub addresses: Range<u64>,
    /// The name, which ends at the first zero.
    pub name: &'t [u8],
    pub writes_sp: bool,
    /// The `pcsp` table: pairs of deltas to the frame size and to the address.
    frame_sizes: &'t [u8],
    /// The unit of the address deltas.
    quantum: u64,
}

/// A file's memory image, relocated for address zero.
struct Loaded<R> {
    data: R,
    layout: LoadSegments,
    /// Addresses of words with their values, in order.
    relocations: Vec<[u64; 2]>,
}

impl<'a, R: ReadRef<'a>> Loaded<R> {
    fn new(headers: &ElfHeaders, data: R) -> Self {
        // A 32-bit program keeps its addends in place, and needs no relocation.
        let sections = [".rela.dyn", ".rela"].into_iter().filter(|_| headers.is_64);
        let entries =
            sections.filter_map(|name| headers.entries::<Rela64<object::LittleEndian>>(data, name));
        let relative = entries.flatten().filter(|it| {
            [elf::R_X86_64_RELATIVE, elf::R_AARCH64_RELATIVE]
                .contains(&it.r_type(object::LittleEndian, false))
        });
        let relocations = relative.map(|it| {
            [
                it.r_offset.get(object::LittleEndian),
                it.r_addend.get(object::LittleEndian).cast_unsigned(),
            ]
        });
        let mut relocations: Vec<[u64; 2]> = relocations.collect();
        relocations.sort_unstable();
        Self { data, layout: headers.layout(), relocations }
    }

    fn read(&self, address: u64, most: u64) -> Option<Cow<'a, [u8]>> {
        let mut bytes =
            Cow::from(self.layout.bytes(self.data, address, most.min(LARGEST_SECTION))?);
        let later = &self.relocations[self.relocations.partition_point(|[at, _]| *at < address)..];
        let room = (bytes.len() as u64).checked_sub(8)?;
        for [at, value] in later.iter().take_while(|[at, _]| at - address <= room) {
            bytes.to_mut()[(at - address) as usize..][..8].copy_from_slice(&value.to_le_bytes());
        }
        Some(bytes)
    }
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    let mut word = [0; 8];
    word[..size].copy_from_slice(bytes.get(at..)?.get(..size)?);
    Some(u64::from_le_bytes(word))
}

impl<'a> GoTable<'a> {
    pub fn find(headers: &ElfHeaders, data: impl ReadRef<'a>) -> Option<Self> {
        let mut sections = MODULE_SECTIONS.iter().filter_map(|name| headers.section(name));
        let (section, word) = (sections.next()?, if headers.is_64 { 8 } else { 4 });
        let memory = Loaded::new(headers, data);
        let bytes = memory.read(section.address, section.size())?;
        (0..bytes.len()).step_by(word).find_map(|at| Self::of_module(&memory, &bytes[at..], word))
    }

    /// Gives `None` unless `module` starts with a `moduledata`.
    fn of_module(memory: &Loaded<impl ReadRef<'a>>, module: &[u8], word: usize) -> Option<Self> {
        let field = |index: usize| number(module, index * word, word);
        let (start, head) = (field(0)?, 8 + word as u64);
        // Since Go 1.16, `moduledata` starts with a pointer to the header and then the slice of
        // names. Before, it starts with a slice of the whole table.
        let is_new = (head..256).contains(&field(1)?.wrapping_sub(start)) && field(2) == field(3);
        if !is_new && field(3)? != start.wrapping_add(head) {
            return None;
        }
        let format = match (number(&memory.read(start, 8)?, 0, 6)?, is_new) {
            (0xFFFF_FFFB, false) => PclntabFormat::Go2,
            (0xFFFF_FFFA, true) => PclntabFormat::Go16,
            (0xFFFF_FFF0, true) => PclntabFormat::Go18,
            (0xFFFF_FFF1, true) => PclntabFormat::Go20,
            _ => return None,
        };
        let ends = SLICES.iter().filter_map(|&slice| field(slice)?.checked_add(field(slice + 1)?));
        let length = if is_new { ends.max()?.checked_sub(start)? } else { field(1)? };
        let text = if format >= PclntabFormat::Go18 { field(TEXT)? } else { 0 };
        let table = Self { bytes: memory.read(start, length)?, format, word, text };
        // If these differ, the linker has split Go's text, and the offsets are wrong.
        (!is_new || table.start_of(table.header(0)?) == field(LAST_ADDRESS)).then_some(table)
    }

    /// In the order of their addresses.
    pub fn functions(&self) -> impl Iterator<Item = GoFunction<'_>> {
        (0..self.header(0).unwrap_or(0)).map_while(|index| self.function(index))
    }

    fn header(&self, index: usize) -> Option<usize> {
        number(&self.bytes, 8 + index * self.word, self.word).map(|it| it as usize)
    }

    /// The tables of names, of frame sizes and of functions.
    fn parts(&self) -> Option<[&[u8]; 3]> {
        let part = |index: usize| self.bytes.get(self.header(index)?..);
        Some(match self.format {
            PclntabFormat::Go2 => [&self.bytes; 3],
            PclntabFormat::Go16 => [part(2)?, part(5)?, part(6)?],
            PclntabFormat::Go18 | PclntabFormat::Go20 => [part(3)?, part(6)?, part(7)?],
        })
    }

    /// The size of an address in the table.
    fn width(&self) -> usize {
        if self.format >= PclntabFormat::Go18 { 4 } else { self.word }
    }

    /// An entry of `functab`, which has each function's address and record offset, and then the
    /// last function's end.
    fn in_index(&self, entry: usize) -> Option<u64> {
        let first = if self.format == PclntabFormat::Go2 { 8 + self.word } else { 0 };
        number(self.parts()?[2], entry.checked_mul(self.width())?.checked_add(first)?, self.width())
    }

    fn start_of(&self, index: usize) -> Option<u64> {
        self.text.checked_add(self.in_index(index.checked_mul(2)?)?)
    }

    fn function(&self, index: usize) -> Option<GoFunction<'_>> {
        let [names, sizes, records] = self.parts()?;
        let record = records.get(self.in_index(2 * index + 1)? as usize..)?.get(self.width()..)?;
        let flags = match self.format {
            PclntabFormat::Go2 => 0,
            PclntabFormat::Go16 | PclntabFormat::Go18 => *record.get(33)?,
            PclntabFormat::Go20 => *record.get(37)?,
        };
        let frame_sizes = match number(record, 12, 4)? {
            0 => &[][..],
            offset => sizes.get(offset as usize..)?,
        };
        Some(GoFunction {
            addresses: self.start_of(index)?..self.start_of(index + 1)?,
            name: names.get(number(record, 0, 4)? as usize..)?,
            writes_sp: flags & WRITES_SP != 0,
            frame_sizes,
            quantum: self.bytes[6].into(),
        })
    }
}

impl GoFunction<'_> {
    pub fn is_called(&self, name: &str) -> bool {
        self.name.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
    }

    /// The function's frame size at each range of addresses, without x86's return address.
    pub fn frame_sizes(&self) -> impl Iterator<Item = (Range<u64>, i32)> {
        let mut bytes = EndianSlice::new(self.frame_sizes, LittleEndian);
        let (mut address, mut size) = (self.addresses.start, -1i32);
        std::iter::from_fn(move || {
            let mut next = || leb128::read::unsigned(&mut bytes).ok().filter(|&it| it != 0);
            // The sign is in the lowest bit.
            let change = next()? as u32;
            size = size.wrapping_add((change >> 1 ^ (change & 1).wrapping_neg()).cast_signed());
            let start = Some(address).filter(|&start| start < self.addresses.end)?;
            address = start.checked_add(next()?.checked_mul(self.quantum.max(1))?)?;
            Some((start..address.min(self.addresses.end), size))
        })
    }
}
