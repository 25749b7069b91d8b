//! How many stacks are whole, and why the others are truncated.

use super::summary::Summary;
use crate::model::profile::truncation::{TRUNCATED, TRUNCATION_NAMES};
use crate::model::profile::{CallGraph, LocationId};

/// Numbers of samples.
#[derive(Default)]
pub struct Wholeness {
    /// The samples that reach the entry code of their program, loader or thread.
    pub whole: u64,
    /// The truncated samples, by [`Truncation`].
    cut: [u64; TRUNCATION_NAMES.len()],
    /// The samples that have no user stack.
    pub kernel_only: u64,
}

impl Wholeness {
    pub fn by_cause(&self) -> impl Iterator<Item = (&'static str, u64)> {
        TRUNCATION_NAMES.into_iter().zip(self.cut)
    }

    /// The share of user stacks that are whole, if there are any.
    pub fn share(&self) -> Option<f64> {
        let all = self.cut.iter().fold(self.whole as f64, |all, &cut| all + cut as f64);
        (all > 0.0).then(|| self.whole as f64 / all)
    }
}

impl Summary<'_> {
    /// All zeros unless rperf has walked the stacks.
    pub fn wholeness(&self) -> Wholeness {
        let profile = self.profile;
        let module = |&location: &LocationId| &profile[profile[location].module];
        let is_user = |at: &LocationId| !module(at).is_kernel && module(at).path != TRUNCATED;
        let mut counts = Wholeness::default();
        let is_walked = profile.header.call_graph.is_some_and(|how| how != CallGraph::None);
        for (source, amount) in self.stacks.iter().filter(|_| is_walked) {
            let count = match &profile[source.stack] {
                stack if !stack.iter().rev().any(is_user) => &mut counts.kernel_only,
                [.., root] if !is_user(root) => {
                    &mut counts.cut[profile[*root].offset as usize % TRUNCATION_NAMES.len()]
                }
                _ => &mut counts.whole,
            };
            *count = count.saturating_add(amount.samples);
        }
        counts
    }
}
