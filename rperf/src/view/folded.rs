//! Folded stacks, as flame graph tools read them: `COMM;outermost;...;leaf WEIGHT`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::names::first_field;
use crate::model::query::summary::{ShownFrame, Summary};

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    // Functions of one name are one frame here, so their paths are one line.
    let mut lines: BTreeMap<String, u64> = BTreeMap::new();
    let has_commands =
        summary.profile.threads.iter().any(|it| it.pid.0 != 0 || !it.comm.is_empty());
    for path in summary.call_paths(true, true, usize::MAX) {
        let comm = has_commands.then(|| field(path.comm));
        let fields: Vec<String> = comm
            .into_iter()
            .chain(path.state.map(|state| format!("[{}]", state.name())))
            .chain(path.frames.iter().rev().map(frame))
            .collect();
        let weight = lines.entry(fields.join(";")).or_default();
        *weight = weight.saturating_add(path.amount.weight);
    }
    lines.iter().try_for_each(|(line, weight)| writeln!(out, "{line} {weight}"))
}

pub fn frame(frame: &ShownFrame) -> String {
    marked(frame.name, frame.is_kernel, frame.is_inlined)
}

pub fn marked(name: &str, is_kernel: bool, is_inlined: bool) -> String {
    field(name)
        + match (is_kernel, is_inlined) {
            (_, true) => "_[i]",
            (true, false) => "_[k]",
            (false, false) => "",
        }
}

/// A name as one frame. The format has no escapes, and readers split at semicolons.
fn field(name: &str) -> String {
    first_field(name).replace(';', ":")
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
