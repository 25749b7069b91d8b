//! The probes on a function of a program or a library.
//!
//! A return probe rewrites the return address, which kills Go programs and breaks exceptions. So a
//! function gets a probe on each of its own return instructions, unless its code shows that a return
//! probe, which is quicker, can do no harm.

use std::ops::Range;

use rperf_common::trace::plan::{pairing, role, source};

use super::specs::{PREFIX, listed, probes, starts_pair};
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::collect::trace::arguments::{self, Convention, SiteValue};
use crate::collect::trace::builder::{TraceBuilder, TraceOptions};
use crate::collect::trace::probe_spec::ProbeSpec;
use crate::collect::trace::{Hook, Uprobe, file, globs};
use crate::model::event_list::ListedEvent;
use crate::symbol::{ProbeSites, ProbedFile};

/// The functions of one name.
struct Probed {
    name: String,
    starts: Vec<u64>,
    sites: ProbeSites,
}

pub fn add(
    builder: &mut TraceBuilder,
    typed: &str,
    (path, symbol): (&str, &str),
    options: &TraceOptions,
    role: u32,
) -> Result<Vec<ProbeSpec>> {
    let (title, symbol, has_end) = (format!("{PREFIX}{typed}"), symbol.trim(), starts_pair(role));
    let file = ProbedFile::read(file::find(path, options)?, symbol)?;
    let (functions, is_glob) = choose(&file, &title, symbol, has_end)?;
    let all = || functions.iter().map(|function| &function.sites);
    let reads_arguments = role == role::LINE || options.mentions("arg");
    let reads_result = options.mentions("retval");
    // At a return probe the function has left the stack.
    let has_return_probes = has_end
        && all().all(|sites| sites.takes_return_probes)
        && !options.takes_stacks
        && has_safe_return_probes();
    let mut places: [Vec<Uprobe>; 2] = Default::default();
    let mut values = Vec::new();
    for Probed { name, starts, sites } in &functions {
        // The instructions before a cheap entry may change the arguments' registers.
        let is_movable = has_end
            && !reads_arguments
            && !sites.cheap_entries.iter().any(|it| sites.returns.contains(it));
        let entries = if is_movable { &sites.cheap_entries } else { &sites.entries };
        let mut site = 0;
        for (&offset, &start) in entries.iter().zip(starts) {
            let mut own = values_at(&file, start, reads_arguments || reads_result);
            if let Some(result) = own.last_mut().filter(|_| sites.leaves_file && !has_return_probes)
            {
                result.found = Err("the function ends in a jump to another file".into());
            }
            let fields = own[..own.len() - 1].iter().filter_map(|it| it.field(source::USER_TEXT));
            site = builder.sites.add(0, name, &arguments::site_of(&own), fields.collect());
            places[0].push(Uprobe { offset, semaphore: 0, site });
            values.push(own);
        }
        let returns = if has_return_probes { entries } else { &sites.returns };
        let returns = returns.iter().filter(|_| has_end);
        places[1].extend(returns.map(|&offset| Uprobe { offset, semaphore: 0, site }));
    }
    globs::check_places(&title, places[0].len() + places[1].len())?;
    for (probe, uprobes) in places.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
        let is_return = probe == 1 && has_return_probes;
        builder.hooks.push(Hook::Uprobes { probe, file: file.code.clone(), uprobes, is_return });
    }
    if has_end {
        builder.plan.pairing = match (file.is_go(), has_return_probes) {
            (true, _) => pairing::GO_FRAME,
            (false, true) => pairing::RETURN_PROBE,
            (false, false) => pairing::FRAME,
        };
        let is_plain =
            options.by.is_empty() && options.filters.is_empty() && options.value.is_none();
        builder.plan.has_plain_calls = (has_return_probes && is_plain && !is_glob).into();
        // A tail-called function has other callers too, whose returns have no start.
        builder.plan.allows_unpaired_ends = 1;
    }
    let role = if has_end && all().any(|it| it.comes_back) { role::FIRST_START } else { role };
    let mut probes = probes(&title, role, &values, source::USER_TEXT);
    probes[0].is_glob = is_glob;
    Ok(probes)
}

/// The functions that `symbol` stands for, and whether it is a glob.
fn choose(
    file: &ProbedFile,
    title: &str,
    symbol: &str,
    has_end: bool,
) -> Result<(Vec<Probed>, bool)> {
    let probed = |name: &str, functions: &[Range<u64>]| {
        let sites = file.sites(name, functions)?;
        if has_end {
            check_returns(title, name, &sites)?;
        }
        Ok(Probed {
            name: name.into(),
            starts: functions.iter().map(|it| it.start).collect(),
            sites,
        })
    };
    // `operator*` and `(*Server).handle` are names.
    let cause = match file.functions(symbol) {
        Ok(functions) => {
            let function = probed(symbol, &functions)?;
            if has_end && function.sites.leaves_file {
                diagnostics::note(format_args!(
                    "where `{symbol}` ends in a jump to another file, its time ends there"
                ));
            }
            return Ok((vec![function], false));
        }
        Err(cause) if !globs::is_glob(symbol) => return Err(cause),
        Err(cause) => cause,
    };
    let matching = file.matching(&globs::pattern(symbol)?);
    globs::check_places(title, matching.len())?;
    let tried = matching.iter().map(|(name, functions)| probed(name, functions));
    let (found, refused): (Vec<_>, Vec<_>) = tried.partition(Result::is_ok);
    let (count, first) = (refused.len(), refused.into_iter().find_map(Result::err));
    if found.is_empty() {
        return Err(first.unwrap_or(cause));
    } else if let Some(Error { message, .. }) = first {
        diagnostics::note(format_args!("{count} of the functions are left out; {message}"));
    }
    Ok((found.into_iter().flatten().collect(), true))
}

fn check_returns(title: &str, name: &str, sites: &ProbeSites) -> Result<()> {
    let (cause, advice) = if sites.returns.is_empty() {
        ("it has no instruction that returns", "")
    } else if sites.entries.iter().any(|entry| sites.returns.contains(entry)) {
        ("its first instruction returns, or jumps to another file", "time what it jumps to; ")
    } else {
        return Ok(());
    };
    Err(Error::usage(format!("cannot time `{name}`: {cause}"))
        .hint(format!("{advice}`rperf profile -e {title}` counts its calls")))
}

/// The result is last. Debug information is slow to read, and is left alone unless `are_used`.
fn values_at(file: &ProbedFile, start: u64, are_used: bool) -> Vec<SiteValue> {
    let convention = match () {
        () if file.is_go() => Convention::Go,
        () if file.is_changed_copy(start) => Convention::Changed,
        () => Convention::C,
    };
    arguments::of_function(convention, are_used.then(|| file.signature(start)).flatten().as_ref())
}

/// In Linux 6.11 to 6.13 a return probe makes a system call, for which a seccomp filter kills the
/// process.
fn has_safe_return_probes() -> bool {
    procfs::KernelVersion::current().is_ok_and(|it| !matches!((it.major, it.minor), (6, 11..=13)))
}

pub fn list(path: &str, symbol: &str, details: bool) -> Result<Vec<ListedEvent>> {
    let file = ProbedFile::read(file::find(path, &TraceOptions::default())?, symbol)?;
    let entries = file.matching(&globs::pattern(symbol)?).into_iter().map(|(name, functions)| {
        let values = details.then(|| values_at(&file, functions[0].start, true));
        listed(&format!("{path}:{name}"), &values.unwrap_or_default())
    });
    Ok(entries.collect())
}
