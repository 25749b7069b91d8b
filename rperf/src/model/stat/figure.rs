//! The values of metrics, and what the top-down method makes of them.

/// What became of a core's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Retiring,
    BadSpeculation,
    FrontEnd,
    BackEnd,
    Sibling,
    Heavy,
    Light,
    Mispredicts,
    MachineClears,
    FetchLatency,
    FetchBandwidth,
    MemoryBound,
    CoreBound,
}

impl Category {
    pub fn parent(self) -> Option<Self> {
        match self {
            Self::Heavy | Self::Light => Some(Self::Retiring),
            Self::Mispredicts | Self::MachineClears => Some(Self::BadSpeculation),
            Self::FetchLatency | Self::FetchBandwidth => Some(Self::FrontEnd),
            Self::MemoryBound | Self::CoreBound => Some(Self::BackEnd),
            _ => None,
        }
    }

    pub fn level(self) -> usize {
        1 + usize::from(self.parent().is_some())
    }

    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    #[rustfmt::skip]
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Retiring => ("retiring", "the core does useful work, so only fewer instructions would be faster"),
            Self::BadSpeculation => ("bad_speculation", "the core guesses wrong and throws its work away"),
            Self::FrontEnd => ("frontend_bound", "the core waits for instructions to be fetched and decoded"),
            Self::BackEnd => ("backend_bound", "the core waits for memory or for busy execution units"),
            Self::Sibling => ("smt_contention", "the core is running its other hardware thread"),
            Self::Heavy => ("heavy_operations", "instructions that take several operations or microcode"),
            Self::Light => ("light_operations", "simple instructions"),
            Self::Mispredicts => ("branch_mispredicts", "mispredicted branches"),
            Self::MachineClears => ("machine_clears", "restarts of the pipeline, as when threads share a cache line"),
            Self::FetchLatency => ("fetch_latency", "misses in the instruction cache or its TLB, and changes of path"),
            Self::FetchBandwidth => ("fetch_bandwidth", "code that decodes too slowly"),
            Self::MemoryBound => ("memory_bound", "waits for the caches and memory"),
            Self::CoreBound => ("core_bound", "busy execution units and chains of dependent instructions"),
        }
    }
}

/// One metric's value.
#[derive(Clone, Debug)]
pub struct Figure {
    pub name: String,
    /// `None` if an event of its formula was not counted. A share is in percent.
    pub value: Option<f64>,
    pub is_share: bool,
    pub category: Option<Category>,
}

/// The figures of one slot, cgroup and kind of core.
#[derive(Clone, Debug)]
pub struct Figures {
    pub slot: usize,
    pub cgroup: Option<String>,
    pub pmu: Option<String>,
    pub all: Vec<Figure>,
}

/// How far from 100% the first level may be because its groups were counted at different times.
const SKEW: f64 = 10.0;

impl Figures {
    /// The categories below `parent`, or those of the first level, if all of them have a value.
    pub fn parts(&self, parent: Option<Category>) -> Option<Vec<(Category, f64)>> {
        let own = self.all.iter().filter_map(|it| Some((it.category?, it.value)));
        let own = own.filter(|(category, _)| category.parent() == parent);
        own.map(|(category, value)| Some((category, value?))).collect()
    }

    /// The sum of the first level, if it was asked for whole and was counted.
    pub fn total(&self) -> Option<f64> {
        let parts = self.parts(None).filter(|parts| parts.len() >= 4)?;
        Some(parts.iter().map(|(_, value)| value).sum())
    }

    pub fn adds_up(&self) -> bool {
        self.total().is_some_and(|total| (total - 100.0).abs() <= SKEW)
    }

    /// Makes the top-down shares add up to 100%, unless they are too far off to be believed.
    pub fn normalise(&mut self) {
        let Some(parts) = self.parts(None).filter(|_| self.adds_up()) else { return };
        let total: f64 = parts.iter().map(|(_, value)| value.max(0.0)).sum();
        for figure in self.all.iter_mut().filter(|figure| figure.category.is_some()) {
            figure.value = figure.value.map(|value| value.max(0.0) * 100.0 / total);
        }
    }
}
