//! What `rperf list` shows.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    Vendor,
    Metric,
    /// A way to write an event, not a name.
    Raw,
    Breakpoint,
    Tracepoint,
    Usdt,
    Function,
    /// What `rperf hist` has ready.
    Histogram,
}

pub struct ListedEvent {
    pub kind: EventKind,
    pub name: String,
    pub aliases: Vec<String>,
    /// A metric's group.
    pub group: Option<&'static str>,
    /// Whether this user can open it here.
    pub is_available: bool,
    pub meaning: String,
    /// Like `type=4,config=0x3c`. A form of syntax has none, nor has an event that needs further terms.
    pub encoding: Option<String>,
    /// What one count is worth, like `1e-6 msec`.
    pub scale_unit: Option<String>,
    /// A PMU event's definition, or the declarations of a tracepoint's fields.
    pub details: Vec<String>,
}

pub fn entry(kind: EventKind, name: String, meaning: &str) -> ListedEvent {
    ListedEvent {
        kind,
        name,
        aliases: Vec::new(),
        group: None,
        is_available: false,
        meaning: meaning.to_owned(),
        encoding: None,
        scale_unit: None,
        details: Vec::new(),
    }
}
