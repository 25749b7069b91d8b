//! The sort keys of a report.

use crate::model::profile::Profile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    Comm,
    Pid,
    Tid,
    Cpu,
    Dso,
    Symbol,
    Srcline,
    Srcfile,
    Cgroup,
    Cmdline,
    State,
}

impl SortKey {
    pub const USUAL: [Self; 3] = [Self::Comm, Self::Dso, Self::Symbol];

    /// As `--sort` takes it, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "comm" | "command" => Self::Comm,
            "pid" => Self::Pid,
            "tid" => Self::Tid,
            "cpu" => Self::Cpu,
            "dso" => Self::Dso,
            "symbol" | "sym" => Self::Symbol,
            "srcline" => Self::Srcline,
            "srcfile" => Self::Srcfile,
            "cgroup" => Self::Cgroup,
            "cmdline" => Self::Cmdline,
            "state" => Self::State,
            _ => return None,
        })
    }

    /// The default keys. They include the state if the profile has several.
    pub fn usual(profile: &Profile) -> Vec<Self> {
        let mut states = profile.samples().filter_map(|sample| profile[sample.thread].state);
        let differ = states.next().is_some_and(|first| states.any(|state| state != first));
        differ.then_some(Self::State).into_iter().chain(Self::USUAL).collect()
    }
}
