//! Walks each runtime through memory that holds any bytes.

use rperf_common::runtime::{Global, LONGEST_TEXT, Process, ThreadInfo, ThreadLocals};

use super::list::walked;
use super::{build, recognition, remote};

/// Every address below the top bit is in it, so that few pointers end a walk.
struct Wrapped<'a>(&'a [u8]);

impl Process for Wrapped<'_> {
    fn fill(&self, address: u64, into: &mut [u8]) -> i64 {
        let is_there = address.cast_signed() >= 0;
        for (byte, address) in into.iter_mut().zip(address as usize % self.0.len()..) {
            *byte = if is_there { self.0[address % self.0.len()] } else { 0 };
        }
        i64::from(is_there) - 1
    }

    fn string_size(&self, address: u64, buffer: &mut [u8; LONGEST_TEXT]) -> i64 {
        let status = self.fill(address, buffer);
        let length = buffer.iter().position(|&byte| byte == 0).unwrap_or(LONGEST_TEXT - 1);
        status | (length.cast_signed() as i64 + 1)
    }
}

/// The first byte chooses the version.
pub fn walk(bytes: &[u8]) {
    let Some(&first) = bytes.first_chunk::<8>() else { return };
    let all =
        walked().flat_map(|frames| build::versions(frames.offsets).map(move |it| (frames, it)));
    let all: Vec<_> = all.collect();
    let (frames, version) = all[usize::from(first[0]) % all.len()];
    let offsets = build::offsets(frames.offsets, version).expect("it is in the table");
    let mut runtime = recognition::with_offsets(frames, &offsets);
    runtime.globals = [Global { offset: 8, is_slot: 1 }; 2];
    runtime.locals = ThreadLocals { size: 16, ..bytemuck::zeroed() };
    let pointer = u64::from_le_bytes(first);
    let thread =
        ThreadInfo { pointer: pointer.wrapping_add(8), is_leader: 1, ..bytemuck::zeroed() };
    remote::walk(Wrapped(bytes), &runtime, thread);
}
