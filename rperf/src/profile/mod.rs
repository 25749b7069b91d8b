//! The model behind every report, its queries, and its file format. Nothing here needs privilege.

mod idle;
pub mod pprof;
pub mod query;
mod wholeness;

use std::ops::{Index, Range};
use std::time::{Duration, SystemTime};

pub use self::wholeness::{Cut, TRUNCATED};
use crate::event::Rate;
use crate::units::{Cpu, Pid};

pub struct Profile {
    pub header: Header,
    pub modules: Vec<Module>,
    pub functions: Vec<Function>,
    pub locations: Vec<Location>,
    /// Each has its leaf first, and is never empty.
    pub stacks: Vec<Box<[LocationId]>>,
    pub threads: Vec<Thread>,
    pub slices: Vec<Slice>,
}

pub struct Header {
    pub event: String,
    /// Whether weights are nanoseconds.
    pub is_clock: bool,
    pub rate: Rate,
    pub call_graph: CallGraph,
    pub target: String,
    pub started: SystemTime,
    pub duration: Duration,
    pub usage: Usage,
    /// Whether the idle loop's samples are kept.
    pub with_idle: bool,
    pub lost: Losses,
}

impl Header {
    /// The kernel's accounts are in hundredths of a second, which say little of a short run.
    pub fn reliable_usage(&self) -> Option<Usage> {
        (self.duration >= Duration::from_millis(100)).then_some(self.usage)
    }

    /// The unit of the weights.
    pub fn unit(&self) -> &'static str {
        if self.is_clock { "nanoseconds" } else { "count" }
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

/// The samples that are in no stack, by cause.
#[derive(Clone, Copy, Debug, Default)]
pub struct Losses {
    /// They needed a ring, and it was full.
    pub ring_full: u64,
    /// They were counted under an id whose record never arrived.
    pub undefined: u64,
    /// The event went by, but the kernel never ran the program.
    pub unsampled: u64,
}

impl Losses {
    pub fn by_cause(self) -> [(&'static str, u64); 3] {
        [
            ("ring_full", self.ring_full),
            ("undefined", self.undefined),
            ("unsampled", self.unsampled),
        ]
    }
}

/// An executable, a library, the kernel, or code with no file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    /// A path, or a name in brackets.
    pub path: String,
    /// In hexadecimal. Empty if it has none.
    pub build_id: String,
    pub is_kernel: bool,
}

impl Module {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub module: ModuleId,
    /// As shown. For code with no symbol, it tells the place.
    pub name: String,
    /// As in the symbol table or DWARF. Empty for code with no symbol.
    pub mangled: String,
    pub source_file: String,
    /// The offset of its symbol in the module, which tells apart functions of one name. Zero for
    /// an inlined function.
    pub start: u64,
}

/// An instruction.
pub struct Location {
    pub module: ModuleId,
    pub offset: u64,
    /// The functions inlined here, innermost first, then the symbol that holds it. Never empty.
    pub lines: Vec<Line>,
}

impl Location {
    pub fn symbol(&self) -> FunctionId {
        self.lines[self.lines.len() - 1].function
    }
}

#[derive(Clone, Copy)]
pub struct Line {
    pub function: FunctionId,
    /// Zero if it is not known.
    pub number: u32,
}

/// A thread under one name and in one cgroup.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub pid: Pid,
    pub tid: Pid,
    pub comm: String,
    pub cgroup: Option<String>,
    pub is_idle: bool,
}

pub struct Slice {
    /// From the start of the profile.
    pub time: Range<Duration>,
    pub samples: Vec<Sample>,
}

impl Slice {
    /// Adds up those of `samples` that are alike.
    pub fn new(time: Range<Duration>, mut samples: Vec<Sample>) -> Self {
        let key = |sample: &Sample| (sample.thread, sample.cpu, sample.stack);
        samples.sort_unstable_by_key(key);
        samples.dedup_by(|next, sum| {
            let alike = key(next) == key(sum);
            if alike {
                sum.count += next.count;
                sum.weight += next.weight;
            }
            alike
        });
        samples.shrink_to_fit();
        Self { time, samples }
    }
}

/// The samples of one stack, thread and CPU in a slice.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub stack: StackId,
    pub thread: ThreadId,
    pub cpu: Cpu,
    pub count: u64,
    /// The sum of their periods.
    pub weight: u64,
}

impl Profile {
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.slices.iter().flat_map(|slice| &slice.samples)
    }
}

/// Declares an index into one of a profile's tables.
macro_rules! ids {
    ($($id:ident: $table:ident of $item:ty;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub u32);

        impl Index<$id> for Profile {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0 as usize]
            }
        }
    )*};
}

ids! {
    ModuleId: modules of Module;
    FunctionId: functions of Function;
    LocationId: locations of Location;
    StackId: stacks of [LocationId];
    ThreadId: threads of Thread;
}
