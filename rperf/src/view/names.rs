//! How names are marked and made safe in text.

use std::borrow::Cow;

use console::{measure_text_width, truncate_str};

use crate::base::text::printable;
use crate::model::profile::NamedFrame;

/// The most levels of template arguments that a shortened name keeps.
const DEEPEST_ARGUMENTS: usize = 3;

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

/// Fits a name into `width` columns. Its template arguments go first, the innermost before the others,
/// and then its middle.
pub fn shorten(name: &str, width: usize) -> Cow<'_, str> {
    let fits = |text: &str| measure_text_width(text) <= width;
    if fits(name) {
        return name.into();
    }
    let mut forms = (0..DEEPEST_ARGUMENTS).rev().map(|depth| without_arguments(name, depth));
    if let Some(form) = forms.find(|form| fits(form)) {
        return form.into();
    }
    let name = without_arguments(name, 0);
    let start = truncate_str(&name, width / 3, "");
    let reversed: String = name.chars().rev().collect();
    let end = truncate_str(&reversed, width.saturating_sub(width / 3 + 1), "");
    start.chars().chain(['…']).chain(end.chars().rev()).collect::<String>().into()
}

/// Leaves out the arguments that lie within more than `depth` pairs of `<` and `>`.
fn without_arguments(name: &str, depth: usize) -> String {
    // For each bracket that is open, whether it holds arguments. Rust's `<T as Trait>` does not.
    let (mut text, mut open, mut level) = (String::new(), Vec::<bool>::new(), 0);
    for (at, letter) in name.char_indices() {
        let before = &name[..at];
        let is_operator = || before.trim_end_matches(['<', '>', '=']).ends_with("operator");
        if letter == '>' && !before.ends_with('-') && !is_operator() {
            level -= usize::from(open.pop() == Some(true));
        }
        text.extend((level <= depth).then_some(letter));
        if letter == '<' && !is_operator() {
            let has_arguments =
                before.ends_with(|last: char| last.is_alphanumeric() || "_:".contains(last));
            open.push(has_arguments);
            level += usize::from(has_arguments);
            text.extend((has_arguments && level == depth + 1).then_some('…'));
        }
    }
    // A name whose brackets do not match would lose its end.
    if level == 0 { text } else { name.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_loses_its_arguments_and_then_its_middle() {
        let map = "std::map<std::pair<int, long>, std::less<int>>::operator<<";
        assert_eq!(shorten(map, 60), map);
        assert_eq!(shorten(map, 50), "std::map<std::pair<…>, std::less<…>>::operator<<");
        assert_eq!(shorten(map, 30), "std::map<…>::operator<<");
        assert_eq!(shorten(map, 18), "std::m…:operator<<");
        let next = "<core::iter::Map<Lines, fn(u8) -> u8> as Iterator>::next";
        assert_eq!(shorten(next, 45), "<core::iter::Map<…> as Iterator>::next");
    }
}
