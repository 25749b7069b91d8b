//! Finds source positions in the code of Maglev, which has no table of them.
//!
//! Each place at which the code may be deoptimised has an exit, and each exit a position. A call leads to its exit by
//! the table of safepoints, and a check by its branch. Any other instruction counts as part of the next such.

use foldhash::HashMap;

use super::heap::{V8Heap, small_integer};
use super::positions::SourcePosition;
use crate::binary::disassembly::{NATIVE_SET, decode};
use crate::model::instruction::{Flow, InstructionTarget};
use crate::runtime::peek::field;

/// The offset of the relocations in an `InstructionStream`.
const RELOCATIONS: u64 = 16;

/// The exits follow the inlined calls and three numbers. Each has three numbers, the last of which is its offset in the code.
const EXITS_AFTER_INLININGS: u64 = 32;
const EXIT_BYTES: usize = 24;

const SAFEPOINTS_HEADER: u64 = 16;

/// Each position after the offset at which it ends, in the `length` bytes of instructions at `start`.
pub fn spans(
    heap: V8Heap,
    data: u64,
    start: u64,
    length: u32,
) -> Option<Vec<(u32, SourcePosition)>> {
    let stream = start.wrapping_sub(heap.layout.get("STREAM_HEADER")).wrapping_add(1);
    let positions =
        exit_positions(heap.bytes(heap.of_type(heap.at(stream, RELOCATIONS)?, "TYPE_BYTES")?)?);
    let first = data.wrapping_add(heap.layout.get("DATA_INLININGS") + EXITS_AFTER_INLININGS - 1);
    let exits = heap.memory.bytes(first, (positions.len() * EXIT_BYTES) as u64)?;
    let exits = exits.as_chunks::<EXIT_BYTES>().0.iter().zip(&positions);
    let exits: HashMap<u64, SourcePosition> = exits
        .map(|(exit, &position)| {
            Some((small_integer(field(exit, 16)?)?.try_into().ok()?, position))
        })
        .collect::<Option<_>>()?;

    let calls = calls(heap, start.wrapping_add(length.into()))?;
    let mut spans: Vec<_> =
        calls.into_iter().filter_map(|(end, exit)| Some((end, *positions.get(exit)?))).collect();
    let mut loops = Vec::new();
    for instruction in decode(NATIVE_SET, &heap.memory.bytes(start, length.into())?, 0, None) {
        let (Flow::Jump, Some(InstructionTarget::Branch(to))) =
            (instruction.flow, instruction.target)
        else {
            continue;
        };
        let end = instruction.address as u32 + instruction.length as u32;
        spans.extend(exits.get(&to).map(|&position| (end, position)));
        loops.extend((to < instruction.address).then_some((end, to as u32)));
    }
    spans.sort_by_key(|&(end, _)| end);
    // What follows a jump backwards is at its target.
    let next = |to: u32| spans.get(spans.partition_point(|&(end, _)| end <= to)).map(|it| it.1);
    let loops: Vec<_> = loops.into_iter().filter_map(|(end, to)| Some((end, next(to)?))).collect();
    spans.extend(loops);
    spans.sort_by_key(|&(end, _)| end);
    Some(spans)
}

/// Relocations are written backwards. An exit has four in a row, whose modes follow each other: its offset in the
/// script, its inlined call, a reason, and its number. Each starts with its mode and its distance from the one before.
fn exit_positions(mut relocations: Vec<u8>) -> Vec<SourcePosition> {
    relocations.reverse();
    let mut positions = Vec::new();
    for four in relocations.windows(21) {
        let is_exit = [6, 12, 15]
            .into_iter()
            .zip([4, 8, 12])
            .all(|(at, step)| four[at] == four[0].wrapping_add(step) && four[at + 1] == 0);
        if is_exit
            && field(four, 17) == Some(positions.len() as u32)
            && let Some((offset, inlining)) = field(four, 2).zip(field(four, 8))
        {
            positions.push(SourcePosition::new(offset, inlining));
        }
    }
    positions
}

/// Each call's return address and the number of its exit, from the table of safepoints at `address`.
fn calls(heap: V8Heap, address: u64) -> Option<Vec<(u32, usize)>> {
    let [count, sizes]: [u32; 2] = heap.memory.get(address, heap.layout.get("SAFEPOINTS_COUNT"))?;
    let [registers, pc, exit] = [1, 4, 7].map(|shift| (sizes >> shift & 7) as usize);
    if sizes & 1 == 0 {
        return Some(Vec::new());
    }
    // After the exit's number plus one come a second address, and a count of slots.
    let size = pc + exit + pc + 1 + registers;
    let table = heap
        .memory
        .bytes(address.wrapping_add(SAFEPOINTS_HEADER), u64::from(count) * size as u64)?;
    let number =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte));
    let calls = table.chunks(size).filter_map(|it| {
        Some((number(&it[..pc]) as u32, number(&it[pc..pc + exit]).checked_sub(1)?))
    });
    Some(calls.collect())
}
