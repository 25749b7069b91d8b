//! The parts of an ELF file that an unwinding table is built from.

use std::borrow::Cow;

use gimli::{BaseAddresses, EhFrameHdr, LittleEndian};
use object::{ReadRef, elf};

use super::error::TableError;
use crate::binary::elf::{ElfHeaders, GoTable, LoadSegments};
use crate::os::file::FileReader;

/// The largest section of call frame information. LLVM's is a sixteenth of this.
const LARGEST_SECTION: u64 = 128 << 20;

/// The most bytes of a dynamic section that are read.
const LARGEST_DYNAMIC: u64 = 64 << 10;

/// Linkers make a handful.
const MOST_SEGMENTS: usize = 256;

/// The most runs of `.eh_frame` entries. BOLT adds one each time that it is run.
const MOST_RUNS: usize = 16;

const DAMAGED: &str = "its headers point outside the file";

pub struct Image<R> {
    pub headers: ElfHeaders,
    pub layout: LoadSegments,
    data: R,
    /// The tags and values of its dynamic section.
    dynamic: Vec<[u64; 2]>,
}

/// An `.eh_frame`, which may go on past its last entry.
struct Entries<'a> {
    bytes: &'a [u8],
    address: u64,
    /// No entry starts after this address.
    last: u64,
}

impl<'a, R: ReadRef<'a>> Image<R> {
    pub fn read(data: R) -> Result<Self, TableError> {
        let headers = ElfHeaders::read(data).ok_or("it is not an ELF file")?;
        if headers.segments.len() > MOST_SEGMENTS {
            return Err("it has too many segments".into());
        }
        let dynamic = headers.segment(elf::PT_DYNAMIC).filter(|_| headers.is_64).and_then(|part| {
            data.read_bytes_at(part.offsets.start, part.size().min(LARGEST_DYNAMIC)).ok()
        });
        let entries =
            dynamic.unwrap_or_default().chunks_exact(16).map(bytemuck::pod_read_unaligned);
        let dynamic = entries.take_while(|&[tag, _]: &[u64; 2]| tag != 0).collect();
        Ok(Self { layout: headers.layout(), headers, data, dynamic })
    }

    /// The bytes at `address`: `most` of them, or as many as its segment has.
    pub fn bytes(&self, address: u64, most: u64) -> Option<&'a [u8]> {
        self.layout.bytes(self.data, address, most)
    }

    pub fn dynamic(&self, wanted: impl Into<i64>) -> impl Iterator<Item = u64> {
        let wanted = wanted.into().cast_unsigned();
        self.dynamic.iter().filter(move |[tag, _]| *tag == wanted).map(|[_, value]| *value)
    }

    /// The entry point of a program or a loader. Older linkers give a library one too, but that is
    /// just its first function.
    pub fn entry(&self) -> Option<u64> {
        let runs = !self.headers.is_movable
            || self.headers.segment(elf::PT_INTERP).is_some()
            || self.dynamic(elf::DT_NEEDED).next().is_none();
        (runs && self.headers.entry != 0).then_some(self.headers.entry)
    }

    /// Whether the file contains the C library, judged by its needing no library but the loader.
    pub fn has_c_library(&self) -> bool {
        let strings = self.dynamic(elf::DT_STRTAB).next().unwrap_or_default();
        self.dynamic(elf::DT_NEEDED)
            .all(|name| self.bytes(strings.wrapping_add(name), 3) == Some(b"ld-"))
    }

    pub fn go_table(&self) -> Option<GoTable<'a>> {
        GoTable::find(&self.headers, self.data)
    }

    /// The address and the bytes of each run of entries. BOLT keeps the old ones behind the terminator of its own.
    pub fn eh_frames(&self) -> Result<Vec<(u64, &'a [u8])>, TableError> {
        let Some(Entries { bytes: mut rest, mut address, last }) = self.eh_frame()? else {
            return Ok(Vec::new());
        };
        let mut runs = Vec::new();
        while address <= last && runs.len() < MOST_RUNS {
            let length = |at: usize| Some(u32::from_le_bytes(*rest.get(at..)?.first_chunk()?));
            let mut end = 0;
            while let Some(length) = length(end).filter(|&it| it != 0) {
                end += 4 + length as usize;
            }
            let (run, after) = rest.split_at(end.min(rest.len()));
            runs.push((address, run));
            let Some(zeros) = after.as_chunks::<4>().0.iter().position(|it| *it != [0; 4]) else {
                break;
            };
            (address, rest) = (address + (end + 4 * zeros) as u64, &after[4 * zeros..]);
        }
        Ok(runs)
    }

    fn eh_frame(&self) -> Result<Option<Entries<'a>>, TableError> {
        if let Some(section) = self.headers.section(".eh_frame") {
            let bytes = section.contents(self.data, LARGEST_SECTION)?;
            return Ok(Some(Entries {
                bytes,
                address: section.address,
                last: section.addresses().end,
            }));
        }
        // Without section headers, only `.eh_frame_hdr` gives its address.
        let Some(header) = self.headers.segment(elf::PT_GNU_EH_FRAME) else { return Ok(None) };
        let Some(head) = self.bytes(header.address, header.size().min(LARGEST_SECTION)) else {
            return Ok(None);
        };
        let bases = BaseAddresses::default().set_eh_frame_hdr(header.address);
        let header = EhFrameHdr::new(head, LittleEndian).parse(&bases, self.address_size())?;
        let (address, table) = (header.eh_frame_ptr().direct()?, header.table());
        let entries = table.iter().flat_map(|table| table.iter(&bases)).map_while(Result::ok);
        let last = entries.map(|(_, entry)| entry.pointer()).fold(address, u64::max);
        Ok(Some(Entries {
            bytes: self.bytes(address, LARGEST_SECTION).ok_or(DAMAGED)?,
            address,
            last,
        }))
    }

    /// The file's `.debug_frame`, or else that of its debug file.
    pub fn debug_frame(&self) -> Result<Option<Cow<'a, [u8]>>, TableError> {
        if let Some(own) = self.headers.plain(self.data, ".debug_frame", LARGEST_SECTION)? {
            return Ok(Some(own));
        }
        let Some(file) = self.headers.installed_debug_file() else { return Ok(None) };
        let data = &FileReader::cached(&file.opened.file);
        let found = file.headers.plain(data, ".debug_frame", LARGEST_SECTION)?;
        Ok(found.map(|bytes| bytes.into_owned().into()))
    }

    pub fn address_size(&self) -> u8 {
        if self.headers.is_64 { 8 } else { 4 }
    }
}
