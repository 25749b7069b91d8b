//! The outline of an ELF file, which anyone may have crafted, and the files that belong with it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::ZlibDecoder;
use object::elf::{self, CompressionHeader32, CompressionHeader64, FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{Endianness, FileKind, ReadRef};

use crate::code::{CodeFile, OpenFile, Reader};

/// The sections in which linkers put the stubs that jump to other files.
pub const STUBS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

pub const INSTALLED_DEBUG_FILES: &str = "/usr/lib/debug";

/// No section that is read may be larger. Chromium's names come to a quarter of this.
pub const LARGEST_SECTION: u64 = 1 << 30;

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

    /// It fails if they are more than `most` bytes.
    pub fn contents<'a>(&self, data: impl ReadRef<'a>, most: u64) -> io::Result<&'a [u8]> {
        if self.size() > most {
            return Err(io::Error::other("a section is too large"));
        }
        let bytes = data.read_bytes_at(self.offsets.start, self.size());
        bytes.map_err(|()| io::Error::other("its headers lead outside it"))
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

    /// The bytes at `address`: `most` of them, or as many as its segment has.
    pub fn bytes<'a>(&self, data: impl ReadRef<'a>, address: u64, most: u64) -> Option<&'a [u8]> {
        let offsets = self.offsets_from(address)?;
        data.read_bytes_at(offsets.start, most.min(offsets.end - offsets.start)).ok()
    }

    /// What turns an offset of code into its address, if that is the same for all code.
    pub fn bias(&self) -> Option<u64> {
        let code = self.0.iter().filter(|part| part.flags & u64::from(elf::PF_X) != 0);
        let mut biases = code.map(|part| part.address.wrapping_sub(part.offsets.start));
        biases.next().filter(|&first| biases.all(|bias| bias == first))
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

    pub fn is_go(&self) -> bool {
        [".note.go.buildid", ".go.buildinfo"].iter().any(|name| self.section(name).is_some())
    }

    /// A debug file has the headers of its program's sections of code, and nothing in them.
    pub fn has_code(&self) -> bool {
        let is_code = |(_, it): &(Vec<u8>, Part)| it.flags & u64::from(elf::SHF_EXECINSTR) != 0;
        self.sections.is_empty() || self.sections.iter().any(is_code)
    }

    /// What `dwz` has moved out may be only strings.
    pub fn has_dwarf(&self) -> bool {
        [".debug_info", ".zdebug_info"].iter().any(|name| self.section(name).is_some())
            || self.segments.is_empty() && self.section(".debug_str").is_some()
    }

    /// perf keeps at most twenty bytes of an ID, and older ones fill up to that with zeros.
    pub fn is_build(&self, id: &str) -> bool {
        let own = self.build_id.as_str();
        let kept = own.get(..id.len().max(40)).unwrap_or(own);
        !own.is_empty() && kept.trim_end_matches('0') == id.trim_end_matches('0')
    }

    /// A section's bytes, decompressed. It fails if they are more than `most`.
    pub fn plain<'a>(
        &self,
        data: impl ReadRef<'a>,
        name: &str,
        most: u64,
    ) -> io::Result<Option<Cow<'a, [u8]>>> {
        let Some(section) = self.section(name) else {
            // The older way has a `z` in the name, and a header of twelve bytes.
            let Some(section) = self.section(&name.replacen('.', ".z", 1)) else { return Ok(None) };
            let packed = section.contents(data, most)?.get(12..).unwrap_or_default();
            return Ok(Some(read_within(ZlibDecoder::new(packed), most)?.into()));
        };
        let bytes = section.contents(data, most)?;
        if section.flags & u64::from(elf::SHF_COMPRESSED) == 0 {
            return Ok(Some(bytes.into()));
        }
        let header = if self.is_64 {
            size_of::<CompressionHeader64<Endianness>>()
        } else {
            size_of::<CompressionHeader32<Endianness>>()
        };
        let packed = bytes.get(header..).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Some(if bytes.starts_with(&elf::ELFCOMPRESS_ZSTD.to_le_bytes()) {
            read_within(zstd::Decoder::new(packed)?, most)?.into()
        } else {
            read_within(ZlibDecoder::new(packed), most)?.into()
        }))
    }

    /// The debug file that the distribution has installed for this build.
    pub fn installed_debug_file(&self) -> Option<ElfFile> {
        let path = by_build_id(Path::new(INSTALLED_DEBUG_FILES), &self.build_id)?;
        ElfFile::open(path.with_added_extension("debug"))
            .filter(|it| it.outline.is_build(&self.build_id))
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
                file.build_id = build_id(segment.notes(endian, data).ok().flatten(), endian);
            }
            file.segments.push(part);
        }
        if let Ok(sections) = header.sections(endian, data) {
            // What `dwz` makes has no segments.
            if let Some((_, notes)) = sections.section_by_name(endian, b".note.gnu.build-id")
                && file.segments.is_empty()
                && notes.sh_size(endian).into() <= u16::MAX.into()
            {
                file.build_id = build_id(notes.notes(endian, data).ok().flatten(), endian);
            }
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

/// In hexadecimal, or empty.
pub fn build_id<H: FileHeader>(notes: Option<NoteIterator<H>>, endian: H::Endian) -> String {
    let mut notes = notes.into_iter().flatten().map_while(Result::ok);
    let id = notes.find(|note| {
        note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
    });
    id.map(|note| hex::encode(note.desc())).unwrap_or_default()
}

pub fn read_within(decoder: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    decoder.take(most + 1).read_to_end(&mut plain)?;
    if plain.len() as u64 > most {
        Err(io::Error::other("a section is too large"))
    } else {
        Ok(plain)
    }
}

/// A build's place in a tree of files, but for the extension.
pub fn by_build_id(tree: &Path, id: &str) -> Option<PathBuf> {
    let (folder, name) =
        id.split_at_checked(2).filter(|_| id.bytes().all(|it| it.is_ascii_hexdigit()))?;
    Some(tree.join(".build-id").join(folder).join(name))
}

pub struct ElfFile {
    pub path: PathBuf,
    pub opened: OpenFile,
    pub outline: Outline,
}

impl ElfFile {
    pub fn open(path: PathBuf) -> Option<Self> {
        let opened = OpenFile::open(&path).ok()?;
        let outline = Outline::read(&Reader::cached(&opened.file))?;
        Some(Self { path, opened, outline })
    }

    pub fn into_parts(self) -> (Arc<CodeFile>, Outline) {
        (Arc::new(CodeFile { path: self.path, opened: Some(self.opened) }), self.outline)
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
