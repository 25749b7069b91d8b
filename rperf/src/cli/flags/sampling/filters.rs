//! The filters of each event that is traced.

use foldhash::HashMap;

use super::events::{split_probes, tracepoint_name};
use crate::base::error::{Error, Result};
use crate::cli::flags::filter_order::named_twice;
use crate::collect::trace::names_probe;
use crate::measure::event::Machine;

pub struct EventFilters {
    pub of_all: Vec<String>,
    /// By a tracepoint's or a probe's name.
    own: HashMap<String, Vec<String>>,
}

impl EventFilters {
    /// `lists` has each `-e` with the filters after it.
    pub fn new(
        machine: &Machine,
        of_all: Vec<String>,
        lists: &[(&String, Vec<String>)],
    ) -> Result<Self> {
        let mut own = HashMap::<String, Vec<String>>::default();
        if lists.iter().all(|(_, filters)| filters.is_empty()) {
            return Ok(Self { of_all, own });
        }
        for (list, filters) in lists {
            let mut names = Vec::new();
            for piece in split_probes(list) {
                if names_probe(&piece) {
                    names.push(piece);
                } else {
                    names.extend(
                        machine.parse(&piece)?.iter().flatten().filter_map(tracepoint_name),
                    );
                }
            }
            if let Some(filter) = filters.first().filter(|_| names.is_empty()) {
                return Err(Error::usage(format!(
                    "`--filter '{filter}'` is about a tracepoint's fields, and `-e {list}` before it has none"
                ))
                .hint("put it after one: `-e syscalls:sys_enter_write --filter 'fd == 1'`"));
            }
            for name in names {
                if own.insert(name.clone(), filters.clone()).is_some_and(|other| other != *filters)
                {
                    return Err(named_twice(&name));
                }
            }
        }
        Ok(Self { of_all, own })
    }

    pub fn of(&self, name: &str) -> Vec<String> {
        self.of_all.iter().chain(self.own.get(name).into_iter().flatten()).cloned().collect()
    }

    /// Those of tracepoints that share one capture, which has one filter.
    pub fn shared_by(&self, names: &[String]) -> Result<Vec<String>> {
        let first = self.of(&names[0]);
        if names.iter().all(|name| self.of(name) == first) {
            return Ok(first);
        }
        Err(Error::usage(format!("{} tracepoints cannot have different filters", names.len()))
            .hint("name at most eight, or put `--filter` before the first `-e`, where it applies to all"))
    }
}
