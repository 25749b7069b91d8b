//! The sort keys of a report.

use crate::model::profile::Profile;
use crate::model::profile::service::ServiceKey;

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
    Service(ServiceKey),
    Cmdline,
    State,
    /// The kind of wait. With it, a wait's rows start at its site.
    Wait,
    Waker,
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
            "wait" => Self::Wait,
            "waker" => Self::Waker,
            other => Self::Service(ServiceKey::ALL.into_iter().find(|it| it.name() == other)?),
        })
    }

    /// The default keys. They include the state if the profile has several, and the kind of its waits.
    pub fn usual(profile: &Profile) -> Vec<Self> {
        let mut states = profile.samples().filter_map(|sample| profile[sample.thread].state);
        let first = states.next();
        Self::usual_with(
            first.is_some_and(|first| states.any(|state| state != first)),
            first.is_some(),
        )
    }

    pub fn usual_with(states: bool, waits: bool) -> Vec<Self> {
        let more = states.then_some(Self::State).into_iter().chain(waits.then_some(Self::Wait));
        more.chain(Self::USUAL).collect()
    }
}
