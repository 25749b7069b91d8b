//! A profile: stacks of named locations, and their samples by thread and time slice.

pub mod embedded_code;
mod frames;
mod header;
pub mod map;
pub mod memory;
pub mod missing;
pub mod names;
pub mod rate;
pub mod service;
mod slice;
mod tables;
pub mod task;
pub mod truncation;

use std::ops::Index;
use std::time::Duration;

use self::embedded_code::EmbeddedCode;
pub use self::frames::NamedFrame;
pub use self::header::{COUNT, CallGraph, Cost, Event, Header, Losses, NANOSECONDS, Usage};
pub use self::slice::{Bound, MOST_TIMED, Slice};
pub use self::tables::{
    EventId, Function, FunctionId, GUEST, KERNEL, Line, Location, LocationId, Module, ModuleId,
    NO_STACK, Offset, PackedCpu, Role, Sample, StackId, Thread, ThreadId, ThreadState, VDSO,
    WOKEN_BY, Waker, is_named_after, kernel_module_name,
};
use self::task::Task;
pub use self::truncation::{TRUNCATED, Truncation};

/// The most events that are sampled at once, since each has its own programs, rings and tables in the
/// kernel. Tracepoints can share them.
pub const MOST_EVENTS: usize = 8;

#[derive(Clone, Default)]
pub struct Profile {
    pub header: Header,
    /// Empty only while the profile is being built.
    pub events: Vec<Event>,
    pub modules: Vec<Module>,
    pub functions: Vec<Function>,
    pub locations: Vec<Location>,
    /// Each has its leaf first, and is never empty.
    pub stacks: Vec<Box<[LocationId]>>,
    /// While interpreters' own frames are folded, each stack as it was, or nothing if it is the same.
    /// Else empty.
    pub unfolded: Vec<Box<[LocationId]>>,
    pub threads: Vec<Thread>,
    pub slices: Vec<Slice>,
    /// Empty if the profile does not know them.
    pub tasks: Vec<Task>,
    /// The code of the hottest functions.
    pub embedded_code: Vec<EmbeddedCode>,
}

impl Profile {
    /// Whether it was taken with `--memory`.
    pub fn is_of_memory(&self) -> bool {
        self.events.first().is_some_and(|event| event.memory().is_some())
    }

    /// The end of the last slice.
    pub fn end(&self) -> Duration {
        self.slices.last().map_or(Duration::ZERO, |slice| slice.time.end)
    }

    /// The index of a location's instruction in `code`, if it lies there.
    pub fn index_in(&self, code: &EmbeddedCode, location: &Location) -> Option<usize> {
        let index = location.offset.checked_sub(code.offset)? as usize;
        (index < code.code.len() && self[location.module] == code.module).then_some(index)
    }

    /// Whether any sample has its own time.
    pub fn has_timeline(&self) -> bool {
        self.slices.iter().rev().any(Slice::has_times)
    }

    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.slices.iter().flat_map(|slice| &slice.samples)
    }
}

macro_rules! index_by {
    ($($id:ident: $table:ident of $item:ty;)*) => {$(
        impl Index<$id> for Profile {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0 as usize]
            }
        }
    )*};
}

index_by! {
    ModuleId: modules of Module;
    FunctionId: functions of Function;
    LocationId: locations of Location;
    StackId: stacks of [LocationId];
    ThreadId: threads of Thread;
}
