//! A sample on its way from the kernel's addresses to a slice.

use std::rc::Rc;

use rperf_common::record::Sleep;
use rperf_common::unwind::directory::CodeMapping;
use rperf_common::unwind::{Frame, WalkEnd};

use crate::base::units::{Cpu, Timestamp};
use crate::binary::address_space::AddressSpace;
use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::binary::unwind::{StackCopy, marker};
use crate::model::profile::missing::Missing;
use crate::model::profile::{EventId, Thread};
use crate::runtime::stack::RuntimeStack;

/// Samples of one stack, whose addresses have been turned into files and offsets.
pub struct Located {
    /// Zero, unless the capture counts several tracepoints apart.
    pub event: EventId,
    pub frames: CallChain,
    /// The frames of its thread's runtime, until [`Self::ended`] merges them with the others.
    pub runtime: RuntimeFrames,
    /// The time of the first sample, and of the last.
    pub time: Timestamp,
    pub last: Timestamp,
    pub thread: Rc<Thread>,
    pub cpu: Option<Cpu>,
    /// Zero for a deferred stack, whose id is then in `weight`.
    pub count: u64,
    pub weight: u64,
}

#[derive(Clone)]
pub enum RuntimeFrames {
    /// The cause matters only if the stack turns out to run through an interpreter.
    Unwalked(Missing),
    Walked(Rc<RuntimeStack>),
}

impl Located {
    pub fn one(frames: CallChain, time: Timestamp, thread: Thread, cpu: Cpu, weight: u64) -> Self {
        let runtime = RuntimeFrames::Unwalked(Missing::NoAccess);
        Self {
            event: EventId(0),
            frames,
            runtime,
            time,
            last: time,
            thread: thread.into(),
            cpu: Some(cpu),
            count: 1,
            weight,
        }
    }

    /// Completes the sample once its walk has ended.
    #[must_use]
    pub fn ended(mut self, ending: WalkEnd) -> Self {
        if self.frames.runs().any(|(code, _)| matches!(code, Code::Anonymous(Some(_)))) {
            let dated = self.frames.addresses().map(|mut address| {
                if let Code::Anonymous(Some(jit)) = &mut address.code {
                    jit.date(address.offset, self.time, self.last);
                }
                address.in_dump(&(self.time..=self.last)).unwrap_or(address)
            });
            self.frames = dated.collect();
        }
        let is_whole = ending == WalkEnd::Whole;
        match &self.runtime {
            RuntimeFrames::Walked(stack) => stack.merge_into(&mut self.frames, is_whole),
            RuntimeFrames::Unwalked(cause) => {
                RuntimeStack::unwalked(*cause).merge_into(&mut self.frames, is_whole);
            }
        }
        self.frames.extend(marker(ending));
        if self.frames.is_empty() {
            self.frames.extend([Address::of(Code::Kernel)]);
        }
        self
    }
}

/// A sample whose user stack is still to be walked.
pub struct Unfinished {
    pub sample: Located,
    pub frame: Frame,
    /// The mapping of the frame's code, if the kernel began the walk.
    pub mapping: CodeMapping,
    pub stack: StackCopy,
    /// The process's code at the time of the sample, however long the walk waits.
    pub space: Rc<AddressSpace>,
    /// Identifies the process and its program, as the kernel's side does if there is one.
    pub program: u64,
    /// If the thread may still be asleep with this stack.
    pub sleep: Option<Sleep>,
}
