//! How far stacks reach.

use super::summary::Summary;
use crate::model::profile::truncation::{CUT_NAMES, TRUNCATED};
use crate::model::profile::{CallGraph, LocationId};

/// Numbers of samples.
#[derive(Default)]
pub struct Wholeness {
    /// Those that reach the entry code of their program, loader or thread.
    pub whole: u64,
    /// By [`Cut`].
    cut: [u64; CUT_NAMES.len()],
    /// Those that have no user stack to reach it by.
    pub kernel_only: u64,
}

impl Wholeness {
    pub fn by_cause(&self) -> impl Iterator<Item = (&'static str, u64)> {
        CUT_NAMES.into_iter().zip(self.cut)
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
                    &mut counts.cut[profile[*root].offset as usize % CUT_NAMES.len()]
                }
                _ => &mut counts.whole,
            };
            *count = count.saturating_add(amount.samples);
        }
        counts
    }
}
