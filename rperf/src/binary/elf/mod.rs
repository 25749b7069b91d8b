//! The headers of an ELF file, which anyone may have crafted.

mod compression;
pub mod exports;
mod files;
mod go;
pub mod markers;
pub mod signals;

use std::io;
use std::ops::Range;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endianness, FileKind, Pod, ReadRef};

pub use self::compression::read_within;
pub use self::files::{ElfFile, INSTALLED_DEBUG_FILES, by_build_id, own_vdso};
pub use self::go::{GoFunction, GoTable};
use crate::os::budget;

/// The PLT sections.
pub const STUBS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

/// The largest section that is read. Chromium's string table is a quarter of this.
pub const LARGEST_SECTION: u64 = 1 << 30;

/// The kernel runs no program with more.
const MOST_SEGMENTS: usize = 2048;

/// No section that rperf looks for has a longer name.
const LONGEST_NAME: usize = 32;

pub struct ElfHeaders {
    pub is_64: bool,
    /// An `EM_` value.
    pub machine: u16,
    /// Whether the file is position-independent.
    pub is_movable: bool,
    pub entry: u64,
    /// In hexadecimal. Empty if it has none.
    pub build_id: String,
    pub segments: Vec<Region>,
    /// A program runs without section headers, so they may be missing or damaged.
    sections: Vec<(Vec<u8>, Region)>,
}

/// A segment or a section.
#[derive(Clone)]
pub struct Region {
    /// A `PT_` or an `SHT_` value.
    pub kind: u32,
    pub flags: u64,
    pub offsets: Range<u64>,
    /// The link-time address of its first byte.
    pub address: u64,
}

impl Region {
    /// Gives `None` if the offsets or the addresses would overflow.
    fn new(kind: u32, flags: u64, (offset, size): (u64, u64), address: u64) -> Option<Self> {
        address.checked_add(size)?;
        Some(Self { kind, flags, offsets: offset..offset.checked_add(size)?, address })
    }

    pub fn size(&self) -> u64 {
        self.offsets.end - self.offsets.start
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.size()
    }

    /// The bytes in the file. Fails if there are more than `most`.
    pub fn contents<'a>(&self, data: impl ReadRef<'a>, most: u64) -> io::Result<&'a [u8]> {
        if self.size() > most {
            return Err(io::Error::other("a section is too large"));
        }
        budget::spend(self.size())?;
        let bytes = data.read_bytes_at(self.offsets.start, self.size());
        bytes.map_err(|()| io::Error::other("its headers point outside the file"))
    }
}

/// The loaded segments.
#[derive(Default)]
pub struct LoadSegments(pub Vec<Region>);

impl LoadSegments {
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let part = self.0.iter().find(|part| part.offsets.contains(&offset))?;
        Some(part.address + (offset - part.offsets.start))
    }

    /// The offsets from `address` to the end of its segment.
    pub fn offsets_from(&self, address: u64) -> Option<Range<u64>> {
        let part = self.0.iter().find(|part| part.addresses().contains(&address))?;
        Some(part.offsets.start + (address - part.address)..part.offsets.end)
    }

    /// The bytes at `address`: `most` of them, or as many as its segment has.
    pub fn bytes<'a>(&self, data: impl ReadRef<'a>, address: u64, most: u64) -> Option<&'a [u8]> {
        let offsets = self.offsets_from(address)?;
        data.read_bytes_at(offsets.start, most.min(offsets.end - offsets.start)).ok()
    }

    /// The link-time address minus the file offset, if that is the same for all code.
    pub fn bias(&self) -> Option<u64> {
        let code = self.0.iter().filter(|part| part.flags & u64::from(elf::PF_X) != 0);
        let mut biases = code.map(|part| part.address.wrapping_sub(part.offsets.start));
        biases.next().filter(|&first| biases.all(|bias| bias == first))
    }
}

impl ElfHeaders {
    pub fn read<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        match FileKind::parse(data).ok()? {
            FileKind::Elf32 => Self::read_as::<FileHeader32<Endianness>>(data),
            FileKind::Elf64 => Self::read_as::<FileHeader64<Endianness>>(data),
            _ => None,
        }
    }

    pub fn layout(&self) -> LoadSegments {
        LoadSegments(
            self.segments.iter().filter(|part| part.kind == elf::PT_LOAD).cloned().collect(),
        )
    }

    pub fn segment(&self, kind: u32) -> Option<&Region> {
        self.segments.iter().find(|part| part.kind == kind)
    }

    /// A section that has contents in this file.
    pub fn section(&self, name: &str) -> Option<&Region> {
        self.sections.iter().find(|(own, _)| own == name.as_bytes()).map(|(_, part)| part)
    }

    /// A section as an array of `T`.
    pub fn entries<'a, T: Pod>(&self, data: impl ReadRef<'a>, name: &str) -> Option<&'a [T]> {
        object::slice_from_all_bytes(self.section(name)?.contents(data, LARGEST_SECTION).ok()?).ok()
    }

    /// The ranges of a file of `size` bytes that are outside all `unwanted` sections.
    pub fn parts_without(
        &self,
        size: u64,
        unwanted: impl Fn(&str, &Region) -> bool,
    ) -> Vec<Range<u64>> {
        let holes =
            self.sections.iter().filter(|(name, it)| unwanted(&String::from_utf8_lossy(name), it));
        let mut holes: Vec<&Range<u64>> = holes.map(|(_, section)| &section.offsets).collect();
        holes.sort_by_key(|hole| hole.start);
        let (mut parts, mut from) = (Vec::new(), 0);
        for hole in holes {
            parts.push(from..hole.start.min(size));
            from = from.max(hole.end);
        }
        parts.push(from..size);
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// From the first section of code to the last. An executable segment may hold data too.
    pub fn span_of_code(&self) -> Range<u64> {
        let code =
            self.sections.iter().filter(|(_, it)| it.flags & u64::from(elf::SHF_EXECINSTR) != 0);
        let spans = code.map(|(_, section)| section.addresses());
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..u64::MAX)
    }

    pub fn is_go(&self) -> bool {
        let signs = [".note.go.buildid", ".go.buildinfo", ".noptrdata"];
        signs.iter().any(|name| self.section(name).is_some())
    }

    /// False for a debug file, whose code sections have headers but no contents.
    pub fn has_code(&self) -> bool {
        let is_code = |(_, it): &(Vec<u8>, Region)| it.flags & u64::from(elf::SHF_EXECINSTR) != 0;
        self.sections.is_empty() || self.sections.iter().any(is_code)
    }

    /// A `dwz` supplementary file may hold only strings.
    pub fn has_dwarf(&self) -> bool {
        [".debug_info", ".zdebug_info"].iter().any(|name| self.section(name).is_some())
            || self.segments.is_empty() && self.section(".debug_str").is_some()
    }

    /// Compares build IDs. perf keeps at most twenty bytes of one, and older versions pad it with
    /// zeros.
    pub fn is_build(&self, id: &str) -> bool {
        let own = self.build_id.as_str();
        let kept = own.get(..id.len().max(40)).unwrap_or(own);
        !own.is_empty() && kept.trim_end_matches('0') == id.trim_end_matches('0')
    }

    fn read_as<'a, H: FileHeader<Endian = Endianness>>(data: impl ReadRef<'a>) -> Option<Self> {
        let header = H::parse(data).ok()?;
        let endian = header.endian().ok()?;
        // Larger counts are kept in the first section, and can make a sparse file claim gigabytes.
        let is_within =
            |count: object::Result<usize>, most: usize| count.is_ok_and(|it| it <= most);
        if !is_within(header.phnum(endian, data), MOST_SEGMENTS)
            || !is_within(header.shnum(endian, data), u16::MAX.into())
        {
            return None;
        }
        let mut file = Self {
            is_64: header.is_type_64(),
            machine: header.e_machine(endian),
            is_movable: header.e_type(endian) == elf::ET_DYN,
            entry: header.e_entry(endian).into(),
            build_id: String::new(),
            segments: Vec::new(),
            sections: Vec::new(),
        };
        for segment in header.program_headers(endian, data).ok()? {
            let (kind, flags) = (segment.p_type(endian), segment.p_flags(endian).into());
            let address = segment.p_vaddr(endian).into();
            let part = Region::new(kind, flags, segment.file_range(endian), address)?;
            if file.build_id.is_empty() && part.size() <= u16::MAX.into() {
                file.build_id = build_id(segment.notes(endian, data).ok().flatten(), endian);
            }
            file.segments.push(part);
        }
        if let Ok(sections) = header.sections(endian, data) {
            // A `dwz` supplementary file has no segments, and one of `perf inject --jit` none for notes.
            if let Some((_, notes)) = sections.section_by_name(endian, b".note.gnu.build-id")
                && file.build_id.is_empty()
                && notes.sh_size(endian).into() <= u16::MAX.into()
            {
                file.build_id = build_id(notes.notes(endian, data).ok().flatten(), endian);
            }
            file.sections.extend(sections.iter().filter_map(|section| {
                let name = sections.section_name(endian, section).ok()?;
                let (kind, flags) = (section.sh_type(endian), section.sh_flags(endian).into());
                let address = section.sh_addr(endian).into();
                let part = Region::new(kind, flags, section.file_range(endian)?, address)?;
                (name.len() <= LONGEST_NAME).then(|| (name.to_vec(), part))
            }));
        }
        Some(file)
    }
}

/// In hexadecimal, or empty.
pub fn build_id<H: FileHeader>(notes: Option<NoteIterator<H>>, endian: H::Endian) -> String {
    let mut notes = notes.into_iter().flatten().map_while(Result::ok);
    let id = notes.find(|note| {
        note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
    });
    id.map(|note| hex::encode(note.desc())).unwrap_or_default()
}
