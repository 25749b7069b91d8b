//! Tells the time of a KVM guest from the host's work around it.

use crate::model::profile::{GUEST, LocationId, Profile, TRUNCATED};

impl Profile {
    /// A sample that was taken while a guest had the CPU comes with [`GUEST`] over the host's frames.
    /// Those tell only where the host took the interrupt, unless it was at work in another by then.
    pub fn settle_guest_frames(&mut self) {
        if !self.modules.iter().any(|module| module.path == GUEST) {
            return;
        }
        let module = |at: &LocationId| &self[self[*at].module];
        let settled = self.stacks.iter().map(|stack| match &stack[..] {
            [leaf, host @ ..] if module(leaf).path == GUEST && self.is_in_interrupt(host) => {
                host.into()
            }
            [leaf, host @ ..] if module(leaf).path == GUEST => {
                let is_hosts =
                    |at: &&LocationId| module(at).is_kernel || module(at).path == TRUNCATED;
                [leaf].into_iter().chain(host.iter().skip_while(is_hosts)).copied().collect()
            }
            _ => stack.clone(),
        });
        self.stacks = settled.collect();
    }
}
