//! Which `-e` each `--filter` belongs to: as in perf, the one before it.

use clap::{ArgMatches, Command, FromArgMatches};

use crate::base::error::Error;

/// Flatten it before those two flags, whose places clap forgets as it takes their values.
pub struct FilterOrder {
    /// For each filter, the index of the `-e` before it.
    owners: Vec<Option<usize>>,
}

impl FilterOrder {
    /// The `filters` after the `-e` of that index. Those of `None` are before any, and apply to all.
    pub fn after(&self, list: Option<usize>, filters: &[String]) -> Vec<String> {
        let own = filters.iter().zip(&self.owners).filter(|(_, owner)| **owner == list);
        own.map(|(filter, _)| filter.clone()).collect()
    }
}

pub fn named_twice(event: &str) -> Error {
    Error::usage(format!("`{event}` is in two `-e` that have different filters"))
        .hint("name it once, and join the conditions with `||`")
}

impl FromArgMatches for FilterOrder {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let owner = |filter| places("event").filter(|&list| list < filter).count().checked_sub(1);
        Ok(Self { owners: places("filter").map(owner).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl clap::Args for FilterOrder {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
