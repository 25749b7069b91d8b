//! How names are marked and made safe in text.

use crate::base::text::printable;
use crate::model::profile::NamedFrame;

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

/// A stack on one line, from the function called `site` outwards.
pub fn callers(frames: &[NamedFrame], site: &str) -> String {
    const WIDTH: usize = 88;
    let own = frames.iter().map(|frame| frame.name.as_str()).skip_while(|name| *name != site);
    let mut line = site.to_owned();
    for name in own.skip(1) {
        if line.len() + name.len() > WIDTH {
            line.push_str(" < …");
            break;
        }
        line.extend([" < ", name]);
    }
    printable(&line).into_owned()
}
