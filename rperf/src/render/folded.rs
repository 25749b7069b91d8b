//! Folded stacks, as flame graph tools read them: `COMM;outermost;...;leaf WEIGHT`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::printable;
use crate::profile::query::{Frame, Summary};

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    // Functions of one name are one frame here, so their paths are one line.
    let mut lines: BTreeMap<String, u64> = BTreeMap::new();
    for path in summary.call_paths(true) {
        let mut line = field(path.comm);
        for frame in path.frames.iter().rev() {
            line.extend([";", &field(frame.name), suffix(frame)]);
        }
        *lines.entry(line).or_default() += path.amount.weight;
    }
    lines.iter().try_for_each(|(line, weight)| writeln!(out, "{line} {weight}"))
}

fn suffix(frame: &Frame) -> &'static str {
    match (frame.is_kernel, frame.is_inlined) {
        (_, true) => "_[i]",
        (true, false) => "_[k]",
        (false, false) => "",
    }
}

/// A name as one frame. The format has no escapes: readers split at semicolons, trim each line,
/// and skip one that starts with `#`.
fn field(name: &str) -> String {
    let name = printable(name).replace(';', ":");
    match name.trim() {
        "" => "[unnamed]".to_owned(),
        name if name.starts_with('#') => format!("_{name}"),
        name => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_stays_one_frame() {
        for (name, expected) in [
            ("Web Content", "Web Content"),
            ("hash<[u8; 32]>", "hash<[u8: 32]>"),
            ("two\nlines", "two\\nlines"),
            ("# comment ", "_# comment"),
            (" ", "[unnamed]"),
        ] {
            assert_eq!(field(name), expected);
        }
    }
}
