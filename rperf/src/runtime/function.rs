//! The texts of a function's record, and its table of lines.

use rperf_common::runtime::{FunctionHead, LONGEST_TEXT, NO_POSITION};

use crate::os::ring::split;

/// What a walk has copied of a function.
pub struct Texts<'a> {
    pub head: FunctionHead,
    pub name: String,
    pub scope: String,
    pub file: String,
    pub lines: &'a [u8],
}

/// What the positions of a function's frames mean.
pub enum Lines {
    /// They are lines.
    Given,
    /// Each line, or zero for none, after the position at which it ends.
    Table(Vec<(u32, u32)>),
}

impl<'a> Texts<'a> {
    pub fn of(record: &'a [u8]) -> Option<Self> {
        let (head, mut rest) = split::<FunctionHead>(record)?;
        let [name, scope, file, lines] =
            head.lengths.map(|length| rest.split_off(..length as usize));
        let [name, scope, file] = [(name?, 0), (scope?, 1), (file?, 2)]
            .map(|(bytes, part)| decode(bytes, head.widths[part]));
        Some(Self { head, name, scope, file, lines: lines? })
    }
}

fn decode(bytes: &[u8], width: u32) -> String {
    let code_point = |bytes: &[u8]| {
        let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
        char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
    };
    let text: String = match width {
        1..=4 => bytes.chunks_exact(width as usize).map(code_point).collect(),
        _ => String::from_utf8_lossy(bytes).into(),
    };
    if bytes.len() + 1 >= LONGEST_TEXT { text + "…" } else { text }
}

impl Lines {
    /// Zero if there is none.
    pub fn at(&self, position: u32) -> u32 {
        match self {
            _ if position == NO_POSITION => 0,
            Self::Given => position,
            Self::Table(table) => {
                table.get(table.partition_point(|&(end, _)| end <= position)).map_or(0, |it| it.1)
            }
        }
    }

    pub fn size(&self) -> usize {
        if let Self::Table(table) = self { size_of_val(&table[..]) } else { 0 }
    }
}
