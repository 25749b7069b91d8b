//! Reads objects in V8's heap. A pointer to one is odd, and a small integer is in the upper half of its word.

use std::ops::Range;

use rperf_common::runtime::LONGEST_TEXT;

use super::layout::V8Layout;
use crate::runtime::peek::Peek;

/// The offsets of an array's length and of its elements.
const LENGTH: u64 = 8;
const ELEMENTS: u64 = 16;

/// The bits of a string's type.
const REPRESENTATION: u64 = 7;
const IS_ONE_BYTE: u64 = 8;
const IS_UNCACHED: u64 = 16;

const SEQUENTIAL: u64 = 0;
const CONCATENATED: u64 = 1;
const EXTERNAL: u64 = 2;
const SLICED: u64 = 3;
const THIN: u64 = 5;

/// A string is read in pieces of this many characters, and may be made of this many others.
const PIECE: u64 = 64 << 10;
const MOST_PARTS: usize = 1 << 14;

/// A young object moves twice before it is old.
const MOST_TRIES: usize = 4;

#[derive(Clone, Copy)]
pub struct V8Heap<'a> {
    pub layout: &'a V8Layout,
    pub memory: Peek<'a>,
}

/// Some of a string's characters.
#[derive(Clone, Copy)]
pub enum Characters<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [[u8; 2]]),
}

pub fn small_integer(word: u64) -> Option<i32> {
    (word & 1 == 0).then_some(((word >> 32) as u32).cast_signed())
}

impl V8Heap<'_> {
    pub fn at(self, object: u64, offset: u64) -> Option<u64> {
        self.memory.word(object.wrapping_sub(1), offset)
    }

    pub fn field(self, object: u64, name: &str) -> Option<u64> {
        self.at(object, self.layout.get(name))
    }

    pub fn type_of(self, object: u64) -> Option<u64> {
        let map = self.at(Some(object).filter(|it| it & 1 != 0)?, 0).filter(|it| it & 1 != 0)?;
        Some(self.memory.get::<u16>(map - 1, self.layout.get("MAP_TYPE"))?.into())
    }

    /// The object, if it has the type of that name.
    pub fn of_type(self, object: u64, name: &str) -> Option<u64> {
        (self.type_of(object)? == self.layout.get(name)).then_some(object)
    }

    pub fn length(self, array: u64) -> Option<u64> {
        small_integer(self.at(array, LENGTH)?)?.try_into().ok()
    }

    /// A weak reference is given as a plain one.
    pub fn element(self, array: u64, index: u64) -> Option<u64> {
        (index < self.length(array)?).then(|| Some(self.at(array, ELEMENTS + 8 * index)? & !2))?
    }

    /// The contents of an array of bytes, whose type has been checked.
    pub fn bytes(self, array: u64) -> Option<Vec<u8>> {
        self.memory.bytes(array.wrapping_add(ELEMENTS - 1), self.length(array)?)
    }

    /// `None` if it is no string.
    pub fn string_length(self, string: u64) -> Option<u64> {
        (self.type_of(string)? < self.layout.get("FIRST_NON_STRING")).then_some(())?;
        Some(self.memory.get::<u32>(string - 1, self.layout.get("STRING_LENGTH"))?.into())
    }

    /// Reads what a field refers to. A young object may move meanwhile, and is then read again.
    pub fn steady<T>(self, object: u64, offset: u64, read: impl Fn(u64) -> Option<T>) -> Option<T> {
        (0..MOST_TRIES).find_map(|_| {
            let value = self.at(object, offset)?;
            read(self.forwarded(value)).filter(|_| self.at(object, offset) == Some(value))
        })
    }

    /// While a collection runs, what it has moved has its new address in place of its map.
    fn forwarded(self, object: u64) -> u64 {
        let word = (object & 1 != 0).then(|| self.at(object, 0)).flatten();
        word.filter(|it| it & 1 == 0).map_or(object, |address| address | 1)
    }

    /// The same as [`Self::text`], but empty for a value that is no string.
    pub fn optional_text(self, value: u64) -> Option<String> {
        let is_string = self.type_of(value)? < self.layout.get("FIRST_NON_STRING");
        if is_string { self.text(value) } else { Some(String::new()) }
    }

    /// The start of a string.
    pub fn text(self, string: u64) -> Option<String> {
        let (length, mut units) = (self.string_length(string)?, Vec::<u16>::new());
        self.visit(string, 0..length.min(LONGEST_TEXT as u64), |piece| match piece {
            Characters::Latin1(bytes) => units.extend(bytes.iter().copied().map(u16::from)),
            Characters::Utf16(pairs) => units.extend(pairs.iter().copied().map(u16::from_le_bytes)),
        })?;
        Some(
            String::from_utf16_lossy(&units)
                + if length > LONGEST_TEXT as u64 { "…" } else { "" },
        )
    }

    /// Gives those characters of a string to `take`, in order.
    pub fn visit(
        self,
        string: u64,
        characters: Range<u64>,
        mut take: impl FnMut(Characters),
    ) -> Option<()> {
        let (mut parts, header) = (vec![(string, characters)], self.layout.get("STRING_HEADER"));
        for _ in 0..MOST_PARTS {
            let Some((string, Range { start, end })) = parts.pop() else { return Some(()) };
            let length = self.string_length(string).filter(|&length| end <= length)?;
            let (kind, first, second) =
                (self.type_of(string)?, || self.at(string, header), || self.at(string, header + 8));
            let data = match kind & REPRESENTATION {
                SEQUENTIAL => string.wrapping_add(header - 1),
                EXTERNAL if kind & IS_UNCACHED == 0 => second()?,
                // Each of Node's kinds of resource has its data just before its length.
                EXTERNAL => self
                    .memory
                    .get::<[u64; 6]>(first()?, 0)?
                    .windows(2)
                    .skip(1)
                    .find(|it| it[1] == length)?[0],
                other => {
                    let first = self.forwarded(first()?);
                    match other {
                        THIN => parts.push((first, start..end)),
                        SLICED => {
                            let offset = u64::try_from(small_integer(second()?)?).ok()?;
                            parts.push((first, start + offset..end + offset));
                        }
                        CONCATENATED => {
                            let split = self.string_length(first)?;
                            let both = [
                                (
                                    self.forwarded(second()?),
                                    start.saturating_sub(split)..end.saturating_sub(split),
                                ),
                                (first, start..end.min(split)),
                            ];
                            parts.extend(
                                both.into_iter().filter(|(_, characters)| !characters.is_empty()),
                            );
                        }
                        _ => return None,
                    }
                    continue;
                }
            };
            let width = if kind & IS_ONE_BYTE == 0 { 2 } else { 1 };
            for from in (start..end).step_by(PIECE as usize) {
                let bytes = self
                    .memory
                    .bytes(data.wrapping_add(from * width), (end - from).min(PIECE) * width)?;
                take(if width == 1 {
                    Characters::Latin1(&bytes)
                } else {
                    Characters::Utf16(bytes.as_chunks().0)
                });
            }
        }
        None
    }
}
