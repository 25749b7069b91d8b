//! The functions that call one, and those that it calls.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::summary::{Amount, ShownFrame, Summary};
use crate::model::profile::FunctionId;

/// A function's callers and callees, the heaviest first. A recursive stack counts once for each.
#[derive(Default)]
pub struct Relatives<'a> {
    pub callers: Vec<(ShownFrame<'a>, Amount)>,
    pub callees: Vec<(ShownFrame<'a>, Amount)>,
    pub own: Amount,
    pub total: Amount,
}

impl<'a> Summary<'a> {
    /// The callers and callees of the wanted symbols. Inlined functions are not listed.
    pub fn relatives(&self, is_wanted: impl Fn(&ShownFrame) -> bool) -> Relatives<'a> {
        let profile = self.profile;
        let functions = (0..profile.functions.len() as u32).map(FunctionId);
        let wanted: Vec<bool> = functions.map(|it| is_wanted(&self.frame(it, false))).collect();
        let mut sums: [HashMap<ShownFrame, Amount>; 2] = Default::default();
        let mut found = Relatives::default();
        for (source, amount) in &self.stacks {
            let stack = &profile[source.stack];
            let symbol = |depth: usize| Some(profile[*stack.get(depth)?].symbol());
            let is_here = |depth: &usize| symbol(*depth).is_some_and(|it| wanted[it.0 as usize]);
            let depths: Vec<usize> = (0..stack.len()).filter(is_here).collect();
            let Some(&innermost) = depths.first() else { continue };
            found.total += *amount;
            found.own += if innermost == 0 { *amount } else { Amount::default() };
            for (sums, step) in sums.iter_mut().zip([1, -1]) {
                let beside = depths.iter().filter_map(|it| symbol(it.checked_add_signed(step)?));
                let mut frames: Vec<ShownFrame> = beside.map(|it| self.frame(it, false)).collect();
                frames.sort_unstable();
                frames.dedup();
                for frame in frames {
                    *sums.entry(frame).or_default() += *amount;
                }
            }
        }
        [found.callers, found.callees] = sums.map(|sums| {
            let mut sums: Vec<(ShownFrame, Amount)> = sums.into_iter().collect();
            sums.sort_unstable_by_key(|&(frame, amount)| (Reverse(amount.weight), frame));
            sums
        });
        found
    }
}
