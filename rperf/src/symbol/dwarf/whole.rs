//! DWARF that is all in one file, read by blazesym.

use std::fs::File;

use blazesym::helper::ElfResolver;
use blazesym::symbolize::{CodeInfo, FindSymOpts, Symbolize};
use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::elf::{SHF_ALLOC, SHF_COMPRESSED, SHT_PROGBITS};

use super::query::{DwarfError, DwarfResolver, SourceFrame, SourceFrames};
use super::split::UNUSED;
use crate::binary::elf::{ElfHeaders, LARGEST_SECTION};
use crate::os::descriptors::path_of;
use crate::os::file::{FileReader, OpenFile, copy};

pub struct SingleFileDwarf(ElfResolver);

/// blazesym maps its file, and panics if that changes. So it gets a copy of what it reads.
pub fn copy_of(opened: &OpenFile) -> Option<File> {
    let size = opened.metadata.len();
    let data = &FileReader::cached(&opened.file);
    // blazesym allocates whatever a compressed section claims.
    let headers = ElfHeaders::read(data).filter(|it| it.largest_claim(data) <= LARGEST_SECTION)?;
    let parts = headers.parts_without(size, |name, section| {
        let is_loaded = section.kind == SHT_PROGBITS && section.flags & u64::from(SHF_ALLOC) != 0;
        // blazesym decompresses even the sections that it does not read, so those must stay.
        let is_packed = section.flags & u64::from(SHF_COMPRESSED) != 0;
        is_loaded || !is_packed && UNUSED.iter().any(|unused| unused.name() == name)
    });
    (copy::size_of(&parts) <= LARGEST_SECTION)
        .then(|| copy::sealed(&opened.file, size, &parts).ok())?
}

/// blazesym panics on a row of the line tables whose file is not listed.
pub fn has_sound_lines(opened: &OpenFile) -> Result<bool, DwarfError> {
    let data = &FileReader::cached(&opened.file);
    let headers = ElfHeaders::read(data).ok_or("it is not an ELF file")?;
    let bytes = headers.plain(data, ".debug_line", LARGEST_SECTION)?.unwrap_or_default();
    let (section, address_size) =
        (DebugLine::new(&bytes, LittleEndian), if headers.is_64 { 8 } else { 4 });
    let mut offset = 0;
    while offset < bytes.len() {
        let program = section.program(DebugLineOffset(offset), address_size, None, None)?;
        offset += program.header().unit_length()
            + usize::from(program.header().format().initial_length_size());
        let mut rows = program.rows();
        while let Some((header, row)) = rows.next_row()? {
            if row.file_index() != 0 && row.file(header).is_none() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

impl SingleFileDwarf {
    pub fn open(copy: &File) -> Result<Self, DwarfError> {
        Ok(Self(ElfResolver::open(path_of(copy))?))
    }
}

impl DwarfResolver for SingleFileDwarf {
    fn sources(&self, address: u64) -> Result<SourceFrames, DwarfError> {
        let Ok(symbol) = self.0.find_sym(address, &FindSymOpts::CodeInfoAndInlined)? else {
            return Ok(Vec::new());
        };
        let Some(place) = symbol.code_info else { return Ok(Vec::new()) };
        let source = |function: &str, place: Option<&CodeInfo>| SourceFrame {
            function: function.to_owned(),
            file: place.map(|it| it.to_path().to_string_lossy().into_owned()).unwrap_or_default(),
            line: place.and_then(|place| place.line).unwrap_or(0),
        };
        let inlined = symbol.inlined.iter().filter(|inlined| !inlined.name.is_empty());
        let inlined = inlined.map(|inlined| source(&inlined.name, inlined.code_info.as_ref()));
        Ok([source(symbol.name, Some(&place))].into_iter().chain(inlined).collect())
    }
}
