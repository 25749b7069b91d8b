//! The lines of a JIT's map.

use std::ops::Range;

const LONGEST_NAME: usize = 16 << 10;

/// Two offsets in a map. The lines that end by `surely` were written before an address's first
/// sample. Those that end past `maybe` were written after its last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WrittenOffsets {
    pub surely: u32,
    pub maybe: u32,
}

pub struct MapLine<'a> {
    pub addresses: Range<u64>,
    pub name: &'a [u8],
    /// The offset of the line's end in the map.
    pub end: u32,
}

/// The lines of `map` that read `START SIZE NAME`.
pub fn parse(map: &[u8]) -> impl Iterator<Item = MapLine<'_>> {
    /// Takes a number in hexadecimal off the front.
    fn number(text: &[u8]) -> Option<(u64, &[u8])> {
        let (digits, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
        let digits = str::from_utf8(digits).ok()?.trim_start_matches("0x");
        Some((u64::from_str_radix(digits, 16).ok()?, rest.trim_ascii_start()))
    }
    let mut end = 0;
    map.split_inclusive(|&byte| byte == b'\n').filter_map(move |line| {
        end += line.len() as u32;
        let (start, rest) = number(line[..line.len().min(LONGEST_NAME)].trim_ascii())?;
        let (size, name) = number(rest)?;
        Some(MapLine { addresses: start..start.checked_add(size)?, name, end })
    })
}
