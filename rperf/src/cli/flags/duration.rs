//! Durations as people type them: `5`, `0.5`, `500ms`, `2m`, `1m30s`.

use std::time::Duration;

/// A year. The clocks could not hold just any number.
pub const LONGEST: Duration = Duration::from_hours(365 * 24);

/// Gives `None` if `text` is not written as a duration. A bare number is seconds.
pub fn parse(text: &str) -> Option<Duration> {
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
    let text = text.trim().to_ascii_lowercase();
    let mut rest = text.as_str();
    let mut seconds = 0.0;
    loop {
        let (number, after) =
            rest.split_at(rest.find(|letter| !is_numeric(letter)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let scale = match unit.trim() {
            "" if number == text => 1.0,
            "ns" | "nsec" => 1e-9,
            "us" | "µs" | "μs" | "usec" => 1e-6,
            "ms" | "msec" => 1e-3,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * scale;
        rest = after;
        if rest.is_empty() {
            return Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
        }
    }
}

/// Parses a duration in which a bare number is milliseconds.
pub fn milliseconds(text: &str) -> Option<Duration> {
    parse(&format!("{}ms", text.trim())).or_else(|| parse(text)).filter(|time| *time <= LONGEST)
}

/// Parses a duration that must have a unit.
pub fn with_unit(text: &str) -> Option<Duration> {
    parse(text).filter(|time| text.contains(char::is_alphabetic) && *time <= LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_with_or_without_units() {
        for (text, milliseconds) in [
            ("5", 5000),
            ("0.5", 500),
            (".25", 250),
            ("500ms", 500),
            ("5S", 5000),
            ("2m", 120_000),
            ("1m30s", 90_000),
            ("2 min\r", 120_000),
        ] {
            assert_eq!(parse(text), Some(Duration::from_millis(milliseconds)), "{text}");
        }
    }

    #[test]
    fn commands_are_not_durations() {
        for text in [
            "", ".", "7z", "2to3", "./5", "s", "ms", "inf", "nan", "1e3", "-5", "1.2.3", "0,5",
            "1m30", "5 6",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
