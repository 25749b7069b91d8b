//! The course of the captures behind `profile`, `record` and `top`: in one piece, or in periods.

use std::future::pending;
use std::panic::resume_unwind;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::course::{Course, impatience};
use crate::capture::{Capture, Captured, Sampling};
use crate::error::Result;
use crate::profile::Profile;
use crate::symbol::{Detail, Held, Search, Symbolizer};
use crate::target::{Command, Scope, Target};
use crate::{diagnostics, threads};

/// A capture whose target has been found, and whose command waits to be released.
pub struct Setup {
    /// Each event has a capture of its own, and so a target.
    pub parts: Vec<(Target, Sampling)>,
    pub command: Option<Command>,
    pub delay: Duration,
    pub duration: Option<Duration>,
    pub detail: Detail,
}

#[derive(Clone, Copy)]
pub struct Periods {
    pub first: Duration,
    pub length: Duration,
}

pub struct Session {
    course: Course,
    captures: Vec<Capture>,
    symbolizer: Symbolizer,
    progress: Box<dyn Fn(Duration)>,
    delay: Duration,
    detail: Detail,
}

impl Session {
    /// Gets everything ready, and takes no sample yet.
    pub async fn prepare(setup: Setup, search: Search) -> Result<Self> {
        let Setup { parts, command, delay, duration, detail } = setup;
        let course = Course::new(duration, command)?;
        let progress = Box::new(course.progress("Profiling", &parts[0].0));
        let is_sampled = matches!(parts[0].0.scope, Scope::Everything);
        // DWARF is slow to read, and that would be seen in a profile of the whole machine.
        let early = if is_sampled { Detail::Symbols } else { detail };
        let early = (detail > Detail::Symbols).then_some(early);
        let (symbolizer, sightings) = Symbolizer::start(early, search)?;
        let captures = parts.into_iter().map(|(target, sampling)| {
            Capture::prepare(target, course.launched(), sampling, sightings.clone())
        });
        let captures = captures.collect::<Result<_>>()?;
        // On a quiet machine, rperf's own start would head the report.
        while is_sampled && !symbolizer.is_ready() {
            sleep(Duration::from_millis(1)).await;
        }
        Ok(Self { course, captures, symbolizer, progress, delay, detail })
    }

    pub fn held(&self) -> Held {
        self.symbolizer.held()
    }

    /// Gives the command's exit status too.
    pub async fn whole(self) -> Result<(Profile, u8)> {
        let Self { mut course, mut captures, mut symbolizer, progress, delay, detail } = self;
        let end = start(&mut course, &mut captures, delay).await?;
        join_all(captures.iter_mut().map(|it| it.run_until(end.clone(), &progress))).await;
        drop(end);
        let captured = finish(captures)?;
        let status = course.stop().await?;
        let mut profile = symbolizer.name(captured, detail, impatience()).await;
        profile.tidy();
        Ok((profile, status))
    }

    /// Gives `take` each period on another thread, until it wants no more or `quit` is ready. A period
    /// goes on for as long as `take` is behind, so nothing piles up.
    pub async fn in_periods(
        self,
        periods: Periods,
        quit: impl Future,
        mut take: impl FnMut(Profile) -> Result<bool> + Send + 'static,
    ) -> Result<u8> {
        let Self { mut course, mut captures, mut symbolizer, delay, detail, .. } = self;
        let (sender, mut receiver) = mpsc::channel::<Vec<Captured>>(1);
        let namer = threads::spawn("rperf-periods", move || {
            while let Some(captured) = receiver.blocking_recv() {
                let mut profile = super::block_on(async {
                    let profile = symbolizer.name(captured, detail, pending::<()>()).await;
                    symbolizer.sweep().await;
                    Ok(profile)
                })?;
                profile.tidy();
                if !take(profile)? {
                    break;
                }
            }
            Ok(())
        })?;

        let end = start(&mut course, &mut captures, delay).await?;
        let end = first_of(first_of(end, quit), sender.closed()).shared();
        let mut cut = Instant::now() + periods.first;
        loop {
            let pause = first_of(end.clone(), sleep_until(cut)).shared();
            let runs = captures.iter_mut().map(|capture| capture.run_until(pause.clone(), drop));
            if join_all(runs).await.contains(&true) || end.peek().is_some() {
                break;
            }
            if let Ok(room) = sender.try_reserve() {
                room.send(captures.iter_mut().map(Capture::take_period).collect::<Result<_>>()?);
            }
            // After rperf has been held up, it does not hurry through the periods that it missed.
            cut = (cut + periods.length).max(Instant::now() + periods.length / 2);
        }
        drop(end);
        let last = finish(captures)?;
        let status = course.stop().await?;
        // It is no harm if no more is wanted.
        let _ = sender.send(last).await;
        drop(sender);
        namer.join().unwrap_or_else(|panic| resume_unwind(panic)).map(|()| status)
    }
}

/// Gives what is ready at the end of the course.
async fn start<'a>(
    course: &'a mut Course,
    captures: &mut [Capture],
    delay: Duration,
) -> Result<impl Future + Clone + use<'a>> {
    if delay.is_zero() {
        captures.iter_mut().try_for_each(Capture::start)?;
    }
    course.release()?;
    let end = course.end(delay).shared();
    if !delay.is_zero() {
        try_join_all(captures.iter_mut().map(|it| it.start_after(delay, end.clone()))).await?;
    }
    Ok(end)
}

fn finish(mut captures: Vec<Capture>) -> Result<Vec<Captured>> {
    captures.iter_mut().try_for_each(Capture::stop)?;
    diagnostics::clear_progress();
    captures.into_iter().map(Capture::finish).collect()
}

async fn first_of(one: impl Future, other: impl Future) {
    tokio::select! {
        biased;
        _ = one => {}
        _ = other => {}
    }
}
