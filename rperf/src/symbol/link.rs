//! Finds the debug file that a file's `.gnu_debuglink` names.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use flate2::CrcWriter;
use object::ReadRef;

use super::elf::contents;
use crate::code::{CodeFile, OpenFile, Reader};
use crate::elf::Outline;

/// A file without a build ID is told by a checksum of all of it, so it may be no larger.
const LARGEST_TO_CHECK: u64 = 1 << 30;

/// It is looked for where gdb looks. It must be the same owner's, or public: the link and the
/// folder may be anyone's, and could lead to a file that this user may not read.
pub fn debug_file<'a>(
    file: &CodeFile,
    outline: &Outline,
    data: impl ReadRef<'a>,
) -> Option<(CodeFile, Outline)> {
    let link = contents(data, outline.section(".gnu_debuglink")?)?;
    let name = CStr::from_bytes_until_nul(link).ok()?.to_bytes();
    let (name, checksum) = (Path::new(OsStr::from_bytes(name)).file_name()?, *link.last_chunk()?);
    let folder = file.path.parent()?;
    let installed = Path::new("/usr/lib/debug").join(folder.strip_prefix("/").ok()?);
    let owner = file.opened.as_ref()?.metadata.uid();
    [folder.to_owned(), folder.join(".debug"), installed].into_iter().find_map(|folder| {
        let path = folder.join(name);
        let opened = OpenFile::open(&path).ok()?;
        let is_public = opened.metadata.uid() == 0 && opened.metadata.mode() & 0o004 != 0;
        let found = Outline::read(&Reader::cached(&opened.file))?;
        let is_same = || {
            found.build_id == outline.build_id
                && (!found.build_id.is_empty()
                    || checksum_of(&opened) == Some(u32::from_le_bytes(checksum)))
        };
        let is_other = opened.version() != file.opened.as_ref()?.version();
        ((opened.metadata.uid() == owner || is_public) && is_other && is_same())
            .then_some((CodeFile { path, opened: Some(opened) }, found))
    })
}

fn checksum_of(opened: &OpenFile) -> Option<u32> {
    let mut sum = CrcWriter::new(io::sink());
    let is_modest = opened.metadata.len() <= LARGEST_TO_CHECK;
    (is_modest && io::copy(&mut io::Read::take(&opened.file, LARGEST_TO_CHECK), &mut sum).is_ok())
        .then(|| sum.crc().sum())
}
