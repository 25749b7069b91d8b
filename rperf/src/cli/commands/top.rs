//! `rperf top`.

use std::future::pending;
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use super::annotate::CodeArgs;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::cli::flags::capture::{CaptureArgs, CaptureOptions};
use crate::cli::flags::duration;
use crate::cli::flags::rows::{NameArgs, NativeArg, RowArgs};
use crate::cli::flags::search::SearchArgs;
use crate::cli::output;
use crate::cli::session::{Periods, Session};
use crate::cli::terminal_files::TerminalFiles;
use crate::measure::target::Streams;
use crate::model::edit::decay::Decay;
use crate::model::profile::{MOST_EVENTS, Profile};
use crate::model::query::filter::Filter;
use crate::model::query::key::SortKey;
use crate::model::query::summary::{Summary, View};
use crate::os::signals::Interrupts;
use crate::symbol::Detail;
use crate::view::terminal::{self, Interface, ProfileSource};
use crate::view::{self, Layout, header};

const EXAMPLES: &str = "\
Examples:
  sudo rperf top                            the whole machine; `?` lists the keys
  sudo rperf top -p 1234 --off-cpu          where a process waits
  sudo rperf top -d 5 --iterations 12 >log  a table every 5 seconds, for a minute";

const SHORTEST_DELAY: Duration = Duration::from_millis(100);

/// The screen is not left empty for longer than this.
const FIRST_GLANCE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
// They make it print tables, and `rperf report --help` has them.
#[command(mut_arg("fields", |arg| arg.hide(true)), mut_arg("hierarchy", |arg| arg.hide(true)))]
pub struct Args {
    /// The time between refreshes
    #[arg(short, long, value_name = "SECONDS", default_value = "2", value_parser = delay)]
    delay: Duration,

    /// End after N refreshes
    #[arg(long, value_name = "N", value_parser = crate::cli::flags::rows::positive::<NonZeroU64>)]
    iterations: Option<NonZeroU64>,

    /// Show only the samples since the last refresh
    #[arg(short, long)]
    zero: bool,

    /// Print a table at each refresh, even on a terminal
    #[arg(long)]
    stdio: bool,

    /// The most rows of a printed table
    #[arg(short = 'E', long, value_name = "ROWS", default_value = "15", value_parser = crate::cli::flags::rows::positive::<NonZeroUsize>)]
    entries: NonZeroUsize,

    /// Hide kernel symbols
    #[arg(short = 'K', long = "no-kernel", aliases = ["hide_kernel_symbols", "hide-kernel-symbols"], conflicts_with = "hide_user_symbols")]
    hide_kernel_symbols: bool,

    /// Hide user symbols
    #[arg(short = 'U', long, alias = "hide_user_symbols")]
    hide_user_symbols: bool,

    #[command(flatten)]
    code: CodeArgs,

    /// As in `record`
    #[arg(short = 'i', long, hide = true)]
    no_inherit: bool,

    #[command(flatten)]
    rows: RowArgs,

    #[command(flatten)]
    names: NameArgs,

    #[command(flatten)]
    native: NativeArg,

    #[command(flatten)]
    pub capture: CaptureArgs,

    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    let plan = args.capture.plan()?;
    if plan.has_many_tracepoints() {
        return Err(Error::usage(format!("`top` shows at most {MOST_EVENTS} events")).hint(
            "`rperf profile` takes any number of tracepoints, and `rperf hist` counts each",
        ));
    }
    let (view, search) = (args.view(plan.usual_keys()), args.search.resolve()?);
    let is_interactive =
        !args.stdio && args.rows.columns.needing_text().is_none() && terminal::is_possible();
    let streams = if is_interactive { Streams::OffTerminal } else { Streams::Shared };
    let setup = plan.set_up(
        &CaptureOptions {
            detail: Detail::Symbols,
            inherits: !args.no_inherit,
            ..CaptureOptions::default()
        },
        streams,
    )?;
    let is_timed = setup.duration.is_some() || args.iterations.is_some();
    block_on(async {
        let session = Session::prepare(setup, search).await?;
        if is_interactive {
            args.show(session, view, is_timed).await
        } else {
            args.print(session, view).await
        }
    })
}

impl Args {
    fn view(&self, usual: Vec<SortKey>) -> View {
        let is_kernel = self.hide_kernel_symbols || self.hide_user_symbols;
        let is_kernel = is_kernel.then_some(self.hide_user_symbols);
        let filter = Filter { is_kernel, ..self.names.filter() };
        self.rows.view(View { filter, ..View::default() }, || usual)
    }

    fn decay(&self) -> Decay {
        Decay::new((!self.zero).then_some(self.delay))
    }

    /// Gives a closure that says, after each refresh, whether there is to be another.
    fn countdown(&self) -> impl FnMut() -> bool + use<> {
        let mut left = self.iterations.map_or(u64::MAX, NonZeroU64::get);
        move || {
            left -= 1;
            left > 0
        }
    }

    /// Runs the interactive screen. When the target ends, its last table stays until the user
    /// quits.
    async fn show(&self, session: Session, view: View, is_timed: bool) -> Result<u8> {
        let mut search = self.search.resolve()?;
        search.held = Some(session.held());
        let files =
            TerminalFiles { search, syntax: self.code.syntax, keeps_code: !self.capture.no_code };
        let source = ProfileSource::Live(Box::new(self.decay()));
        let mut signals = Interrupts::catch()?.with_all_others()?;
        let mut interface =
            Interface::open(source, view, self.rows.columns.show_nr_samples, files)?;
        let (feed, mut countdown) = (interface.feed(), self.countdown());
        let first = if is_timed { self.delay } else { self.delay.min(FIRST_GLANCE) };
        let periods = Periods { first, length: self.delay, on_signal: false };
        let native = self.native;
        let take = move |mut period: Profile| {
            native.apply(&mut period);
            Ok(feed.send(period) && countdown())
        };
        let status = session.in_periods(periods, interface.closed(signals.next()), take).await?;
        if !is_timed {
            interface.announce_end();
            interface.closed(signals.next()).await;
        }
        let (source, view) = interface.close()?;
        let Some(profile) = source.profile().filter(|_| is_timed) else { return Ok(status) };
        print_table(profile, &view, &self.layout()).map(|_| status)
    }

    async fn print(&self, session: Session, view: View) -> Result<u8> {
        let (mut decay, mut countdown, layout) = (self.decay(), self.countdown(), self.layout());
        let (length, native, mut is_first) = (self.delay, self.native, true);
        let take = move |mut period: Profile| {
            native.apply(&mut period);
            // A run that ends just after a refresh would print nearly the same table again.
            let is_stub = period.header.duration < length / 10 && !is_first;
            is_first = false;
            decay.add(period);
            let Some(profile) = decay.profile().filter(|_| !is_stub) else { return Ok(true) };
            Ok(print_table(profile, &view, &layout)? && countdown())
        };
        let periods = Periods { first: length, length, on_signal: false };
        session.in_periods(periods, pending::<()>(), take).await
    }

    fn layout(&self) -> Layout {
        Layout {
            extras: header::Extras { origin: false, cost: true },
            most_rows: self.entries.get(),
            with_stacks: false,
            ..self.rows.columns.layout()
        }
    }
}

/// Prints a table, and says whether standard output is still open.
fn print_table(profile: &Profile, view: &View, layout: &Layout) -> Result<bool> {
    let summaries = Summary::each(profile, view);
    diagnostics::clear_progress();
    output::print_if_open(|out| {
        view::write_text(&summaries, layout, None, out).and_then(|()| writeln!(out))
    })
}

fn delay(text: &str) -> std::result::Result<Duration, &'static str> {
    duration::parse(text)
        .filter(|time| (SHORTEST_DELAY..=duration::LONGEST).contains(time))
        .ok_or("give at least 0.1 seconds, such as 2 or 500ms")
}
