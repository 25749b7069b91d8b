//! Copies of files in memory, which nobody can change and which take no room on a disk.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create, sendfile};

/// Copies `parts` of a file into a sealed memfd of `size` bytes. The rest is holes.
pub fn sealed(file: &File, size: u64, parts: &[Range<u64>]) -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut copy = File::from(memfd_create("rperf", flags)?);
    copy.set_len(size)?;
    for &Range { mut start, end } in parts {
        copy.seek(SeekFrom::Start(start))?;
        while start < end {
            let left = (end - start) as usize;
            if sendfile(&copy, file, Some(&mut start), left)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
    fcntl_add_seals(&copy, SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE)?;
    Ok(copy)
}

pub fn size_of(parts: &[Range<u64>]) -> u64 {
    parts.iter().map(|part| part.end - part.start).sum()
}
