//! How names are marked and made safe in text.

use crate::base::text::printable;

/// What `perf` puts in brackets before a symbol.
pub fn mode_mark(is_kernel: bool) -> char {
    if is_kernel { 'k' } else { '.' }
}

/// A name that may start a line. Readers skip one that starts with `#`, and trim the others.
pub fn first_field(name: &str) -> String {
    match printable(name).trim() {
        "" => "[unnamed]".to_owned(),
        name if name.starts_with('#') => format!("_{name}"),
        name => name.to_owned(),
    }
}
