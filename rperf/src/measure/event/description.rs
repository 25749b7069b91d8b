//! An event, and how the kernel is asked for it.

use super::modifiers::Modifiers;
use crate::base::units::Cpu;
use crate::model::profile::rate::Rate;
use crate::os::perf_event::{self, Attributes, abi};

/// One thing to count, and one row of a report.
#[derive(Clone, Debug)]
pub struct EventSpec {
    /// As it was typed, or as its `name` term gives it.
    pub name: String,
    /// Several where a machine has several PMUs of a kind, and none for a [`Tool`] or a probe.
    pub encodings: Vec<Encoding>,
    pub tool: Option<Tool>,
    pub modifiers: Modifiers,
    /// What one count is worth in `unit`.
    pub scale: f64,
    pub unit: String,
    /// From a `period` or `freq` term.
    pub rate: Option<Rate>,
    /// The values of the terms `call-graph` and `max-stack`.
    pub call_graph: Option<String>,
    pub max_stack: Option<u64>,
    /// The event's offset in the `-e` list. The events of one glob share it.
    pub written_at: usize,
}

impl EventSpec {
    pub fn new(name: &str, encodings: Vec<Encoding>) -> Self {
        let mut event = Self {
            name: name.to_owned(),
            encodings,
            tool: None,
            modifiers: Modifiers::default(),
            scale: 1.0,
            unit: String::new(),
            rate: None,
            call_graph: None,
            max_stack: None,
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
        self.encodings
            .iter()
            .any(|encoding| encoding.kind == kind && encoding.config[0] as u32 == config)
    }

    pub fn is_of(&self, kind: u32) -> bool {
        self.encodings.iter().any(|encoding| encoding.kind == kind)
    }

    /// Whether it needs one of the processor's own counters.
    pub fn is_hardware(&self) -> bool {
        [abi::PERF_TYPE_HARDWARE, abi::PERF_TYPE_HW_CACHE, abi::PERF_TYPE_RAW]
            .iter()
            .any(|&kind| self.is_of(kind))
    }

    /// The PMU that it is bound to, if it is bound to one.
    pub fn pmu(&self) -> Option<&str> {
        Some(&self.encodings.first()?.domain.as_ref()?.pmu)
    }

    /// The event restricted to the mode `letter`, `u` or `k`, with that modifier in its name.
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

    pub fn attributes(&self, encoding: &Encoding) -> Attributes {
        let mut attributes = perf_event::attributes(encoding.kind, encoding.config[0]);
        attributes.config1 = encoding.config[1];
        attributes.config2 = encoding.config[2];
        attributes.config3 = encoding.config[3];
        attributes.bp_type = encoding.access;
        self.modifiers.apply(&mut attributes);
        attributes
    }
}

/// Events that the kernel must count at the same times. Most have only one.
pub type Group = Vec<EventSpec>;

/// An event's encoding on one PMU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub kind: u32,
    /// `config`, `config1`, `config2` and `config3`.
    pub config: [u64; 4],
    /// The accesses that a breakpoint stops at.
    pub access: u32,
    /// `None` for a PMU that serves every CPU alike.
    pub domain: Option<Domain>,
}

impl Encoding {
    pub(super) fn generic(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0, 0], ..Self::default() }
    }

    pub fn serves(&self, cpu: Cpu) -> bool {
        self.domain.as_ref().is_none_or(|domain| domain.cpus.contains(&cpu))
    }

    pub fn is_uncore(&self) -> bool {
        self.domain.as_ref().is_some_and(|domain| domain.is_uncore)
    }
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
