//! Collects a runtime's frames in a stack's record, and sends their functions.

use rperf_common::runtime::{FrameSink, FunctionRecord};

use crate::ring::{self, CpuRing};
use crate::stack::record::StackRecord;

pub struct KernelFrames<'a> {
    pub stack: &'a mut StackRecord,
    pub ring: &'a mut CpuRing,
}

impl FrameSink for KernelFrames<'_> {
    #[inline(always)]
    fn knows(&self, function: u64) -> bool {
        ring::is_known(function)
    }

    #[inline(always)]
    fn define(&mut self, record: &FunctionRecord) -> bool {
        self.ring.define(record.head.id, record, record.size()).is_ok()
    }

    #[inline(always)]
    fn push(&mut self, function: u64, position: u64) {
        self.stack.push(function);
        self.stack.push(position);
    }
}
