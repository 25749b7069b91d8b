//! The value of `--time`.

use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::Zoned;
use jiff::civil::Time;

use super::duration;
use crate::error::{Error, Result};
use crate::profile::Profile;
use crate::render::seconds;

const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    AfterStart(Duration),
    Percent(f64),
    /// In the reader's time zone.
    Clock(Time),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Period([Moment; 2]);

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        const FORMS: &str = "give a start and an end, such as 1.5,3 or 10%,20% or 14:03:10,14:04";
        // perf's `10%/2` is the second tenth.
        if let Some((size, number)) = text.split_once("%/") {
            let (size, number) = (size.trim().parse::<f64>(), number.trim().parse::<f64>());
            let (size, number) = size.ok().zip(number.ok()).ok_or(FORMS)?;
            return format!("{}%,{}%", size * (number - 1.0), size * number).parse();
        }
        let (from, to) = text.split_once(',').or_else(|| text.split_once('-')).ok_or(FORMS)?;
        let [from, to] = [(from, 0.0), (to, 100.0)].map(|(text, open): (&str, f64)| {
            let text = text.trim();
            if text.is_empty() {
                Some(Moment::Percent(open))
            } else if let Some(number) = text.strip_suffix('%') {
                number
                    .trim()
                    .parse()
                    .ok()
                    .filter(|it| (0.0..=100.0).contains(it))
                    .map(Moment::Percent)
            } else if let Some((hours, _)) = text.split_once(':') {
                format!("{}{text}", if hours.len() == 1 { "0" } else { "" })
                    .parse()
                    .ok()
                    .map(Moment::Clock)
            } else {
                duration::parse(text).map(Moment::AfterStart)
            }
        });
        Ok(Self([from.ok_or(FORMS)?, to.ok_or(FORMS)?]))
    }
}

impl Period {
    /// Drops the other slices, and gives the time of those that are left.
    pub fn apply(&self, profile: &mut Profile) -> Result<Range<Duration>> {
        let end = profile.end();
        if end.is_zero() {
            return Err(Error::usage("this file tells no times").hint("leave `--time` out"));
        }
        let [from, to] = self.0.map(|moment| after_start(moment, profile));
        let time = from?..to?.min(end);
        let covered = (!time.is_empty()).then(|| profile.retain_time(&time)).flatten();
        covered.ok_or_else(|| {
            let start = started(profile).map(|at| format!(" from {}", at.strftime("%T")));
            Error::usage("that time is empty, or outside the recording").hint(format!(
                "it runs for {}{}",
                seconds(end),
                start.unwrap_or_default()
            ))
        })
    }
}

fn started(profile: &Profile) -> Option<Zoned> {
    Zoned::try_from(profile.header.started?).ok()
}

fn after_start(moment: Moment, profile: &Profile) -> Result<Duration> {
    Ok(match moment {
        Moment::AfterStart(time) => time,
        Moment::Percent(percent) => profile.end().mul_f64(percent / 100.0),
        Moment::Clock(time) => {
            let start = started(profile).ok_or_else(|| {
                Error::usage("it is not known at what time of day this was recorded")
                    .hint("give `--time` seconds or percents")
            })?;
            let later = time.duration_since(start.time());
            // An earlier time of day is of the next day, if the recording reaches that far.
            let next_day = DAY.saturating_sub(later.unsigned_abs());
            match later.try_into() {
                Ok(later) => later,
                Err(_) if next_day < profile.end().max(DAY / 2) => next_day,
                Err(_) => Duration::ZERO,
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::Moment::*;
    use super::*;

    #[test]
    fn periods_are_read_in_each_form() {
        let ms = |number| AfterStart(Duration::from_millis(number));
        for (text, expected) in [
            ("1.5,3", [ms(1500), ms(3000)]),
            ("500ms, 2s", [ms(500), ms(2000)]),
            (",2", [Percent(0.0), ms(2000)]),
            ("1,", [ms(1000), Percent(100.0)]),
            ("10%-20%", [Percent(10.0), Percent(20.0)]),
            ("10%/2", [Percent(10.0), Percent(20.0)]),
            (
                "9:03:10.5,14:04",
                [Clock(Time::constant(9, 3, 10, 500_000_000)), Clock(Time::constant(14, 4, 0, 0))],
            ),
        ] {
            assert_eq!(text.parse(), Ok(Period(expected)), "{text}");
        }
        for text in ["5", "a,b", "10%,200%", "25:00,26:00", "10%/11", "1,2,3"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }
}
