//! How a profile was taken. Other tools' files leave much of it unknown.

use std::time::{Duration, SystemTime};

use super::memory::{BYTES, MemoryAccount, MemoryEvent};
use super::rate::Rate;
use crate::model::event_names::canonical;

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Header {
    /// Set only if rperf walked the stacks, and so marked the truncated ones.
    pub call_graph: Option<CallGraph>,
    /// Empty if it is not known.
    pub target: String,
    pub started: Option<SystemTime>,
    /// Zero if it is not known.
    pub duration: Duration,
    pub usage: Option<Usage>,
    /// The sampled CPUs' speed, in calibrations per second.
    pub cpu_speed: Option<u64>,
    pub cost: Option<Cost>,
    pub memory: Option<MemoryAccount>,
    /// If set, weights and times have decayed with this half-life.
    pub half_life: Option<Duration>,
    /// Whether the idle loop's samples are kept.
    pub with_idle: bool,
    /// Whether a filter has removed samples. The losses still cover the whole run.
    pub is_partial: bool,
    /// Whether it was read from a checkpoint: its run was killed, or is still going.
    pub is_unfinished: bool,
    /// Whether the command that was launched failed within moments.
    pub failed_at_once: bool,
    /// Whether the profile was just symbolized from this machine's files.
    pub is_named_here: bool,
}

impl Header {
    /// The kernel's accounts are in hundredths of a second, which say little of a short run.
    pub fn reliable_usage(&self) -> Option<Usage> {
        self.usage.filter(|_| self.duration >= Duration::from_millis(100))
    }

    /// Merges in the header of a later run, keeping only what is true of both.
    pub fn append(&mut self, later: &Self) {
        self.call_graph = self.call_graph.filter(|_| self.call_graph == later.call_graph);
        if self.target != later.target {
            self.target.clear();
        }
        self.duration += later.duration;
        (self.started, self.usage, self.cpu_speed, self.cost) = (None, None, None, None);
        self.memory = None;
        self.with_idle |= later.with_idle;
        self.is_partial |= later.is_partial;
        self.failed_at_once &= later.failed_at_once;
        self.is_named_here &= later.is_named_here;
    }
}

/// The unit of a clock's weights.
pub const NANOSECONDS: &str = "nanoseconds";

/// The unit of other events' weights.
pub const COUNT: &str = "count";

#[derive(Clone)]
pub struct Event {
    pub name: String,
    /// The unit of the weights.
    pub unit: String,
    pub rate: Option<Rate>,
    pub lost: Option<Losses>,
    /// Whether samples have no skid: each is at the very instruction that caused it.
    pub is_exact: bool,
}

impl Event {
    pub fn is_clock(&self) -> bool {
        self.unit == NANOSECONDS
    }

    pub fn is_size(&self) -> bool {
        self.unit == BYTES
    }

    /// Other tools use some of the names, and count no losses.
    pub fn memory(&self) -> Option<MemoryEvent> {
        let is_own = self.is_size() && self.lost.is_some();
        MemoryEvent::ALL.into_iter().find(|it| is_own && it.name() == self.name)
    }

    /// The last two causes are only memory's.
    pub fn lost_by_cause(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let causes = if self.memory().is_some() { 5 } else { 3 };
        self.lost.into_iter().flat_map(Losses::by_cause).take(causes)
    }

    /// Whether their weights can be added or compared.
    pub fn is_same(&self, other: &Self) -> bool {
        self.unit == other.unit && canonical(&self.name) == canonical(&other.name)
    }

    pub fn period(&self) -> Option<u64> {
        self.rate?.period(self.is_clock())
    }
}

/// How stacks are walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallGraph {
    /// By tables, and by frame pointers through code that has none.
    Auto,
    FramePointers,
    Tables,
    None,
}

impl CallGraph {
    pub const ALL: [Self; 4] = [Self::Auto, Self::FramePointers, Self::Tables, Self::None];

    /// As `--call-graph` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::FramePointers => "fp",
            Self::Tables => "dwarf",
            Self::None => "none",
        }
    }
}

/// What the sampled CPUs did, by the kernel's accounting. The shares are in CPUs, on average.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub cpus: u32,
    /// Busy with the target or anything else.
    pub busy: f64,
    /// Held up by a hypervisor.
    pub stolen: f64,
}

/// rperf's own work while it sampled, in CPUs on average.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub process: f64,
    /// The sampling program, without the interrupts that run it. Tracing programs are not timed.
    pub program: f64,
}

/// The samples that are in no stack, by cause.
#[derive(Clone, Copy, Debug, Default)]
pub struct Losses {
    /// The sample needed a ring, and the ring was full.
    pub ring_full: u64,
    /// The sample was counted under an id whose record never arrived.
    pub undefined: u64,
    /// The sample was due, but the kernel never ran the program.
    pub unsampled: u64,
    /// The sample had to be followed to its end, and the table of those was full.
    pub full: u64,
    /// The sample was a page, and the kernel has moved it.
    pub moved: u64,
}

impl Losses {
    pub fn from_causes(of: impl Fn(&str) -> u64) -> Self {
        Self {
            ring_full: of("ring_full"),
            undefined: of("undefined"),
            unsampled: of("unsampled"),
            full: of("full"),
            moved: of("moved"),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            ring_full: self.ring_full.saturating_add(other.ring_full),
            undefined: self.undefined.saturating_add(other.undefined),
            unsampled: self.unsampled.saturating_add(other.unsampled),
            full: self.full.saturating_add(other.full),
            moved: self.moved.saturating_add(other.moved),
        }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            ring_full: self.ring_full.saturating_sub(other.ring_full),
            undefined: self.undefined.saturating_sub(other.undefined),
            unsampled: self.unsampled.saturating_sub(other.unsampled),
            full: self.full.saturating_sub(other.full),
            moved: self.moved.saturating_sub(other.moved),
        }
    }

    pub fn by_cause(self) -> [(&'static str, u64); 5] {
        [
            ("ring_full", self.ring_full),
            ("undefined", self.undefined),
            ("unsampled", self.unsampled),
            ("full", self.full),
            ("moved", self.moved),
        ]
    }
}
