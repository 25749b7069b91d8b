//! The functions that call one, and those that it calls.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::summary::{Amount, Frame, Summary};
use crate::model::profile::FunctionId;

/// Each stack counts once for a relative, however often it has that call. The heaviest come first.
#[derive(Default)]
pub struct Relatives<'a> {
    pub callers: Vec<(Frame<'a>, Amount)>,
    pub callees: Vec<(Frame<'a>, Amount)>,
    pub own: Amount,
    pub total: Amount,
}

impl<'a> Summary<'a> {
    /// They are symbols, as rows are.
    pub fn relatives(&self, is_wanted: impl Fn(&Frame) -> bool) -> Relatives<'a> {
        let profile = self.profile;
        let functions = (0..profile.functions.len() as u32).map(FunctionId);
        let wanted: Vec<bool> = functions.map(|it| is_wanted(&self.frame(it, false))).collect();
        let mut sums: [HashMap<Frame, Amount>; 2] = Default::default();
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
                let mut frames: Vec<Frame> = beside.map(|it| self.frame(it, false)).collect();
                frames.sort_unstable();
                frames.dedup();
                for frame in frames {
                    *sums.entry(frame).or_default() += *amount;
                }
            }
        }
        [found.callers, found.callees] = sums.map(|sums| {
            let mut sums: Vec<(Frame, Amount)> = sums.into_iter().collect();
            sums.sort_unstable_by_key(|&(frame, amount)| (Reverse(amount.weight), frame));
            sums
        });
        found
    }
}
