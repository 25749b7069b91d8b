//! Reads a runtime's structures from user space. The process controls every byte.

use std::cell::RefCell;
use std::collections::BTreeMap;

use bytemuck::Pod;
use rperf_common::runtime::jit::SampledThread;
use rperf_common::unwind::architecture::Architecture;

use crate::binary::unwind::NATIVE;
use crate::os::budget;

/// The most bytes of one table of a function. The TypeScript compiler's largest is a tenth of this.
const LARGEST_TABLE: u64 = 4 << 20;

/// A read costs about as much as copying this many bytes.
const READ_COST: u64 = 1024;

/// The most bytes that [`confirmed`] takes from a cache, and the size of the blocks in which it reads them again.
const LARGEST_FIELD: usize = 64;
const NEAR: u64 = 4096;

/// Fills a buffer from an address, or fails.
pub type Fill<'a> = &'a dyn Fn(u64, &mut [u8]) -> Option<()>;

#[derive(Clone, Copy)]
pub struct Peek<'a>(pub Fill<'a>);

impl Peek<'_> {
    pub fn copy(self, address: u64, into: &mut [u8]) -> Option<()> {
        budget::spend(READ_COST + into.len() as u64).ok()?;
        (self.0)(address, into)
    }

    /// The value at `offset` in the structure at `address`.
    pub fn get<T: Pod>(self, address: u64, offset: u64) -> Option<T> {
        let mut value = T::zeroed();
        self.copy(address.wrapping_add(offset), bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub fn word(self, address: u64, offset: u64) -> Option<u64> {
        self.get(address, offset)
    }

    pub fn bytes(self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = (length <= LARGEST_TABLE).then(|| vec![0; length as usize])?;
        self.copy(address, &mut bytes).map(|()| bytes)
    }
}

/// Gives `read` the quicker `cached` memory, and afterwards checks that all that it has seen there is still so.
/// `None` if it is not.
pub fn confirmed<T>(memory: Peek, cached: Peek, read: impl FnOnce(Peek) -> T) -> Option<T> {
    let seen = RefCell::new(BTreeMap::<(u64, usize), [u8; LARGEST_FIELD]>::new());
    let result = read(Peek(&|address, into| {
        // A table or a text never changes. The fields that lead to it tell whether it has moved.
        if into.len() > LARGEST_FIELD {
            return (memory.0)(address, into);
        }
        (cached.0)(address, into)?;
        seen.borrow_mut().entry((address, into.len())).or_insert([0; LARGEST_FIELD])[..into.len()]
            .copy_from_slice(into);
        Some(())
    }));
    let seen: Vec<_> = seen.into_inner().into_iter().collect();
    let is_near =
        |((a, _), _): &((u64, usize), _), ((b, _), _): &((u64, usize), _)| a / NEAR == b / NEAR;
    for fields in seen.chunk_by(is_near) {
        let start = fields[0].0.0;
        let length =
            fields.iter().map(|((address, length), _)| address - start + *length as u64).max()?;
        let now = memory.bytes(start, length)?;
        fields
            .iter()
            .all(|&((address, length), old)| {
                now[(address - start) as usize..][..length] == old[..length]
            })
            .then_some(())?;
    }
    Some(result)
}

/// The value at `offset` in bytes that have been read.
pub fn field<T: Pod>(bytes: &[u8], offset: u64) -> Option<T> {
    Some(bytemuck::pod_read_unaligned(bytes.get(offset as usize..)?.get(..size_of::<T>())?))
}

/// What [`SampledThread::fill`] gives after such a read.
pub fn status(read: Option<()>, into: &mut [u8]) -> i64 {
    read.map_or_else(
        || {
            into.fill(0);
            -1
        },
        |()| 0,
    )
}

impl SampledThread for Peek<'_> {
    const ARCHITECTURE: &'static Architecture = NATIVE;
    const IS_LATE: bool = true;

    fn fill(self, address: u64, into: &mut [u8]) -> i64 {
        status(self.copy(address, into), into)
    }
}
