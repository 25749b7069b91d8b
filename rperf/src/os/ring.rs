//! The ring through which a perf event's records arrive.

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::perf_event::{Attributes, PerfEvent, Placement, abi};

const HEADER_SIZE: usize = size_of::<abi::perf_event_header>();

pub struct Record<'a> {
    pub kind: u32,
    pub misc: u16,
    pub body: &'a [u8],
}

pub struct Ring {
    memory: MmapRaw,
    event: PerfEvent,
    /// The size of the data area, which follows one page of metadata.
    size: usize,
    /// Room for a record that wraps around.
    joined: Vec<u8>,
}

impl Ring {
    /// Opens and enables an event with a ring of `size` bytes, a power of two of at least a page.
    /// It turns readable each time that another `wake_after` bytes have been written. It fails with
    /// [`io::ErrorKind::QuotaExceeded`] if no more memory may be locked.
    pub fn open(
        mut attributes: Attributes,
        place: Placement,
        size: usize,
        wake_after: usize,
    ) -> io::Result<AsyncFd<Self>> {
        attributes.set_watermark(1);
        attributes.wakeup_watermark = wake_after as u32;
        let event = PerfEvent::open(attributes, place, None)?;
        let length = procfs::page_size() as usize + size;
        let memory = MmapOptions::new().len(length).map_raw(&event.as_fd());
        let memory = memory.map_err(|cause| match cause.kind() {
            io::ErrorKind::PermissionDenied => io::ErrorKind::QuotaExceeded.into(),
            _ => cause,
        })?;
        event.enable()?;
        let ring = Self { memory, event, size, joined: Vec::new() };
        // SAFETY: a ring owns its descriptor, and keeps the same one for as long as it lives.
        Ok(unsafe { AsyncFd::register_with_interest(ring, Interest::READABLE) }?)
    }

    /// Consumes all pending records. Gives the least free space that the kernel can have had since
    /// the last call: a larger record may have been dropped.
    pub fn read(&mut self, mut consume: impl FnMut(Record)) -> usize {
        let start = self.tail().load(Ordering::Relaxed);
        let head = self.head().load(Ordering::Acquire);
        let (mut position, mut joined) = (start, std::mem::take(&mut self.joined));
        while position < head {
            let (kind, rest) = self.bytes(position, HEADER_SIZE, &mut joined).split_at(4);
            let kind = bytemuck::pod_read_unaligned(kind);
            let [misc, size]: [u16; 2] = bytemuck::pod_read_unaligned(rest);
            let size = usize::from(size).max(HEADER_SIZE);
            let body = self.bytes(position + HEADER_SIZE as u64, size - HEADER_SIZE, &mut joined);
            consume(Record { kind, misc, body });
            position += size as u64;
        }
        self.joined = joined;
        if head == start {
            return self.size;
        }
        self.tail().store(head, Ordering::SeqCst);
        self.size.saturating_sub((self.head().load(Ordering::SeqCst) - start) as usize)
    }

    /// The bytes at `position`, which must be between the tail and the head. Bytes that wrap around
    /// are copied to `joined`.
    fn bytes<'a>(&'a self, position: u64, length: usize, joined: &'a mut Vec<u8>) -> &'a [u8] {
        assert!(length <= self.size);
        let start = position as usize % self.size;
        let before_wrap = length.min(self.size - start);
        // SAFETY: each range is within the mapping, and the kernel leaves those bytes alone.
        let parts =
            [(start, before_wrap), (0, length - before_wrap)].map(|(offset, length)| unsafe {
                let records = self.memory.as_ptr().add(self.memory.len() - self.size);
                std::slice::from_raw_parts(records.add(offset), length)
            });
        if before_wrap == length {
            return parts[0];
        }
        joined.clear();
        joined.extend(parts.into_iter().flatten());
        joined
    }

    fn head(&self) -> &AtomicU64 {
        self.bookkeeping(offset_of!(abi::perf_event_mmap_page, data_head))
    }

    fn tail(&self) -> &AtomicU64 {
        self.bookkeeping(offset_of!(abi::perf_event_mmap_page, data_tail))
    }

    fn bookkeeping(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: this is an aligned word of the first page, which lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().add(offset).cast()) }
    }
}

impl AsRawFd for Ring {
    fn as_raw_fd(&self) -> RawFd {
        self.event.as_fd().as_raw_fd()
    }
}

/// Takes a structure off the front of a record.
pub fn split<T: Pod>(bytes: &[u8]) -> Option<(T, &[u8])> {
    let (head, rest) = bytes.split_at_checked(size_of::<T>())?;
    Some((bytemuck::pod_read_unaligned(head), rest))
}

#[cfg(test)]
mod tests {
    use std::ffi::{CStr, CString};

    use super::*;
    use crate::base::units::Pid;
    use crate::os::perf_event::attributes;

    #[tokio::test]
    async fn a_record_that_wraps_around_is_whole() {
        let mut renames = attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_DUMMY.into());
        renames.set_comm(1);
        let size = procfs::page_size() as usize;
        let mut ring = Ring::open(renames, Placement::Task(Pid(0)), size, size / 2).unwrap();
        // Each record has 24 bytes, so that the ring ends at each place within one.
        for number in 0..size {
            let name = CString::new(number.to_string()).unwrap();
            nix::sys::prctl::set_name(&name).unwrap();
            let mut names = Vec::new();
            ring.get_mut().read(|record| {
                names.push(CStr::from_bytes_until_nul(&record.body[8..]).unwrap().to_owned());
            });
            assert_eq!(names, [name]);
        }
    }
}
