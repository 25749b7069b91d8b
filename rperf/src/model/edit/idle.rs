//! Separates the idle loop from the work that interrupts it.

use crate::model::profile::{LocationId, Profile};

/// Prefixes of the kernel functions through which work reaches an idle CPU.
const WORK: &[&str] = &[
    "asm_common_interrupt",
    "asm_sysvec_",
    "asm_fred_entrypoint_kernel",
    "asm_exc_",
    "exc_xen_hypervisor_callback",
    "el1h_64_irq",
    "el1h_64_fiq",
    "handle_softirqs",
    "__do_softirq",
    "flush_smp_call_function_queue",
];

impl Profile {
    /// Whether the frames are in an interrupt handler or a softirq.
    pub(super) fn is_in_interrupt(&self, frames: &[LocationId]) -> bool {
        let mut names = frames.iter().map(|&location| &self[self[location].symbol()].name);
        names.any(|name| WORK.iter().any(|start| name.starts_with(start)))
    }

    /// Drops the idle tasks' samples, except those in an interrupt or a softirq. A tracepoint keeps all its hits.
    pub fn remove_idle_loop(&mut self) {
        let kept: Vec<bool> = self
            .samples()
            .map(|sample| {
                let is_timed = self.events[usize::from(sample.event.0)].rate.is_some();
                !(self[sample.thread].is_idle && is_timed)
                    || self.is_in_interrupt(&self[sample.stack])
            })
            .collect();
        let mut kept = kept.into_iter();
        for slice in &mut self.slices {
            slice.samples.retain(|_| kept.next() == Some(true));
        }
    }
}
