//! Hints on how to get the names or the callers that hot code lacks.

use std::collections::{BTreeMap, HashSet};

use super::list::ALL;
use crate::base::units::Pid;
use crate::model::profile::missing::Missing;
use crate::model::profile::{CallGraph, Function, Location, Profile, Role, StackId};
use crate::model::query::summary::{Amount, Summary};

/// The percent of the samples from which code is worth a hint.
const HOT: f64 = 10.0;

const ANY_JIT: &str =
    "code from a JIT has no names; its runtime can list them in a jitdump or in /tmp/perf-PID.map";
const REUSED: &str = "some of a JIT's code has no name: its map does not list it, or gave its \
                      address to other code at about the time of the sample";

const BY_TABLES: &str =
    "an interpreter's functions have no names; leave out `--call-graph` to get them";

const OWN_HEAPS: [(&str, &str); 2] = [
    (
        "Python",
        "with PYTHONMALLOC=malloc in its environment, Python's small objects are in the heap's events",
    ),
    ("PHP", "with USE_ZEND_ALLOC=0 in its environment, PHP's objects are in the heap's events"),
];

pub fn of(summary: &Summary) -> Vec<String> {
    let profile = summary.profile;
    let has_module = |name: &&str| profile.modules.iter().any(|it| it.name().starts_with(name));
    let jit = ALL.iter().find(|language| language.jit_modules.iter().any(has_module));
    let for_jit = jit.map_or(ANY_JIT, |language| language.hint_for_names);

    let mut hints: BTreeMap<String, Amount> = BTreeMap::new();
    for (function, amount) in summary.own_amounts() {
        if let Some(hint) = for_native(profile, function) {
            *hints.entry(hint).or_default() += amount;
        }
    }
    let with_map: HashSet<Pid> = leaves_in(summary, "[jit]").map(|(pid, _)| pid).collect();
    for (pid, amount) in leaves_in(summary, "[anon]") {
        let hint = if with_map.contains(&pid) { REUSED } else { for_jit };
        *hints.entry(hint.to_owned()).or_default() += amount;
    }
    for (hint, amount) in for_missing_frames(summary) {
        *hints.entry(hint).or_default() += amount;
    }
    hints.retain(|_, amount| amount.percent_of(summary.shown) >= HOT);

    let is_truncated =
        || summary.wholeness().share().is_some_and(|whole| 100.0 * (1.0 - whole) >= HOT);
    let for_stacks = jit.and_then(|language| language.hint_for_stacks);
    let for_stacks = for_stacks.filter(|_| !hints.contains_key(for_jit) && is_truncated());
    hints
        .into_keys()
        .chain(for_stacks.into_iter().chain(for_own_heap(profile)).map(str::to_owned))
        .collect()
}

fn for_own_heap(profile: &Profile) -> Option<&'static str> {
    profile.header.memory.filter(|it| it.is_heap_hidden)?;
    let has = |language: &str| profile.modules.iter().any(|it| it.language() == Some(language));
    OWN_HEAPS.into_iter().find(|(language, _)| has(language)).map(|(_, hint)| hint)
}

/// Whether `--call-graph` has kept the kernel from walking runtimes.
fn needs_tables(profile: &Profile) -> bool {
    matches!(profile.header.call_graph, Some(CallGraph::FramePointers | CallGraph::None))
}

fn for_missing_frames(summary: &Summary) -> Vec<(String, Amount)> {
    let profile = summary.profile;
    let hint = |location: &Location| {
        let Role::Missing(language) = &profile[location.module].role else { return None };
        if location.offset == Missing::UnknownVersion as u64 {
            Some(format!(
                "this version or build of {language} is new to rperf, so its functions have no \
                 names; `rperf doctor` lists those that rperf knows"
            ))
        } else if location.offset == Missing::NoAccess as u64 && !needs_tables(profile) {
            Some(format!(
                "{language}'s functions have no names, since eBPF could not read them; `sudo rperf \
                 doctor` tells why"
            ))
        } else if location.offset == Missing::Unsteady as u64 {
            Some(format!(
                "without eBPF, only {language}'s longer calls have names; eBPF needs root"
            ))
        } else {
            None
        }
    };
    if !profile.modules.iter().any(|module| matches!(module.role, Role::Missing(_))) {
        return Vec::new();
    }
    let hinted = summary.stacks.iter().filter_map(|(source, amount)| {
        Some((profile[source.stack].iter().rev().find_map(|&at| hint(&profile[at]))?, *amount))
    });
    hinted.collect()
}

fn for_native(profile: &Profile, function: &Function) -> Option<String> {
    let has_names = |prefix: &str| {
        profile[function.module].role != Role::Native && !needs_tables(profile)
            || profile.functions.iter().any(|it| it.name.starts_with(prefix))
    };
    let interpreted = ALL.iter().find(|language| {
        language
            .interpreter
            .is_some_and(|(name, prefix)| function.name == name && !has_names(prefix))
    });
    let module = &profile[function.module];
    let for_stripped = || {
        (function.mangled.is_empty() && module.is_file()).then(|| {
            format!(
                "{} has no symbols for its hot code; install its debug package (-dbgsym or \
                 -debuginfo) and run `rperf report --debug-dir /usr/lib/debug`, or set \
                 DEBUGINFOD_URLS",
                module.name()
            )
        })
    };
    interpreted
        .map(|language| {
            if needs_tables(profile) { BY_TABLES } else { language.hint_for_names }.to_owned()
        })
        .or_else(for_stripped)
}

/// The samples whose leaf is in the module of that path, each with its process.
fn leaves_in<'a>(summary: &'a Summary, path: &'a str) -> impl Iterator<Item = (Pid, Amount)> + 'a {
    let profile = summary.profile;
    let is_in = move |stack: StackId| profile[profile[profile[stack][0]].module].path == path;
    let stacks = summary.stacks.iter().filter(move |(source, _)| is_in(source.stack));
    stacks.map(|(source, amount)| (profile[source.thread].pid, *amount))
}
