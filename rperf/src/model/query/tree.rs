//! The callers or the callees of a report's rows.

use foldhash::{HashMap, HashSet};

use super::rows::{CodeKey, Row, TaskKey};
use super::summary::{Amount, ShownFrame, Summary};
use crate::model::profile::LocationId;

/// Where a tree has its root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// At the outermost frame: each level is called by the one before.
    Caller,
    /// At the row's own function: each level calls the one before.
    Callee,
}

/// A path from a tree's root, as indexes into [`Trees::frames`], and the samples with exactly that
/// path.
pub type Chain = (Vec<u32>, Amount);

/// For each row, its stacks and the depth of the row's code in each.
pub struct Trees<'s, 'a> {
    summary: &'s Summary<'a>,
    stacks: HashMap<(TaskKey<'a>, CodeKey<'a>), Vec<(usize, usize)>>,
    order: Order,
    /// The summary's frames, sorted. `ranks` has each location's indexes here, which compare
    /// quickly.
    pub frames: Vec<ShownFrame<'a>>,
    ranks: Vec<Vec<u32>>,
}

impl<'s, 'a> Trees<'s, 'a> {
    /// A row below `threshold` percent gets no tree.
    pub fn new(summary: &'s Summary<'a>, rows: &[Row<'a>], order: Order, threshold: f64) -> Self {
        let amount =
            |row: &Row| if summary.view.children == Some(false) { row.own } else { row.total };
        let rows = || rows.iter().filter(|row| amount(row).percent_of(summary.total) >= threshold);
        let mut stacks: HashMap<_, Vec<(usize, usize)>> =
            rows().map(|row| ((row.context, row.code), Vec::new())).collect();
        let wanted: HashSet<CodeKey> = rows().map(|row| row.code).collect();
        let code_keys: Vec<Option<&CodeKey>> =
            summary.profile.locations.iter().map(|at| wanted.get(&summary.code(at))).collect();
        for (index, (source, _)) in summary.stacks.iter().enumerate() {
            let (context, stack) = (summary.context(source), &summary.profile[source.stack]);
            let frames = if summary.view.children == Some(false) { 1 } else { usize::MAX };
            let site = summary.row_site(source).map(|it| (it.depth, Some(summary.site_code(it))));
            let codes = stack.iter().map(|at| code_keys[at.0 as usize].copied()).enumerate();
            let codes = site.into_iter().chain(codes.skip(site.map_or(0, |(depth, _)| depth)));
            for (depth, code) in codes.take(frames) {
                let Some(found) = code.and_then(|it| stacks.get_mut(&(context, it))) else {
                    continue;
                };
                // In a recursion, take the call that leaves the most frames in the tree.
                match found.last_mut().filter(|latest| latest.0 == index) {
                    Some(latest) if order == Order::Caller => latest.1 = depth,
                    Some(_) => {}
                    None => found.push((index, depth)),
                }
            }
        }
        let mut sorted: Vec<(ShownFrame, usize)> =
            summary.frames.iter().copied().zip(0..).collect();
        sorted.sort_unstable();
        let mut ranks = vec![0; sorted.len()];
        for (rank, &(_, id)) in (0..).zip(&sorted) {
            ranks[id] = rank;
        }
        let frames = sorted.into_iter().map(|(frame, _)| frame).collect();
        let of_location = |at: u32| {
            summary.frame_ids(&[LocationId(at)], true).map(|id| ranks[id as usize]).collect()
        };
        let ranks = (0..code_keys.len() as u32).map(of_location).collect();
        Self { summary, stacks, order, frames, ranks }
    }

    /// The row's chains, in the order of their frames.
    pub fn chains(&self, row: &Row<'a>) -> Vec<Chain> {
        let summary = self.summary;
        let mut chains: HashMap<Vec<u32>, Amount> = HashMap::default();
        for &(index, depth) in self.stacks.get(&(row.context, row.code)).into_iter().flatten() {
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
