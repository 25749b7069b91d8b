//! Follows `.gnu_debuglink` and `.gnu_debugaltlink`.
//!
//! An untrusted user can make a link lead to a file that they may not read. So the link's owner
//! must be able to read its target.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flate2::CrcWriter;

use super::search::{Reach, Search};
use crate::binary::elf::{ElfFile, ElfHeaders, INSTALLED_DEBUG_FILES};
use crate::os::file::{FileReader, OpenFile};

/// The largest debug file without a build ID, since matching it takes a checksum of all of it.
const LARGEST_TO_CHECK: u64 = 1 << 30;

const LONGEST_LINK: u64 = 8 << 10;

/// The name in a link's section, and the bytes after it.
fn read(opened: &OpenFile, headers: &ElfHeaders, section: &str) -> Option<(Box<Path>, Vec<u8>)> {
    let data = &FileReader::cached(&opened.file);
    let link = headers.section(section)?.contents(data, LONGEST_LINK).ok()?;
    let name = CStr::from_bytes_until_nul(link).ok()?.to_bytes();
    Some((Path::new(OsStr::from_bytes(name)).into(), link[name.len() + 1..].to_vec()))
}

/// Finds the `.gnu_debuglink` file, where gdb looks and in the user's folders.
pub fn debug_file(
    path: &Path,
    opened: &OpenFile,
    headers: &ElfHeaders,
    search: &Search,
) -> Option<ElfFile> {
    let (name, rest) = read(opened, headers, ".gnu_debuglink")?;
    let (name, checksum) = (name.file_name()?, u32::from_le_bytes(*rest.last_chunk()?));
    let folder = path.parent()?;
    let installed =
        Path::new(INSTALLED_DEBUG_FILES).join(folder.strip_prefix("/").unwrap_or(folder));
    let usual = [folder.to_owned(), folder.join(".debug"), installed];
    let usual = usual.into_iter().filter_map(|folder| ElfFile::open(folder.join(name)));
    let usual = usual.filter(|found| found.opened.may_serve(opened.untrusted_owner));
    let given = search.places.iter().flat_map(|place| [place.join(name), place.clone()]);
    usual.chain(given.filter_map(ElfFile::open)).find(|found| {
        found.opened.version() != opened.version()
            && found.headers.build_id == headers.build_id
            && (!headers.build_id.is_empty() || checksum_of(&found.opened) == Some(checksum))
    })
}

/// The file into which `dwz` has moved what several debug files have in common.
pub fn supplement(
    path: &Path,
    opened: &OpenFile,
    headers: &ElfHeaders,
    search: &Search,
    reach: Reach,
) -> Option<OpenFile> {
    let (name, id) = read(opened, headers, ".gnu_debugaltlink")?;
    // A relative name starts at the real file, not at its link below `.build-id`.
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (id, linked) = (hex::encode(id), real.parent()?.join(&name));
    let mut found =
        [Some(linked), search.in_root(&name)].into_iter().flatten().filter_map(ElfFile::open);
    let found =
        found.find(|it| it.headers.is_build(&id) && it.opened.may_serve(opened.untrusted_owner));
    Some(found.or_else(|| search.debug_file(&name, &id, reach))?.opened)
}

fn checksum_of(opened: &OpenFile) -> Option<u32> {
    let mut sum = CrcWriter::new(io::sink());
    let is_modest = opened.metadata.len() <= LARGEST_TO_CHECK;
    (is_modest && io::copy(&mut io::Read::take(&opened.file, LARGEST_TO_CHECK), &mut sum).is_ok())
        .then(|| sum.crc().sum())
}
