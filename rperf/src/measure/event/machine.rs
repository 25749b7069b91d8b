//! What this machine can count: its PMUs, its tracepoints and its vendor's events.

use std::cell::OnceCell;

use super::description::EventSpec;
use super::pmu::Pmus;
use super::terms;
use super::tracepoint::Tracefs;
use super::vendor::{Core, EventCode};

/// The machine's events. Each part is read when it is first needed.
#[derive(Default)]
pub struct Machine {
    pub(super) pmus: Pmus,
    pub(super) tracefs: OnceCell<std::result::Result<Tracefs, String>>,
    pub(super) cores: OnceCell<std::result::Result<Vec<Core>, String>>,
}

impl Machine {
    /// Whether the processor has counters that this kernel can use.
    pub fn has_core_pmu(&self) -> bool {
        self.pmus.has_core()
    }

    /// Whether the processor's PMU has an event of this name.
    pub fn core_has(&self, name: &str) -> bool {
        self.pmus.all().iter().any(|pmu| pmu.is_core() && pmu.alias(name).is_some())
    }

    /// Each kind of core, or why their events are not known.
    pub fn cores(&self) -> std::result::Result<&[Core], &str> {
        self.cores.get_or_init(|| Core::all(&self.pmus)).as_deref().map_err(String::as_str)
    }

    /// The vendor's name for an event that was given by its code.
    pub fn name_of_raw(&self, event: &EventSpec) -> Option<String> {
        let mut words = event.name.split([':', '/', ',']);
        let is_code = |word: &str| {
            terms::raw_code(word).is_some()
                || word.starts_with("event=")
                || word.starts_with("config=")
        };
        let encoding = event.encodings.first().filter(|_| words.any(is_code))?;
        // A PMU that lists its CPUs has a type of its own, even as the only one.
        let is_sole = |pmu: &str| self.pmus.matching(pmu).iter().any(|it| it.is_core());
        self.cores().ok()?.iter().find_map(|core| match (core.pmu(), event.pmu()) {
            (None, Some(pmu)) if is_sole(pmu) => {
                let code = EventCode(encoding.config[0], encoding.config[1]);
                core.name_of(&core.encoding(code))
            }
            _ => core.name_of(encoding),
        })
    }

    pub fn why_no_tracepoints(&self) -> Option<&str> {
        self.tracefs().err()
    }

    /// tracefs, or the reason that it cannot be read.
    pub fn tracefs(&self) -> std::result::Result<&Tracefs, &str> {
        self.tracefs.get_or_init(Tracefs::find).as_ref().map_err(String::as_str)
    }

    /// tracefs, for a lookup that needs it. On failure, `error` gets a message and a hint.
    pub fn tracepoints<E>(
        &self,
        error: impl FnOnce(String, &str) -> E,
    ) -> std::result::Result<&Tracefs, E> {
        let hint = "tracepoints need root: run rperf with sudo";
        self.tracefs().map_err(|cause| error(format!("cannot look up a tracepoint: {cause}"), hint))
    }
}
