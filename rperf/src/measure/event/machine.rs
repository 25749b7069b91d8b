//! What this machine can count: its PMUs and its tracepoints.

use std::cell::OnceCell;

use super::pmu::Pmus;
use super::tracepoint::Tracefs;

/// The machine's events. Each part is read when it is first needed.
#[derive(Default)]
pub struct Machine {
    pub(super) pmus: Pmus,
    pub(super) tracefs: OnceCell<std::result::Result<Tracefs, String>>,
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
