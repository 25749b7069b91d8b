//! V8's tables from code to source, and from baseline code to bytecode. Their numbers are in LEB128.

use std::iter::from_fn;

/// The bytecodes that double or quadruple the next one's operands come first, twice.
const PREFIXES: u8 = 4;

/// A place in a script.
#[derive(Clone, Copy)]
pub struct SourcePosition(pub u64);

impl SourcePosition {
    /// Either is negative if there is none.
    pub fn new(in_script: i32, inlining: i32) -> Self {
        let stored = |number: i32| u64::try_from(number).map_or(0, |it| it + 1);
        Self((stored(in_script) % (1 << 30)) << 1 | stored(inlining) << 31)
    }

    /// How many characters come before it.
    pub fn in_script(self) -> Option<u32> {
        // The lowest bit marks a line of V8's own sources.
        ((self.0 >> 1) as u32 % (1 << 30)).checked_sub(1).filter(|_| self.0 & 1 == 0)
    }

    /// The number of the inlined call that it is in.
    pub fn inlining(self) -> Option<u16> {
        ((self.0 >> 31) as u16).checked_sub(1)
    }
}

fn number(bytes: &mut &[u8]) -> Option<u64> {
    let mut reader = gimli::EndianSlice::new(bytes, gimli::LittleEndian);
    let number = gimli::leb128::read::unsigned(&mut reader).ok()?;
    *bytes = reader.slice();
    Some(number)
}

/// Each position after the offset in the code at which it starts.
pub fn source_positions(mut table: &[u8]) -> Vec<(u32, SourcePosition)> {
    // A function's entry comes before its first bytecode.
    let (mut offset, mut position) = (-1i32, 0u64);
    let entries = from_fn(|| {
        // Both are differences, with their sign in the lowest bit. That of the offset only marks an expression.
        let (step, distance) = (number(&mut table)?, number(&mut table)?);
        offset = offset.saturating_add_unsigned((step >> 1) as u32);
        position = position.wrapping_add(distance >> 1 ^ (distance & 1).wrapping_neg());
        Some((offset.max(0).cast_unsigned(), SourcePosition(position)))
    });
    entries.collect()
}

/// Each bytecode's offset after that at which its baseline code ends. The table has the length of the
/// prologue, and then of each bytecode's code. `None` if it does not fit the bytecode.
pub fn baseline_ends(mut table: &[u8], bytecode: &[u8], sizes: &[u8]) -> Option<Vec<(u32, u32)>> {
    let size = |scale: usize, at: usize| {
        let code = usize::from(*bytecode.get(at)?);
        (code < sizes.len() / 3).then(|| usize::from(sizes[scale * sizes.len() / 3 + code]).max(1))
    };
    let (mut end, mut at, mut ends) = (number(&mut table)? as u32, 0, Vec::new());
    while let Some(length) = number(&mut table) {
        end = end.wrapping_add(length as u32);
        ends.push((end, at as u32));
        at += match *bytecode.get(at)? {
            prefix if prefix < PREFIXES => 1 + size(usize::from(1 + prefix % 2), at + 1)?,
            _ => size(0, at)?,
        };
    }
    (at == bytecode.len()).then_some(ends)
}
