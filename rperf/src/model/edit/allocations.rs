//! Makes the stacks of a profile of memory start at the code that asked for it.

use crate::model::profile::memory::PRELOADED;
use crate::model::profile::{LocationId, Profile, Role};
use crate::model::wait::WaitSites;

impl Profile {
    /// Removes the preloaded library's frames, and the wrappers that are inlined where the user's code allocates.
    pub(super) fn remove_allocators(&mut self) {
        let is_added: Vec<bool> =
            self.locations.iter().map(|at| self[at.module].name().starts_with(PRELOADED)).collect();
        for stack in &mut self.stacks {
            let kept: Box<[_]> =
                stack.iter().copied().filter(|at| !is_added[at.0 as usize]).collect();
            if !kept.is_empty() {
                *stack = kept;
            }
        }
        let sites = WaitSites::of(self);
        let sites: Vec<_> = self.stacks.iter().filter_map(|stack| sites.own_site(stack)).collect();
        for site in sites {
            let lines = &mut self.locations[site.location.0 as usize].lines;
            lines.drain(..lines.iter().position(|it| it.function == site.function).unwrap_or(0));
        }
    }

    /// For each stack, how many of its innermost frames the user's code has called.
    pub(super) fn depths_of_allocators(&self) -> Vec<usize> {
        let sites = WaitSites::of(self);
        // A runtime's frames that are missing may be the very ones that allocated.
        let is_known = |at: &&LocationId| !matches!(self[self[**at].module].role, Role::Missing(_));
        let depth = |stack: &[LocationId]| {
            sites
                .own_site(stack)
                .map_or(0, |site| stack[..site.depth].iter().take_while(is_known).count())
        };
        self.stacks.iter().map(|stack| depth(stack)).collect()
    }
}
