//! The lines of `rperf trace`, for people and for other programs.

pub mod json;
pub mod text;

use std::fmt::Write;

/// A string of the target's. A byte that is not of UTF-8 is written like `\xff`.
fn readable(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        write!(text, "{}", chunk.invalid().escape_ascii()).expect("a string takes any text");
    }
    text
}
