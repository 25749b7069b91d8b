//! The subcommands and flags of `perf sched` that rperf lacks, each with the nearest thing.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};

use crate::base::error::Error;

const STACKS: &str = "`rperf profile --off-cpu` ranks waits by their call stacks";

/// Space-separated names, and what to use instead.
const ALTERNATIVES: &[(&str, &str)] = &[
    (
        "map",
        "`rperf sched timehist -V` has a column for each CPU, and `perf sched map` reads rperf's file",
    ),
    (
        "script -D --dump-raw-trace",
        "`rperf sched timehist -wMn` prints the events, and `perf script` reads rperf's file",
    ),
    ("replay", "`perf sched replay` reads rperf's file"),
    ("stats", "`rperf hist runq --by cpu` and `rperf sched timehist -s` give the totals"),
    ("-g --call-graph --max-stack -k --vmlinux --kallsyms --symfs", STACKS),
    (
        "-I --idle-hist",
        "`rperf sched timehist -t 0` shows only the idle turns, and `-s` each CPU's idle time",
    ),
    (
        "-P --pre-migrations",
        "`rperf sched timehist -wM` has the time of each wake-up and migration",
    ),
    (
        "--prio --show-prio",
        "`rperf trace -e sched:sched_switch` shows the priorities, and takes `--filter`",
    ),
];

/// `perf sched record` takes every flag of `perf record`.
const OF_RECORD: &str = "it takes `-a`, `-C`, `-p`, `-t`, `-m` and `-o`; `rperf record` samples other \
                         events, and `rperf record --wall` has the stacks of waits";

/// The error for a command line that clap has refused, if perf has what it asks for.
pub fn refusal(words: &[OsString], cause: &clap::Error) -> Option<Error> {
    let context = match cause.kind() {
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        _ => return None,
    };
    let name = cause.get(context)?.to_string();
    let is_subcommand = |word: &&OsString| {
        ["rec", "lat", "timehist"].iter().any(|it| word.to_string_lossy().starts_with(it))
    };
    if words.iter().find(is_subcommand).is_some_and(|word| word == "record" || word == "rec") {
        return Some(
            Error::usage(format!("rperf has no `{name}` in `sched record`")).hint(OF_RECORD),
        );
    }
    let (_, nearest) =
        ALTERNATIVES.iter().find(|(names, _)| names.split(' ').any(|it| it == name))?;
    Some(Error::usage(format!("rperf has no `{name}` in `sched`")).hint(*nearest))
}
