//! Tells the idle loop from the work that interrupts it.

use super::{Profile, StackId};

/// The starts of the names of the functions through which work reaches an idle CPU.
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
    /// Drops the idle tasks' samples, except those in an interrupt or a softirq. A tracepoint keeps all its hits.
    pub fn remove_idle_loop(&mut self) {
        let is_work = |stack: StackId| {
            let mut names = self[stack].iter().map(|&location| &self[self[location].symbol()].name);
            names.any(|name| WORK.iter().any(|start| name.starts_with(start)))
        };
        let kept: Vec<bool> = self
            .samples()
            .map(|sample| {
                let is_timed = self.events[usize::from(sample.event.0)].rate.is_some();
                !(self[sample.thread].is_idle && is_timed) || is_work(sample.stack)
            })
            .collect();
        let mut kept = kept.into_iter();
        for slice in &mut self.slices {
            slice.samples.retain(|_| kept.next() == Some(true));
        }
    }
}
