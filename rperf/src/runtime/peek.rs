//! Reads a runtime's structures from user space. The process controls every byte.

use bytemuck::Pod;
use rperf_common::runtime::jit::Target;
use rperf_common::unwind::architecture::Architecture;

use crate::binary::unwind::NATIVE;
use crate::os::budget;

/// The most bytes of one table of a function. The TypeScript compiler's largest is a tenth of this.
const LARGEST_TABLE: u64 = 4 << 20;

/// A read costs about as much as copying this many bytes.
const READ_COST: u64 = 1024;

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

/// The value at `offset` in bytes that have been read.
pub fn field<T: Pod>(bytes: &[u8], offset: u64) -> Option<T> {
    Some(bytemuck::pod_read_unaligned(bytes.get(offset as usize..)?.get(..size_of::<T>())?))
}

/// What [`Target::fill`] gives after such a read.
pub fn status(read: Option<()>, into: &mut [u8]) -> i64 {
    read.map_or_else(
        || {
            into.fill(0);
            -1
        },
        |()| 0,
    )
}

impl Target for Peek<'_> {
    const ARCHITECTURE: &'static Architecture = NATIVE;
    const IS_LATE: bool = true;

    fn fill(self, address: u64, into: &mut [u8]) -> i64 {
        status(self.copy(address, into), into)
    }
}
