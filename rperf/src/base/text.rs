//! Numbers and names as people read them. They are the same in every locale.

use std::borrow::Cow;
use std::time::Duration;

/// Like `12,345`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn seconds(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ f64::MIN_POSITIVE..0.000_995 => format!("{:.2} ms", seconds * 1e3),
        seconds @ ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{seconds:.2} s"),
    }
}

/// A time to three digits.
pub fn nanoseconds(value: f64) -> String {
    let units = [(1.0, "ns"), (1e3, "µs"), (1e6, "ms")].into_iter();
    let (scale, unit) =
        units.into_iter().find(|(scale, _)| value < 999.5 * scale).unwrap_or((1e9, "s"));
    let decimals = match value / scale {
        _ if unit == "ns" => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{:.decimals$} {unit}", value / scale)
}

pub fn bytes(number: u64) -> String {
    match number as f64 {
        _ if number == 1 => "1 byte".into(),
        ..1e3 => format!("{number} bytes"),
        bytes @ ..999.95e3 => format!("{:.1} kB", bytes / 1e3),
        bytes @ ..999.95e6 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.2} GB", bytes / 1e9),
    }
}

/// The text in a field that zeros fill up.
pub fn until_zero(field: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default())
}

/// Whether the character would control a terminal, end a line or reorder one.
pub fn is_control(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Escapes those characters.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let spell = |letter: char| {
        if is_control(letter) { letter.escape_default().to_string() } else { letter.into() }
    };
    text.chars().map(spell).collect::<String>().into()
}

/// Splits a list at commas and white space, so that `"$(pgrep x)"` works as a list.
pub fn list_items(list: &str) -> impl Iterator<Item = &str> {
    list.split(|letter: char| letter == ',' || letter.is_whitespace())
        .filter(|item| !item.is_empty())
}
