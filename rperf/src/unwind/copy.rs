//! What the kernel side has sent of a stack. It may hold secrets, so it is never shown or saved.

use rperf_common::record::{PAGE_SIZE, PageRecord};
use rperf_common::unwind::Memory;

#[derive(Default)]
pub struct StackCopy {
    /// The time of its sample.
    pub time: u64,
    /// Runs of consecutive pages, by their addresses.
    runs: Vec<(u64, Vec<u8>)>,
}

impl StackCopy {
    /// Starts afresh if the page is of another sample, since the last was then given up.
    pub fn add(&mut self, page: &PageRecord) {
        if page.time != self.time {
            *self = Self { time: page.time, runs: Vec::new() };
        }
        match self.runs.last_mut() {
            Some((start, bytes)) if page.address.wrapping_sub(*start) == bytes.len() as u64 => {
                bytes.extend_from_slice(&page.bytes);
            }
            _ => self.runs.push((page.address, page.bytes.to_vec())),
        }
    }

    /// In bytes, with a page for all that goes with it.
    pub fn size(&self) -> usize {
        self.runs.iter().map(|(_, bytes)| bytes.capacity()).sum::<usize>() + PAGE_SIZE
    }
}

impl Memory for StackCopy {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let found = self.runs.iter().find_map(|(start, bytes)| {
            bytes.get(address.checked_sub(*start)? as usize..)?.get(..into.len())
        });
        found.map(|bytes| into.copy_from_slice(bytes))
    }
}
