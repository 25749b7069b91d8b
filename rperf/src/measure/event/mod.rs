//! Events: the syntax that every command shares, and what this machine has.

mod cache;
mod catalogue;
mod inventory;
mod modifiers;
mod open;
mod pmu;
mod rate;
mod rate_limit;
mod resolve;
mod syntax;
mod terms;
mod tracepoint;

use std::cell::OnceCell;

pub use self::catalogue::{canonical, is_tracepoint};
pub use self::inventory::{Entry, Kind, entry, inventory};
pub use self::modifiers::Modifiers;
pub use self::open::{Leeway, is_forbidden, is_unsupported, open, print_attempts, why_forbidden};
use self::pmu::Pmus;
pub use self::rate::{Frequency, Rate};
pub use self::rate_limit::RateLimitGuard;
use self::tracepoint::Tracefs;
pub use self::tracepoint::{ANY_CASE, Declaration};
use crate::base::error::Result;
pub use crate::base::spelling::nearest_and;
use crate::base::units::Cpu;
use crate::os::perf_event::{self, Attributes, abi};

/// One thing to count, and one row of a report.
#[derive(Clone, Debug)]
pub struct Event {
    /// As it was typed, or as its `name` term gives it.
    pub name: String,
    /// Several where a machine has several PMUs of a kind, and none for a [`Tool`].
    pub sources: Vec<Source>,
    pub tool: Option<Tool>,
    pub modifiers: Modifiers,
    /// What one count is worth in `unit`.
    pub scale: f64,
    pub unit: String,
    /// From a `period` or `freq` term.
    pub rate: Option<Rate>,
    /// Where in its list it was written. The events of one glob share it.
    pub written_at: usize,
}

/// Events that the kernel must count at the same times. Most have only one.
pub type Group = Vec<Event>;

/// An event's encoding on one PMU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub kind: u32,
    /// `config`, `config1`, `config2` and `config3`.
    pub config: [u64; 4],
    /// The accesses that a breakpoint stops at.
    pub access: u32,
    /// `None` for a PMU that serves every CPU alike.
    pub domain: Option<Domain>,
}

/// A PMU that serves only some CPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain {
    pub pmu: String,
    pub cpus: Vec<Cpu>,
    /// Whether it counts for a whole package or machine, and so cannot follow a task.
    pub is_uncore: bool,
}

/// A time that rperf measures itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Duration,
    User,
    System,
}

/// The machine's events. Each part is read when it is first needed.
#[derive(Default)]
pub struct Machine {
    pmus: Pmus,
    tracefs: OnceCell<std::result::Result<Tracefs, String>>,
}

impl Machine {
    /// Reads the value of one `-e`.
    pub fn parse(&self, text: &str) -> Result<Vec<Group>> {
        syntax::parse(text)
            .and_then(|items| resolve::items(self, &items))
            .map_err(|mistake| mistake.in_text(text))
    }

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

    /// Gives the cause if it is out of reach.
    pub fn tracefs(&self) -> std::result::Result<&Tracefs, &str> {
        self.tracefs.get_or_init(Tracefs::find).as_ref().map_err(String::as_str)
    }

    /// The same, for a lookup that cannot do without it. `error` gets a message and a hint.
    pub fn tracepoints<E>(
        &self,
        error: impl FnOnce(String, &str) -> E,
    ) -> std::result::Result<&Tracefs, E> {
        let hint = "tracepoints need root: run rperf with sudo";
        self.tracefs().map_err(|cause| error(format!("cannot look up a tracepoint: {cause}"), hint))
    }
}

impl Event {
    fn new(name: &str, sources: Vec<Source>) -> Self {
        let mut event = Self {
            name: name.to_owned(),
            sources,
            tool: None,
            modifiers: Modifiers::default(),
            scale: 1.0,
            unit: String::new(),
            rate: None,
            written_at: 0,
        };
        if event.is_clock() {
            (event.scale, event.unit) = (1e-6, "msec".to_owned());
        }
        event
    }

    /// Whether it counts the nanoseconds of a CPU or a task.
    pub fn is_clock(&self) -> bool {
        let clocks = [abi::PERF_COUNT_SW_CPU_CLOCK, abi::PERF_COUNT_SW_TASK_CLOCK];
        clocks.iter().any(|&clock| self.is(abi::PERF_TYPE_SOFTWARE, clock))
    }

    /// Whether it is this generic event, on whichever kind of core.
    pub fn is(&self, kind: u32, config: u32) -> bool {
        self.sources.iter().any(|source| source.kind == kind && source.config[0] as u32 == config)
    }

    pub fn is_of(&self, kind: u32) -> bool {
        self.sources.iter().any(|source| source.kind == kind)
    }

    /// Whether it needs one of the processor's own counters.
    pub fn is_hardware(&self) -> bool {
        [abi::PERF_TYPE_HARDWARE, abi::PERF_TYPE_HW_CACHE, abi::PERF_TYPE_RAW]
            .iter()
            .any(|&kind| self.is_of(kind))
    }

    /// The PMU that it is bound to, if it is bound to one.
    pub fn pmu(&self) -> Option<&str> {
        Some(&self.sources.first()?.domain.as_ref()?.pmu)
    }

    /// The same in only the mode of `letter`, `u` or `k`, which its name then has too.
    pub fn restricted_to(&self, letter: char) -> Self {
        let own = self.name.rfind([':', '/']).map(|at| self.name.split_at(at + 1));
        let has_own = self.modifiers != Modifiers::default();
        let name =
            match own.filter(|(_, own)| own.is_empty() || has_own && Modifiers::could_be(own)) {
                Some((stem, own)) => format!("{stem}{}{letter}", own.replace(['u', 'k', 'h'], "")),
                None => format!("{}:{letter}", self.name),
            };
        let mut event = Self { name, ..self.clone() };
        event.modifiers.restrict_to(letter);
        event
    }

    pub fn attributes(&self, source: &Source) -> Attributes {
        let mut attributes = perf_event::attributes(source.kind, source.config[0]);
        attributes.config1 = source.config[1];
        attributes.config2 = source.config[2];
        attributes.config3 = source.config[3];
        attributes.bp_type = source.access;
        self.modifiers.apply(&mut attributes);
        attributes
    }
}

impl Source {
    fn generic(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0, 0], ..Self::default() }
    }

    pub fn serves(&self, cpu: Cpu) -> bool {
        self.domain.as_ref().is_none_or(|domain| domain.cpus.contains(&cpu))
    }

    pub fn is_uncore(&self) -> bool {
        self.domain.as_ref().is_some_and(|domain| domain.is_uncore)
    }
}
