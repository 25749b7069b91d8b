//! The callers or the callees of a report's rows.

use foldhash::{HashMap, HashSet};

use super::rows::{Context, Place, Row};
use super::summary::{Amount, Frame, Summary};
use crate::model::profile::LocationId;

/// Where a tree has its root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// At the outer end: each level is called by the one before.
    Caller,
    /// At the row's own function: each level calls the one before.
    Callee,
}

/// The frames from a tree's root on, as indexes into [`Trees::frames`], and the samples that have
/// just those.
pub type Chain = (Vec<u32>, Amount);

/// For each row, its stacks and the depth at which the row's place is in each.
pub struct Trees<'s, 'a> {
    summary: &'s Summary<'a>,
    stacks: HashMap<(Context<'a>, Place<'a>), Vec<(usize, usize)>>,
    order: Order,
    /// The summary's frames in order, and the places there of each location's, which compare quickly.
    pub frames: Vec<Frame<'a>>,
    ranks: Vec<Vec<u32>>,
}

impl<'s, 'a> Trees<'s, 'a> {
    /// A row below `threshold` percent gets none.
    pub fn new(summary: &'s Summary<'a>, rows: &[Row<'a>], order: Order, threshold: f64) -> Self {
        let amount =
            |row: &Row| if summary.view.children == Some(false) { row.own } else { row.total };
        let rows = || rows.iter().filter(|row| amount(row).percent_of(summary.total) >= threshold);
        let mut stacks: HashMap<_, Vec<(usize, usize)>> =
            rows().map(|row| ((row.context, row.place), Vec::new())).collect();
        let wanted: HashSet<Place> = rows().map(|row| row.place).collect();
        let places: Vec<Option<&Place>> =
            summary.profile.locations.iter().map(|at| wanted.get(&summary.place(at))).collect();
        for (index, (source, _)) in summary.stacks.iter().enumerate() {
            let (context, stack) = (summary.context(source), &summary.profile[source.stack]);
            let frames = if summary.view.children == Some(false) { 1 } else { stack.len() };
            for (depth, location) in stack[..frames].iter().enumerate() {
                let Some(found) =
                    places[location.0 as usize].and_then(|it| stacks.get_mut(&(context, *it)))
                else {
                    continue;
                };
                // Of a recursion, the call is taken that leaves the most in the tree.
                match found.last_mut().filter(|latest| latest.0 == index) {
                    Some(latest) if order == Order::Caller => latest.1 = depth,
                    Some(_) => {}
                    None => found.push((index, depth)),
                }
            }
        }
        let mut sorted: Vec<(Frame, usize)> = summary.frames.iter().copied().zip(0..).collect();
        sorted.sort_unstable();
        let mut ranks = vec![0; sorted.len()];
        for (rank, &(_, id)) in (0..).zip(&sorted) {
            ranks[id] = rank;
        }
        let frames = sorted.into_iter().map(|(frame, _)| frame).collect();
        let of_location = |at: u32| {
            summary.frame_ids(&[LocationId(at)], true).map(|id| ranks[id as usize]).collect()
        };
        let ranks = (0..places.len() as u32).map(of_location).collect();
        Self { summary, stacks, order, frames, ranks }
    }

    /// In the order of their frames.
    pub fn chains(&self, row: &Row<'a>) -> Vec<Chain> {
        let summary = self.summary;
        let mut chains: HashMap<Vec<u32>, Amount> = HashMap::default();
        for &(index, depth) in self.stacks.get(&(row.context, row.place)).into_iter().flatten() {
            let (source, amount) = &summary.stacks[index];
            let stack = &summary.profile[source.stack];
            let part = match self.order {
                Order::Callee => &stack[depth..],
                Order::Caller if summary.view.children == Some(false) => stack,
                Order::Caller => &stack[..=depth],
            };
            let mut ranks: Vec<u32> = Vec::with_capacity(part.len());
            for location in part {
                ranks.extend(&self.ranks[location.0 as usize]);
            }
            if self.order == Order::Caller {
                ranks.reverse();
            }
            *chains.entry(ranks).or_default() += *amount;
        }
        let mut chains: Vec<Chain> = chains.into_iter().collect();
        chains.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        chains
    }
}
