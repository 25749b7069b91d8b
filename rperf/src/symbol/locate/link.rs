//! Finds the files that a file names: by `.gnu_debuglink`, and by `.gnu_debugaltlink`.
//!
//! A link and its folder may be anyone's, and could lead to a file that this user may not read. So
//! they must be able to read what it leads to.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flate2::CrcWriter;

use super::search::{Reach, Search};
use crate::binary::elf::{ElfFile, INSTALLED_DEBUG_FILES, Outline};
use crate::os::file::{OpenFile, Reader};

/// A file without a build ID is told by a checksum of all of it, so it may be no larger.
const LARGEST_TO_CHECK: u64 = 1 << 30;

const LONGEST_LINK: u64 = 8 << 10;

/// The name in a link's section, and the bytes after it.
fn read(opened: &OpenFile, outline: &Outline, section: &str) -> Option<(Box<Path>, Vec<u8>)> {
    let data = &Reader::cached(&opened.file);
    let link = outline.section(section)?.contents(data, LONGEST_LINK).ok()?;
    let name = CStr::from_bytes_until_nul(link).ok()?.to_bytes();
    Some((Path::new(OsStr::from_bytes(name)).into(), link[name.len() + 1..].to_vec()))
}

/// It is looked for where gdb looks, and where the user has said.
pub fn debug_file(
    path: &Path,
    opened: &OpenFile,
    outline: &Outline,
    search: &Search,
) -> Option<ElfFile> {
    let (name, rest) = read(opened, outline, ".gnu_debuglink")?;
    let (name, checksum) = (name.file_name()?, u32::from_le_bytes(*rest.last_chunk()?));
    let folder = path.parent()?;
    let installed =
        Path::new(INSTALLED_DEBUG_FILES).join(folder.strip_prefix("/").unwrap_or(folder));
    let usual = [folder.to_owned(), folder.join(".debug"), installed];
    let usual = usual.into_iter().filter_map(|folder| ElfFile::open(folder.join(name)));
    let usual = usual.filter(|found| found.opened.may_serve(opened.stranger));
    let given = search.places.iter().flat_map(|place| [place.join(name), place.clone()]);
    usual.chain(given.filter_map(ElfFile::open)).find(|found| {
        found.opened.version() != opened.version()
            && found.outline.build_id == outline.build_id
            && (!outline.build_id.is_empty() || checksum_of(&found.opened) == Some(checksum))
    })
}

/// The file into which `dwz` has moved what several debug files have in common.
pub fn supplement(
    path: &Path,
    opened: &OpenFile,
    outline: &Outline,
    search: &Search,
    reach: Reach,
) -> Option<OpenFile> {
    let (name, id) = read(opened, outline, ".gnu_debugaltlink")?;
    // A relative name is from the file itself, which an entry below `.build-id` only points to.
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (id, linked) = (hex::encode(id), real.parent()?.join(&name));
    let mut found =
        [Some(linked), search.in_root(&name)].into_iter().flatten().filter_map(ElfFile::open);
    let found = found.find(|it| it.outline.is_build(&id) && it.opened.may_serve(opened.stranger));
    Some(found.or_else(|| search.debug_file(&name, &id, reach))?.opened)
}

fn checksum_of(opened: &OpenFile) -> Option<u32> {
    let mut sum = CrcWriter::new(io::sink());
    let is_modest = opened.metadata.len() <= LARGEST_TO_CHECK;
    (is_modest && io::copy(&mut io::Read::take(&opened.file, LARGEST_TO_CHECK), &mut sum).is_ok())
        .then(|| sum.crc().sum())
}
