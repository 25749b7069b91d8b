//! `rperf list`.

use std::io;

use glob::Pattern;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::output;
use crate::collect::trace::{self, ready_made};
use crate::measure::event::{ANY_CASE, Machine, inventory};
use crate::model::event_list::{EventKind, ListedEvent, entry};
use crate::view::list;

const EXAMPLES: &str = "\
Examples:
  rperf list                                every event that this machine can open
  rperf list cache --all                    the cache events, whether it can or not
  rperf list 'syscalls:sys_enter_*'         by a glob
  rperf list sched_switch --details         a tracepoint's fields
  rperf list usdt:/usr/bin/python3          a file's USDT probes; `func:PATH` lists its functions";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    /// A kind (hw, sw, cache, pmu, tracepoint, tool, hist), a glob, a part of a name, usdt:PATH or func:PATH
    #[arg(value_name = "KIND | GLOB | WORD")]
    wanted: Vec<String>,

    /// Also list the events that this machine cannot open
    #[arg(long)]
    all: bool,

    /// Show each event's meaning and encoding, and a tracepoint's fields
    #[arg(long, short_alias = 'v', alias = "long-desc")]
    details: bool,

    /// Print one JSON array
    #[arg(short, long)]
    json: bool,

    /// Print only the names, on one line
    #[arg(long, conflicts_with = "json")]
    raw_dump: bool,

    /// perf's flags for vendors' events, of which rperf has none
    #[arg(short = 'd', long = "desc", aliases = ["no-desc", "deprecated"], hide = true)]
    for_vendors: bool,
}

enum ListFilter {
    Kinds(&'static [EventKind]),
    Names(Pattern),
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(false, false);
    let others = args.wanted.iter().filter(|word| !trace::names_probe(word));
    let filters: Vec<ListFilter> = others.map(|word| filter(word)).collect::<Result<_>>()?;
    let wanted = |kind: EventKind, name: &str| {
        args.wanted.is_empty()
            || filters.iter().any(|filter| match filter {
                ListFilter::Kinds(kinds) => kinds.contains(&kind),
                ListFilter::Names(pattern) => pattern.matches_with(name, ANY_CASE),
            })
    };
    let machine = Machine::default();
    let mut entries = inventory(&machine, &wanted, args.details);
    // Programs treat every JSON entry as an event, so histograms appear there only on request.
    let is_asked =
        filters.iter().any(|filter| matches!(filter, ListFilter::Kinds([EventKind::Histogram])));
    let ready = ready_made::meanings()
        .filter(|(name, _)| (is_asked || !args.json) && wanted(EventKind::Histogram, name));
    entries.extend(ready.map(|(name, meaning)| ListedEvent {
        is_available: true,
        ..entry(EventKind::Histogram, name.into(), meaning)
    }));
    for probes in args.wanted.iter().filter_map(|word| trace::list(word, args.details)) {
        entries.extend(probes?);
    }
    let found = entries.len();
    entries.retain(|entry| args.all || entry.is_available);
    output::print(|out: &mut dyn io::Write| {
        if args.raw_dump {
            list::names(&entries, out)
        } else if args.json {
            list::json(&entries, out)
        } else {
            list::text(&entries, args.details, out)
        }
    })?;

    let all_kinds = filters.iter().all(|filter| matches!(filter, ListFilter::Kinds(_)));
    if let Some(cause) = machine
        .why_no_tracepoints()
        .filter(|_| wanted(EventKind::Tracepoint, "") || (found == 0 && !all_kinds))
    {
        diagnostics::hint(format_args!("tracepoints are left out, since {cause}; root sees them"));
    } else if entries.is_empty() && found > 0 {
        diagnostics::hint("this machine can open none of those; `--all` lists them anyway");
    } else if entries.is_empty() {
        diagnostics::hint("no event matches; `rperf list` shows them all");
    }
    Ok(0)
}

fn filter(word: &str) -> Result<ListFilter> {
    let word = word.trim();
    Ok(ListFilter::Kinds(match word.to_ascii_lowercase().as_str() {
        "hw" | "hardware" => &[EventKind::Hardware],
        "sw" | "software" => &[EventKind::Software, EventKind::Tool],
        "tool" => &[EventKind::Tool],
        "sdt" | "usdt" | "func" => {
            return Err(Error::usage(format!("`{word}` needs a file"))
                .hint("write it like `rperf list usdt:PATH` or `rperf list func:PATH`"));
        }
        "metric" | "metrics" | "metricgroup" | "metricgroups" => {
            return Err(Error::usage(format!("rperf has no events of the kind `{word}`")).hint(
                "the kinds are hw, sw, cache, pmu, tracepoint, tool, hist, raw and breakpoint",
            ));
        }
        "cache" | "hwcache" => &[EventKind::Cache],
        "hist" => &[EventKind::Histogram],
        "pmu" => &[EventKind::Pmu],
        "raw" => &[EventKind::Raw],
        "breakpoint" => &[EventKind::Breakpoint],
        "tracepoint" | "tracepoints" => &[EventKind::Tracepoint],
        _ => {
            let glob =
                if word.contains(['*', '?', '[']) { word.to_owned() } else { format!("*{word}*") };
            return Pattern::new(&glob).map(ListFilter::Names).map_err(|cause| {
                Error::usage(format!("`{word}` is not a glob: {}", cause.msg))
                    .hint("write it like `'sched:*'`")
            });
        }
    }))
}
