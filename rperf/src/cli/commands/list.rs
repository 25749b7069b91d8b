//! `rperf list`.

use std::io;

use glob::Pattern;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::output;
use crate::collect::trace::{self, ready_made};
use crate::measure::event::{ANY_CASE, Machine, inventory, vendors_entries, vendors_entry};
use crate::measure::metric;
use crate::model::event_list::{EventKind, ListedEvent, entry};
use crate::view::list;

const EXAMPLES: &str = "\
Examples:
  rperf list                                every event that this machine can open
  rperf list --details 'store forward'      by a word of its description, with its encoding
  rperf list cache --all                    the cache events, whether it can or not
  rperf list 'syscalls:sys_enter_*'         by a glob
  rperf list sched_switch --details         a tracepoint's fields
  rperf list usdt:/usr/bin/python3          a file's USDT probes; `func:PATH` lists its functions";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    /// A kind (hw, sw, cache, pmu, vendor, metrics, tracepoint, tool, hist), a glob, a part of a name or description, usdt:PATH or func:PATH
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
}

enum ListFilter {
    Kinds(&'static [EventKind]),
    Glob(Pattern),
    /// In lower case. It may be a part of a name or of a meaning.
    Word(String),
}

impl ListFilter {
    fn picks(&self, kind: EventKind, name: &str, meaning: &str) -> bool {
        match self {
            Self::Kinds(kinds) => kinds.contains(&kind),
            Self::Glob(pattern) => pattern.matches_with(name, ANY_CASE),
            Self::Word(word) => [name, meaning].iter().any(|it| it.to_lowercase().contains(word)),
        }
    }
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(false, false);
    let machine = Machine::default();
    let (mut entries, mut filters) = (Vec::new(), Vec::new());
    for word in args.wanted.iter().map(|word| word.trim()).filter(|word| !trace::names_probe(word))
    {
        let (filter, exact) = (filter(word)?, vendors_entry(&machine, word));
        // An event's bare name also stands for its unit masks.
        if exact.is_empty() || !word.contains(['.', ':']) {
            filters.push(filter);
        }
        entries.extend(exact);
    }
    entries.dedup_by(|a, b| a.name == b.name);
    let exact: Vec<String> = entries.iter().map(|entry| entry.name.clone()).collect();
    let wanted = |kind: EventKind, name: &str, meaning: &str| {
        args.wanted.is_empty() || filters.iter().any(|filter| filter.picks(kind, name, meaning))
    };
    entries.extend(inventory(&machine, &wanted, args.details));
    let of_vendor = vendors_entries(&machine, &wanted)?;
    entries.extend(of_vendor.into_iter().filter(|entry| !exact.contains(&entry.name)));
    // Programs take every name for an event, so these are among them only on request.
    let is_offered = |kind: EventKind| {
        !(args.json || args.raw_dump)
            || filters.iter().any(|it| matches!(it, ListFilter::Kinds([own]) if *own == kind))
    };
    let ready = ready_made::meanings().map(|(name, meaning)| ListedEvent {
        is_available: true,
        ..entry(EventKind::Histogram, name.into(), meaning)
    });
    let others = metric::inventory(&machine)?.into_iter().chain(ready);
    entries.extend(others.filter(|it| {
        let mut names = it.group.into_iter().chain([&*it.name]);
        is_offered(it.kind) && names.any(|name| wanted(it.kind, name, &it.meaning))
    }));
    // What was found by its meaning alone comes last.
    entries.sort_by_key(|it| {
        !exact.contains(&it.name)
            && !it.aliases.iter().chain([&it.name]).any(|name| wanted(it.kind, name, ""))
    });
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
        .filter(|_| wanted(EventKind::Tracepoint, "", "") || (found == 0 && !all_kinds))
    {
        diagnostics::hint(format_args!("tracepoints are left out, since {cause}; root sees them"));
    } else if entries.is_empty() && found > 0 {
        diagnostics::hint("this machine can open none of those; `--all` lists them anyway");
    } else if entries.is_empty() {
        let why = args.wanted.first().and_then(|word| machine.why_missing(word.trim()));
        diagnostics::hint(format_args!(
            "no event matches; {}",
            why.as_deref().unwrap_or("`rperf list` shows them all")
        ));
    }
    Ok(0)
}

fn filter(word: &str) -> Result<ListFilter> {
    Ok(ListFilter::Kinds(match word.to_ascii_lowercase().as_str() {
        "hw" | "hardware" => &[EventKind::Hardware],
        "sw" | "software" => &[EventKind::Software, EventKind::Tool],
        "tool" => &[EventKind::Tool],
        "sdt" | "usdt" | "func" => {
            return Err(Error::usage(format!("`{word}` needs a file"))
                .hint("write it like `rperf list usdt:PATH` or `rperf list func:PATH`"));
        }
        "metric" | "metrics" | "metricgroup" | "metricgroups" => &[EventKind::Metric],
        "cache" | "hwcache" => &[EventKind::Cache],
        "hist" => &[EventKind::Histogram],
        "pmu" => &[EventKind::Pmu, EventKind::Vendor],
        "vendor" => &[EventKind::Vendor],
        "raw" => &[EventKind::Raw],
        "breakpoint" => &[EventKind::Breakpoint],
        "tracepoint" | "tracepoints" => &[EventKind::Tracepoint],
        lower if !word.contains(['*', '?', '[']) => return Ok(ListFilter::Word(lower.to_owned())),
        _ => {
            return Pattern::new(word).map(ListFilter::Glob).map_err(|cause| {
                Error::usage(format!("`{word}` is not a glob: {}", cause.msg))
                    .hint("write it like `'sched:*'`")
            });
        }
    }))
}
