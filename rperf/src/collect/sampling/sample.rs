//! A sample on its way from the kernel's addresses to a slice.

use std::rc::Rc;

use rperf_common::unwind::directory::CodeMapping;
use rperf_common::unwind::{Frame, WalkEnd};

use crate::base::units::{Cpu, Timestamp};
use crate::binary::address_space::AddressSpace;
use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::binary::unwind::{StackCopy, marker};
use crate::model::profile::Thread;

/// Samples of one stack, whose addresses have been turned into files and offsets.
pub struct Located {
    pub frames: CallChain,
    /// The time of the first sample, and of the last.
    pub time: Timestamp,
    pub last: Timestamp,
    pub thread: Rc<Thread>,
    pub cpu: Option<Cpu>,
    /// Zero for a deferred stack, whose id is then in `weight`.
    pub count: u64,
    pub weight: u64,
}

impl Located {
    pub fn one(frames: CallChain, time: Timestamp, thread: Thread, cpu: Cpu, weight: u64) -> Self {
        Self { frames, time, last: time, thread: thread.into(), cpu: Some(cpu), count: 1, weight }
    }

    /// Completes the sample once its walk has ended.
    #[must_use]
    pub fn ended(mut self, ending: WalkEnd) -> Self {
        if self.frames.runs().any(|(code, _)| matches!(code, Code::Anonymous(Some(_)))) {
            let dated = self.frames.addresses().map(|mut address| {
                if let Code::Anonymous(Some(jit)) = &mut address.code {
                    jit.date(address.offset, self.time, self.last);
                }
                address
            });
            self.frames = dated.collect();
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
}
