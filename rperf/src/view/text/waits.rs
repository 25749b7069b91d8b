//! The line of the threads that only slept, and the list of wakers.

use super::stacks::{INDENT, wrap};
use super::{Palette, TerminalSize};
use crate::base::text::{count, printable};
use crate::model::profile::Waker;
use crate::model::query::summary::Summary;
use crate::view::header::Fact;

/// How many wakers a file or a pipe gets, and a screen.
const WAKERS: [usize; 2] = [10, 3];

pub fn sleepers(summary: &Summary) -> Option<Fact> {
    let sleepers = summary.sleepers()?;
    let all: usize = sleepers.threads.iter().map(|(_, threads)| threads).sum();
    let kinds =
        sleepers.threads.iter().map(|(kind, it)| format!("{} {}", count(*it as u64), kind.name()));
    let text = format!(
        "{:.2}% is {} thread{} that never woke ({}); `--sleepers` lists them",
        sleepers.amount.percent_of(summary.total),
        count(all as u64),
        if all == 1 { "" } else { "s" },
        kinds.collect::<Vec<String>>().join(", ")
    );
    Some(Fact::new("Asleep", text))
}

pub fn wakers(summary: &Summary, screen: Option<TerminalSize>, palette: &Palette) -> Vec<String> {
    let heading = palette.heading.apply_to("# Wakers, innermost frame first");
    let mut lines = vec![String::new(), heading.to_string()];
    let mut all = summary.wakeups();
    // That a timer has ended a wait is seldom news.
    all.sort_by_key(|it| it.waker.site == "hrtimer_wakeup");
    for wakeups in all.into_iter().take(WAKERS[usize::from(screen.is_some())]) {
        let Waker { comm, pid, tid, site, frames } = wakeups.waker;
        let thread = if comm == Waker::INTERRUPT { String::new() } else { format!(" {pid}/{tid}") };
        let (waiter, kind) = (wakeups.comm, wakeups.kind.name());
        let text =
            format!("{waiter}, {kind} in {}: woken by {comm}{thread} in {site}", wakeups.site);
        let percent = palette.percent(wakeups.amount.percent_of(summary.total));
        lines.push(format!("{percent}  {}", printable(&text)));
        let names = frames.iter().map(|name| printable(name).into_owned());
        match screen {
            Some(screen) => {
                let below = frames.iter().position(|name| name == site).unwrap_or(0);
                lines.extend(wrap(INDENT, names.skip(below), screen.width));
            }
            None => lines.extend(names.map(|name| format!("{INDENT}  {name}"))),
        }
    }
    if lines.len() > 2 { lines } else { Vec::new() }
}
