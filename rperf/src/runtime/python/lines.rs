//! Reads the three forms of a code object's line table. Positions are bytes of its bytecode.

use rperf_common::runtime::MOST_LINE_BYTES;

use crate::runtime::function::{Lines, Texts};

/// Builds a table from the lengths and the lines of successive ranges.
#[derive(Default)]
struct Ranges {
    table: Vec<(u32, u32)>,
    end: u32,
}

impl Ranges {
    fn push(&mut self, length: u32, line: u32) {
        self.end = self.end.saturating_add(length);
        self.table.pop_if(|(_, last)| *last == line);
        self.table.push((self.end, line));
    }
}

pub fn read(texts: &Texts) -> Lines {
    let (mut ranges, mut line) = (Ranges::default(), texts.head.first_line);
    let pairs =
        texts.lines.as_chunks().0.iter().map(|&[length, step]| (length.into(), step.cast_signed()));
    match texts.head.detail {
        // `co_lnotab` tells where the line changes, so the last line has no end.
        9 => {
            for (length, step) in pairs {
                ranges.push(length, line);
                line = line.wrapping_add_signed(step.into());
            }
            if texts.lines.len() < MOST_LINE_BYTES {
                ranges.push(u32::MAX, line);
            }
        }
        10 => {
            for (length, step) in pairs {
                let has_line = step != i8::MIN;
                line = line.wrapping_add_signed(if has_line { step.into() } else { 0 });
                ranges.push(length, if has_line { line } else { 0 });
            }
        }
        _ => read_locations(texts.lines, line, &mut ranges),
    }
    Lines::Table(ranges.table)
}

/// Only an entry's first byte has its top bit set. Below that are its form and its length in code units.
fn read_locations(table: &[u8], mut line: u32, ranges: &mut Ranges) {
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (form, length) = (entry[0] >> 3 & 0xF, u32::from(entry[0] & 7) + 1);
        let step = match form {
            10..=12 => Some(i32::from(form) - 10),
            13 | 14 => signed_varint(&entry[1..]),
            _ => Some(0),
        };
        let Some(step) = step else { return };
        line = line.wrapping_add_signed(step);
        ranges.push(2 * length, if form == 15 { 0 } else { line });
    }
}

/// Six bits in each byte, the lowest first, and the sign in the lowest of all.
fn signed_varint(bytes: &[u8]) -> Option<i32> {
    let last = bytes.iter().position(|byte| byte & 0x40 == 0)?;
    let number =
        bytes[..=last].iter().rev().fold(0u32, |number, byte| number << 6 | u32::from(byte & 0x3F));
    let size = (number >> 1).cast_signed();
    Some(if number & 1 == 0 { size } else { -size })
}
