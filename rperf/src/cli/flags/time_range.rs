//! The value of `--time`.

use std::ops::Range;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use log::warn;

use super::duration;
use crate::base::error::{Error, Result};
use crate::base::text::{nanoseconds, seconds};
use crate::model::profile::Profile;
use crate::model::query::summary::View;

const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    AfterStart(Duration),
    BeforeEnd(Duration),
    Percent(f64),
    /// In the reader's time zone.
    Clock(Time),
    At(SystemTime),
}

/// From one moment to another.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stretch([Moment; 2]);

/// One stretch or several.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeRange(Vec<Stretch>);

impl FromStr for TimeRange {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        // As in perf, commas separate stretches in percents, and spaces the others.
        let is_whole = |part: &str| part.contains("%/") || part.contains("%-");
        let stretches = if text.split(',').all(is_whole) {
            text.split(',').map(Stretch::parse).collect()
        } else {
            let several = || text.split_whitespace().map(Stretch::parse).collect();
            Stretch::parse(text).map(|one| vec![one]).or_else(several)
        };
        stretches.filter(|all| !all.is_empty()).map(Self).ok_or(
            "give a start and an end, such as 1.5,3 or 10%,20% or 14:03:10,14:04, or -5m for the \
             last five minutes",
        )
    }
}

impl Stretch {
    fn parse(text: &str) -> Option<Self> {
        // perf's `10%/2` is the second tenth.
        if let Some((size, number)) = text.split_once("%/") {
            let (size, number): (f64, f64) =
                (size.trim().parse().ok()?, number.trim().parse().ok()?);
            return Self::parse(&format!("{}%,{}%", size * (number - 1.0), size * number));
        }
        let last = text.trim().starts_with('-').then_some((text, ""));
        let (from, to) = text.split_once(',').or(last).or_else(|| text.split_once('-'))?;
        Some(Self([Moment::parse(from.trim(), 0.0)?, Moment::parse(to.trim(), 100.0)?]))
    }
}

impl Moment {
    /// No text means the percent `open`.
    fn parse(text: &str, open: f64) -> Option<Self> {
        if text.is_empty() {
            Some(Self::Percent(open))
        } else if let Some(number) = text.strip_suffix('%') {
            number.trim().parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent)
        } else if let Some(time) = text.strip_prefix('-') {
            duration::parse(time).map(Self::BeforeEnd)
        } else if let Some(moment) = with_date(text) {
            Some(Self::At(moment.into()))
        } else if let Some((hours, _)) = text.split_once(':') {
            format!("{}{text}", if hours.len() == 1 { "0" } else { "" })
                .parse()
                .ok()
                .map(Self::Clock)
        } else {
            duration::parse(text).map(Self::AfterStart)
        }
    }
}

/// Parses a date and time, in the reader's time zone unless it has an offset.
fn with_date(text: &str) -> Option<Timestamp> {
    text.contains('-').then_some(())?;
    text.parse().or_else(|_| TimeZone::system().to_timestamp(text.parse::<DateTime>()?)).ok()
}

impl TimeRange {
    /// The same `times` after `start`, on the clock.
    pub fn after(start: SystemTime, times: &[Range<Duration>]) -> Self {
        let stretch = |time: &Range<Duration>| {
            Stretch([time.start, time.end].map(|it| Moment::At(start + it)))
        };
        Self(times.iter().map(stretch).collect())
    }

    /// Drops the samples of other times, and has the view tell what is left.
    pub fn apply(&self, profile: &mut Profile, view: &mut View) -> Result<()> {
        let (started, end) = (profile.header.started, profile.end());
        let asked = self.within(started, end)?;
        let covered = profile.retain_times(&asked).ok_or_else(|| outside(started, end))?;
        warn_if_widened(&asked, &covered);
        view.time = Some(covered[0].start..covered[covered.len() - 1].end);
        view.gaps = covered.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
        Ok(())
    }

    /// Its stretches, by their starts, within a recording that lasts until `end`. There is at least one.
    pub fn within(
        &self,
        started: Option<SystemTime>,
        end: Duration,
    ) -> Result<Vec<Range<Duration>>> {
        let mut all =
            self.0.iter().map(|it| it.within(started, end)).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|time| time.start);
        Ok(all)
    }
}

impl Stretch {
    fn within(&self, started: Option<SystemTime>, end: Duration) -> Result<Range<Duration>> {
        if end.is_zero() {
            return Err(Error::usage("this file has no timestamps").hint("leave `--time` out"));
        }
        let start = || {
            started.and_then(|at| Zoned::try_from(at).ok()).ok_or_else(|| {
                Error::usage("it is not known at what time of day this was recorded")
                    .hint("give `--time` seconds or percents")
            })
        };
        let after_start = |moment: Moment, earliest: Duration| {
            Ok(match moment {
                Moment::AfterStart(time) => time,
                Moment::BeforeEnd(time) => end.saturating_sub(time),
                Moment::Percent(percent) => end.mul_f64(percent / 100.0),
                Moment::At(time) => time.duration_since(start()?.into()).unwrap_or_default(),
                Moment::Clock(time) if end > DAY => next(time, &start()?, earliest),
                // An earlier time of day is of the next day, if the recording reaches that far.
                Moment::Clock(time) => match (start()?, next(time, &start()?, Duration::ZERO)) {
                    (start, later) if time < start.time() && later >= end.max(DAY / 2) => {
                        Duration::ZERO
                    }
                    (_, later) => later,
                },
            })
        };
        // In a recording of several days, the last day that has that time is meant.
        let last_day = end.saturating_sub(DAY);
        let from: Result<Duration> = after_start(self.0[0], last_day);
        let from = from?;
        let is_open = matches!(self.0[0], Moment::Percent(_));
        let time = from..after_start(self.0[1], if is_open { last_day } else { from })?.min(end);
        // The range crosses midnight, and begins before the recording.
        let is_over_midnight =
            matches!(self.0, [Moment::Clock(from), Moment::Clock(to)] if to < from);
        let time = if is_over_midnight && from >= end && time.end < end {
            Duration::ZERO..time.end
        } else {
            time
        };
        if time.is_empty() { Err(outside(started, end)) } else { Ok(time) }
    }
}

/// A slice is kept whole, which may be far more than was asked for.
fn warn_if_widened(asked: &[Range<Duration>], covered: &[Range<Duration>]) {
    let length = |it: &Range<Duration>| it.end.saturating_sub(it.start).as_nanos() as f64;
    let [asked, covered] = [asked, covered].map(|times| times.iter().map(length).sum::<f64>());
    if covered > 1.25 * asked {
        let [asked, covered] = [asked, covered].map(nanoseconds);
        warn!(
            "`--time` asks for {asked}, but {covered} are kept, since the samples are added up in \
             slices; a `perf.data` and `rperf record --timeline` are cut exactly"
        );
    }
}

/// How long after `start` the clock first shows `time`, from `earliest` on.
fn next(time: Time, start: &Zoned, earliest: Duration) -> Duration {
    let days = start.saturating_add(earliest).date().series(jiff::Span::new().days(1));
    let moments =
        days.filter_map(|day| day.to_datetime(time).to_zoned(start.time_zone().clone()).ok());
    let mut later = moments.filter_map(|it| Duration::try_from(it.duration_since(start)).ok());
    later.find(|&later| later >= earliest).unwrap_or(Duration::MAX)
}

fn outside(started: Option<SystemTime>, end: Duration) -> Error {
    let form = if end > DAY { "%F %T" } else { "%T" };
    let start = started.and_then(|at| Zoned::try_from(at).ok());
    let start = start.map(|at| format!(" from {}", at.strftime(form))).unwrap_or_default();
    Error::usage("the range of `--time` is empty, or outside the recording")
        .hint(format!("the recording runs for {}{start}; seconds count from its start, and not from boot as in perf", seconds(end)))
}

#[cfg(test)]
mod tests {
    use super::Moment::*;
    use super::*;

    #[test]
    fn a_time_of_day_is_of_the_last_day_that_has_it() {
        let start: Zoned =
            "2026-01-05T10:00".parse::<DateTime>().unwrap().to_zoned(TimeZone::system()).unwrap();
        let hours = |text: &str, length| {
            let period: TimeRange = text.parse().unwrap();
            let time = period.within(Some((&start).into()), Duration::from_hours(length)).unwrap();
            [time[0].start, time[0].end].map(|it| it.as_secs() / 3600)
        };
        assert_eq!(hours("9:00,11:00", 5), [0, 1]);
        assert_eq!(hours("23:00,11:00", 5), [0, 1]);
        assert_eq!(hours("23:00,1:00", 20), [13, 15]);
        assert_eq!(hours("23:00,1:00", 72), [61, 63]);
        assert_eq!(hours("2026-01-06 11:00,12:00", 72), [25, 26]);
    }

    #[test]
    fn periods_are_read_in_each_form() {
        let ms = |number| AfterStart(Duration::from_millis(number));
        for (text, expected) in [
            ("1.5,3", [ms(1500), ms(3000)]),
            ("500ms, 2s", [ms(500), ms(2000)]),
            (",2", [Percent(0.0), ms(2000)]),
            ("1,", [ms(1000), Percent(100.0)]),
            ("-2s", [BeforeEnd(Duration::from_secs(2)), Percent(100.0)]),
            ("1,-2s", [ms(1000), BeforeEnd(Duration::from_secs(2))]),
            ("10%-20%", [Percent(10.0), Percent(20.0)]),
            ("10%/2", [Percent(10.0), Percent(20.0)]),
            (
                "9:03:10.5,14:04",
                [Clock(Time::constant(9, 3, 10, 500_000_000)), Clock(Time::constant(14, 4, 0, 0))],
            ),
        ] {
            assert_eq!(text.parse(), Ok(TimeRange(vec![Stretch(expected)])), "{text}");
        }
        let at = |seconds| At(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        let dated = "1970-01-02T00:00Z, 1970-01-02 01:01:00+01:00".parse();
        assert_eq!(dated, Ok(TimeRange(vec![Stretch([at(86_400), at(86_460)])])));
        for text in ["", "-", "5", "a,b", "10%,200%", "25:00,26:00", "10%/11", "1,2,3"] {
            assert!(text.parse::<TimeRange>().is_err(), "{text}");
        }
    }
}
