//! The layout of a `perf.data`: what its reader and its writer share.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable};

/// The first bytes of a `perf.data`.
pub const MAGIC: &[u8] = b"PERFILE2";

/// The kinds of records that are perf's own, and not the kernel's.
pub const HEADER_ATTR: u32 = 64;
pub const FINISHED_ROUND: u32 = 68;
pub const THREAD_MAP: u32 = 73;

/// The feature that has the events' names.
pub const EVENT_DESC: u64 = 12;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Section {
    pub offset: u64,
    pub size: u64,
}

impl Section {
    pub fn is_within(self, length: u64) -> bool {
        self.offset.checked_add(self.size).is_some_and(|end| end <= length)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct FileHeader {
    pub magic: [u8; 8],
    pub size: u64,
    /// Of an event's attributes and the [`Section`] of its ids.
    pub attribute_size: u64,
    pub attributes: Section,
    pub data: Section,
    pub event_types: Section,
    /// A bit for each section that is listed after the data.
    pub features: [u64; 4],
}

/// Writes a record whose body is those `parts`.
pub fn add_record(out: &mut impl Write, kind: u32, misc: u16, parts: &[&[u8]]) -> io::Result<()> {
    let size = u16::try_from(8 + parts.iter().map(|part| part.len()).sum::<usize>())
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "a record is too large"))?;
    out.write_all(bytemuck::bytes_of(&[kind, u32::from(misc) | u32::from(size) << 16]))?;
    parts.iter().try_for_each(|part| out.write_all(part))
}
