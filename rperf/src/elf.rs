//! The outline of an ELF file, which anyone may have crafted, and the files that belong with it.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, FileKind, ReadRef};

use crate::code::{CodeFile, OpenFile, Reader};

/// The sections in which linkers put the stubs that jump to other files.
pub const STUBS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

/// No section that rperf looks for has a longer name.
const LONGEST_NAME: usize = 32;

pub struct Outline {
    pub is_64: bool,
    /// An `EM_` value.
    pub machine: u16,
    /// Whether it can be loaded at any address.
    pub is_movable: bool,
    pub entry: u64,
    /// In hexadecimal. Empty if it has none.
    pub build_id: String,
    pub segments: Vec<Part>,
    /// A program runs without its sections, so it may have none, or damaged ones.
    sections: Vec<(Vec<u8>, Part)>,
}

/// A segment or a section.
#[derive(Clone)]
pub struct Part {
    /// A `PT_` or an `SHT_` value.
    pub kind: u32,
    pub flags: u64,
    pub offsets: Range<u64>,
    /// The address that the linker gave its first byte.
    pub address: u64,
}

impl Part {
    /// It fails for one that would wrap around.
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
}

/// The loaded segments.
#[derive(Default)]
pub struct Layout(pub Vec<Part>);

impl Layout {
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let part = self.0.iter().find(|part| part.offsets.contains(&offset))?;
        Some(part.address + (offset - part.offsets.start))
    }

    /// The offsets from `address` to the end of its segment.
    pub fn offsets_from(&self, address: u64) -> Option<Range<u64>> {
        let part = self.0.iter().find(|part| part.addresses().contains(&address))?;
        Some(part.offsets.start + (address - part.address)..part.offsets.end)
    }
}

impl Outline {
    pub fn read<'a>(data: impl ReadRef<'a>) -> Option<Self> {
        match FileKind::parse(data).ok()? {
            FileKind::Elf32 => Self::read_as::<FileHeader32<Endianness>>(data),
            FileKind::Elf64 => Self::read_as::<FileHeader64<Endianness>>(data),
            _ => None,
        }
    }

    pub fn layout(&self) -> Layout {
        Layout(self.segments.iter().filter(|part| part.kind == elf::PT_LOAD).cloned().collect())
    }

    pub fn segment(&self, kind: u32) -> Option<&Part> {
        self.segments.iter().find(|part| part.kind == kind)
    }

    /// A section that has contents in this file.
    pub fn section(&self, name: &str) -> Option<&Part> {
        self.sections.iter().find(|(own, _)| own == name.as_bytes()).map(|(_, part)| part)
    }

    /// From the first section of code to the last. An executable segment may hold data too.
    pub fn span_of_code(&self) -> Range<u64> {
        let code =
            self.sections.iter().filter(|(_, it)| it.flags & u64::from(elf::SHF_EXECINSTR) != 0);
        let spans = code.map(|(_, section)| section.addresses());
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..u64::MAX)
    }

    /// The debug file that the distribution has installed for this build.
    pub fn installed_debug_file(&self) -> Option<(CodeFile, Self)> {
        let (folder, name) = self.build_id.split_at_checked(2)?;
        let path = Path::new(DEBUG_FILES).join(folder).join(format!("{name}.debug"));
        let opened = OpenFile::open(&path).ok()?;
        let outline = Self::read(&Reader::cached(&opened.file))?;
        (outline.build_id == self.build_id)
            .then_some((CodeFile { path, opened: Some(opened) }, outline))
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
            let part = Part::new(kind, flags, segment.file_range(endian), address)?;
            if file.build_id.is_empty() && part.size() <= u16::MAX.into() {
                let notes = segment.notes(endian, data).ok().flatten().into_iter().flatten();
                let id = notes.map_while(Result::ok).find(|note| {
                    note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
                });
                file.build_id = id.map(|note| hex::encode(note.desc())).unwrap_or_default();
            }
            file.segments.push(part);
        }
        if let Ok(sections) = header.sections(endian, data) {
            file.sections.extend(sections.iter().filter_map(|section| {
                let name = sections.section_name(endian, section).ok()?;
                let (kind, flags) = (section.sh_type(endian), section.sh_flags(endian).into());
                let address = section.sh_addr(endian).into();
                let part = Part::new(kind, flags, section.file_range(endian)?, address)?;
                (name.len() <= LONGEST_NAME).then(|| (name.to_vec(), part))
            }));
        }
        Some(file)
    }
}

/// Every 64-bit process has the same vDSO.
pub fn own_vdso() -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.ends_with(" [vdso]"))?;
    let mut bounds = line.split(['-', ' ']).map(|bound| u64::from_str_radix(bound, 16).ok());
    let (start, end) = (bounds.next()??, bounds.next()??);
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}
