//! Recognises a file's code after a program has moved it to anonymous memory, as for huge pages.
//!
//! The same address is only a hint. The bytes decide.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use object::elf::PF_X;

use super::files::MappedFiles;
use crate::base::units::{Pid, Timestamp};
use crate::binary::address_space::Placed;
use crate::binary::code::{Code, CodeFile};
use crate::binary::elf::ElfHeaders;
use crate::binary::mapping::Mapping;
use crate::os::file::FileReader;

/// How many pages are compared, spread over the code.
const PAGES: u64 = 16;

/// Whether the process has that file's bytes at those addresses. `None` if its memory cannot be
/// read.
pub fn holds(thread: Pid, addresses: &Range<u64>, placed: &Placed) -> Option<bool> {
    let Code::File(file) = &placed.code else { return None };
    let (opened, page) = (file.opened.as_ref()?, procfs::page_size());
    let offset = addresses.start.wrapping_sub(placed.base);
    let memory = File::open(format!("/proc/{thread}/mem")).ok()?;
    let length = (addresses.end - addresses.start).min(opened.metadata.len().checked_sub(offset)?);
    let mut has_code = false;
    for at in (0..length).step_by(length.div_ceil(PAGES).next_multiple_of(page).max(page) as usize)
    {
        let [mut own, mut seen] = [(); 2].map(|()| vec![0; page.min(length - at) as usize]);
        opened.file.read_exact_at(&mut own, offset + at).ok()?;
        memory.read_exact_at(&mut seen, addresses.start + at).ok()?;
        if own != seen {
            return Some(false);
        }
        has_code |= own.iter().any(|&byte| byte != 0);
    }
    Some(has_code)
}

/// Finds code that was moved before the process was first seen, from the parts of its file that are
/// still mapped beside it.
pub fn find_beside<'a>(
    anonymous: &Mapping,
    neighbours: impl Iterator<Item = &'a Mapping>,
    files: &mut MappedFiles,
) -> Option<(Range<u64>, Placed)> {
    neighbours.filter(|it| it.has_file()).find_map(|beside| {
        let file = files.file(beside, Timestamp::ALWAYS)?;
        let stretches = stretches(&file, beside, &(anonymous.start..anonymous.end)).into_iter();
        let mut placed = stretches.map(|(addresses, offset)| {
            let placed = Placed::new(Code::File(Arc::clone(&file)), addresses.start, offset);
            (addresses, placed)
        });
        placed.find(|(addresses, placed)| holds(anonymous.thread, addresses, placed) == Some(true))
    })
}

/// The ranges of `anonymous` at which the file's code would lie, each with its file offset.
fn stretches(file: &CodeFile, beside: &Mapping, anonymous: &Range<u64>) -> Vec<(Range<u64>, u64)> {
    let headers =
        file.opened.as_ref().and_then(|it| ElfHeaders::read(&FileReader::cached(&it.file)));
    let (segments, page) =
        (headers.map(|it| it.layout().0).unwrap_or_default(), procfs::page_size());
    // Two segments may share the page that the mapping starts with.
    let own = segments
        .iter()
        .filter(|it| (it.offsets.start / page * page..it.offsets.end).contains(&beside.offset));
    let biases = own.take(2).map(|it| {
        beside
            .start
            .wrapping_sub(beside.offset)
            .wrapping_sub(it.address)
            .wrapping_add(it.offsets.start)
    });
    let code = || segments.iter().filter(|it| it.flags & u64::from(PF_X) != 0);
    let stretches = biases.flat_map(|bias| {
        code().filter_map(move |segment| {
            let first = segment.address.wrapping_add(bias);
            let start = (first / page * page).max(anonymous.start);
            let end = first.checked_add(segment.size())?.checked_next_multiple_of(page)?;
            let offset = segment.offsets.start.wrapping_add(start).wrapping_sub(first);
            Some((start..end.min(anonymous.end), offset)).filter(|(it, _)| !it.is_empty())
        })
    });
    stretches.take(PAGES as usize).collect()
}
