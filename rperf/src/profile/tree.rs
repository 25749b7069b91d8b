//! The callers or the callees of a report's rows.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::query::{Amount, Frame, Summary};
use super::rows::{Context, Place, Row};

/// Where a tree has its root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// At the outer end: each level is called by the one before.
    Caller,
    /// At the row's own function: each level calls the one before.
    Callee,
}

/// The frames from a tree's root on, and the samples that have just those.
pub type Chain<'a> = (Vec<Frame<'a>>, Amount);

/// For each row, its stacks and the depth at which the row's place is in each.
pub struct Trees<'s, 'a> {
    summary: &'s Summary<'a>,
    stacks: HashMap<(Context<'a>, Place<'a>), Vec<(usize, usize)>>,
    order: Order,
}

impl<'s, 'a> Trees<'s, 'a> {
    pub fn new(summary: &'s Summary<'a>, rows: &[Row<'a>], order: Order) -> Self {
        let mut stacks: HashMap<_, Vec<(usize, usize)>> =
            rows.iter().map(|row| ((row.context, row.place), Vec::new())).collect();
        let places: Vec<Place> =
            summary.profile.locations.iter().map(|location| summary.place(location)).collect();
        for (index, (source, _)) in summary.stacks.iter().enumerate() {
            let (context, stack) = (summary.context(source), &summary.profile[source.stack]);
            let length = if summary.view.children == Some(false) { 1 } else { stack.len() };
            for (depth, location) in stack[..length].iter().enumerate() {
                let Some(own) = stacks.get_mut(&(context, places[location.0 as usize])) else {
                    continue;
                };
                // Of a recursion, the call is taken that leaves the most in the tree.
                match own.last_mut().filter(|last| last.0 == index) {
                    Some(last) if order == Order::Caller => last.1 = depth,
                    Some(_) => {}
                    None => own.push((index, depth)),
                }
            }
        }
        Self { summary, stacks, order }
    }

    /// The heaviest first.
    pub fn chains(&self, row: &Row<'a>) -> Vec<Chain<'a>> {
        let summary = self.summary;
        let mut chains: HashMap<Vec<Frame>, Amount> = HashMap::default();
        for &(index, depth) in &self.stacks[&(row.context, row.place)] {
            let (source, amount) = &summary.stacks[index];
            let stack = &summary.profile[source.stack];
            let part = match self.order {
                Order::Callee => &stack[depth..],
                Order::Caller if summary.view.children == Some(false) => stack,
                Order::Caller => &stack[..=depth],
            };
            let mut frames: Vec<Frame> = summary.frames(part, true).collect();
            if self.order == Order::Caller {
                frames.reverse();
            }
            *chains.entry(frames).or_default() += *amount;
        }
        let mut chains: Vec<Chain> = chains.into_iter().collect();
        chains
            .sort_unstable_by(|a, b| (Reverse(a.1.weight), &a.0).cmp(&(Reverse(b.1.weight), &b.0)));
        chains
    }
}
