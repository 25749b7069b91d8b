//! A DWARF section whose every read is charged to the budget.
//!
//! The parser recurses, and can be made to read the same bytes again and again. A failed read stops
//! both.

use std::borrow::Cow;
use std::rc::Rc;

use gimli::{EndianRcSlice, Error, LittleEndian, Reader, ReaderOffsetId, Result};

use crate::os::budget;

/// What a read costs besides its bytes.
const OVERHEAD: usize = 16;

const LONGEST_STRING: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Metered(pub EndianRcSlice<LittleEndian>);

impl Metered {
    pub fn new(bytes: &[u8]) -> Self {
        Self(EndianRcSlice::new(Rc::from(bytes), LittleEndian))
    }
}

#[inline]
fn charge(bytes: usize) -> Result<()> {
    budget::spend((bytes + OVERHEAD) as u64).map_err(|_| Error::Io)
}

impl Reader for Metered {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn empty(&mut self) {
        self.0.empty();
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.0.truncate(length)
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.0.offset_from(&base.0)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        self.0.offset_id()
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        self.0.lookup_offset_id(id)
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let near = &self.0.bytes()[..self.len().min(LONGEST_STRING)];
        let found = memchr::memchr(byte, near);
        charge(found.unwrap_or(near.len()))?;
        found.ok_or(Error::UnexpectedEof(self.offset_id()))
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        charge(0).and_then(|()| self.0.skip(length))
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        charge(0).and_then(|()| self.0.split(length)).map(Self)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        charge(self.len()).and_then(|()| self.0.to_slice())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        charge(self.len()).and_then(|()| Reader::to_string(&self.0))
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        charge(self.len()).and_then(|()| self.0.to_string_lossy())
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        charge(buffer.len()).and_then(|()| self.0.read_slice(buffer))
    }
}
