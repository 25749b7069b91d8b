//! Walks each runtime through memory that holds any bytes.

use rperf_common::runtime::jit::unit::UnitRecord;
use rperf_common::runtime::jit::{Callers, JitEntry, Stepper};
use rperf_common::runtime::{Global, LONGEST_TEXT, ProcessMemory, ThreadInfo, ThreadLocals};
use rperf_common::unwind::{Frame, WalkOptions};

use super::jit::late;
use super::list::walked;
use super::peek::Peek;
use super::{build, java, node, recognition, remote};
use crate::binary::unwind::StackCopy;

/// Every address below the top bit is in it, so that few pointers end a walk.
struct Wrapped<'a>(&'a [u8]);

impl ProcessMemory for Wrapped<'_> {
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
    step(bytes);
}

struct Records(Vec<UnitRecord>);

impl Callers for Records {
    fn define(&mut self, record: &UnitRecord) {
        self.0.push(*record);
    }

    fn push_address(&mut self, _: u64) {}

    fn push_unit(&mut self, _: u64, _: u64) {}
}

/// Passes each JIT's frames, and reads their units. The last bytes choose its offsets, and the first its registers.
fn step(bytes: &[u8]) {
    let fill = |address, into: &mut [u8]| (Wrapped(bytes).fill(address, into) == 0).then_some(());
    let (memory, last) = (Peek(&fill), bytes[bytes.len().saturating_sub(128)..].to_vec());
    let value = move |name: &str| {
        let index = name.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % last.len());
        Some(last[index].into()).filter(|&it| it != 0xFF)
    };
    let build = node::layout::invented(&value);
    let node = node::LANGUAGE.jit.and_then(|it| (it.describe)(&build, 0, memory).ok());
    for (runtime, mut names) in node.into_iter().chain(java::names::invented(value, memory)) {
        let (mut stepper, mut frame): (Box<Stepper>, Frame) =
            (Box::new(bytemuck::zeroed()), bytemuck::zeroed());
        let (stack, mut records) = (StackCopy::of_bytes(0, bytes), Records(Vec::new()));
        memory.copy(0, bytemuck::bytes_of_mut(&mut frame.values));
        frame.begin(8);
        stepper.reader.runtime = runtime;
        stepper.start(1, 1, 0, 256);
        let options = WalkOptions { address_mask: u64::MAX, method: 0, frames: 64 };
        for entry in
            [JitEntry::Generated, JitEntry::Builtin].into_iter().cycle().skip(bytes.len() % 2)
        {
            stepper.enter::<Peek>(&frame, &stack, entry, true);
            if late::pass(&mut stepper, memory, &mut frame, &mut records, &options).is_err() {
                break;
            }
        }
        for unit in records.0.iter().take(2).filter_map(|record| names.read(record, memory, memory))
        {
            unit.frames(Some(0)).for_each(drop);
        }
    }
}
