//! Separates a KVM guest's time from the host's work around it.

use crate::model::profile::{GUEST, LocationId, Profile, TRUNCATED};

impl Profile {
    /// A sample of a guest arrives with [`GUEST`] on top of the host's frames. Those frames only
    /// show where the host took the interrupt, so they are dropped. But if the host was handling
    /// another interrupt, the sample is the host's.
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
