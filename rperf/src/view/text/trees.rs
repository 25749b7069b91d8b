//! The callers or callees below a row, in perf's shapes.

use std::cmp::Reverse;
use std::io;

use super::layout::{Graph, GraphShape, Print, RowFigure};
use crate::base::text::printable;
use crate::model::query::summary::{Amount, ShownFrame};
use crate::model::query::tree::Chain;
use crate::view::folded;

const MARGIN: &str = "            ";

impl Graph {
    fn show(&self, amount: Amount, whole: Amount) -> String {
        match self.figure {
            RowFigure::Percent => format!("{:.2}%", amount.percent_of(whole)),
            RowFigure::Period => amount.weight.to_string(),
            RowFigure::Count => amount.samples.to_string(),
        }
    }
}

/// `chains` are in the order of their frames.
pub fn write(
    chains: &[Chain],
    all: &[ShownFrame],
    total: Amount,
    graph: &Graph,
    print: Print,
) -> io::Result<()> {
    let mut heavy: Vec<&Chain> =
        chains.iter().filter(|(_, amount)| amount.percent_of(total) >= graph.threshold).collect();
    heavy.sort_by_key(|(_, amount)| Reverse(amount.weight));
    let heavy = heavy.into_iter();
    let lines: Box<dyn Iterator<Item = String>> = match graph.shape {
        GraphShape::Folded => Box::new(heavy.map(|(frames, amount)| {
            let frames: Vec<String> =
                frames.iter().map(|&it| folded::frame(&all[it as usize])).collect();
            format!("{} {}", graph.show(*amount, total), frames.join(";"))
        })),
        GraphShape::Flat => Box::new(heavy.flat_map(|(frames, amount)| {
            let frames =
                frames.iter().map(|&it| format!("{MARGIN}    {}", name(&all[it as usize])));
            [format!("{MARGIN}{}", graph.show(*amount, total))].into_iter().chain(frames)
        })),
        GraphShape::Graph | GraphShape::Fractal => Box::new(tree(chains, all, total, graph)),
    };
    let mut lines = lines.take(graph.most_lines).peekable();
    let has_margin = lines.peek().is_some() && graph.shape != GraphShape::Folded;
    lines.chain(has_margin.then(String::new)).try_for_each(|line| print(&line))
}

fn name(frame: &ShownFrame) -> String {
    format!("{}{}", printable(frame.name), if frame.is_inlined { " (inlined)" } else { "" })
}

/// The chains that share their frames up to and including `depth`.
struct Branch<'c> {
    chains: &'c [Chain],
    amount: Amount,
    depth: usize,
    /// The prefix of its first line, and of the others.
    head: String,
    indent: String,
}

/// The lines of a tree. It does not recurse, since a file's stacks may have any depth.
fn tree(
    chains: &[Chain],
    frames: &[ShownFrame],
    total: Amount,
    graph: &Graph,
) -> impl Iterator<Item = String> {
    let all = Branch {
        chains,
        amount: sum(chains),
        depth: 0,
        head: String::new(),
        indent: MARGIN.into(),
    };
    let mut pending = branches(&all, 0, total, graph);
    std::iter::from_fn(move || {
        let branch = pending.pop()?;
        pending.extend(branches(&branch, branch.depth + 1, total, graph));
        let frame = &frames[branch.chains[0].0[branch.depth] as usize];
        Some(format!("{}{}", branch.head, name(frame)))
    })
}

fn sum(chains: &[Chain]) -> Amount {
    let mut sum = Amount::default();
    for (_, amount) in chains {
        sum += *amount;
    }
    sum
}

/// The branches of `parent` at `depth`, the heaviest last.
fn branches<'c>(
    parent: &Branch<'c>,
    depth: usize,
    total: Amount,
    graph: &Graph,
) -> Vec<Branch<'c>> {
    let whole = if graph.shape == GraphShape::Fractal { parent.amount } else { total };
    let mut parts: Vec<(&[Chain], Amount)> = (parent.chains)
        .chunk_by(|a, b| a.0.get(depth) == b.0.get(depth))
        .filter(|chains| chains[0].0.len() > depth)
        .map(|chains| (chains, sum(chains)))
        .filter(|(_, amount)| amount.percent_of(whole) >= graph.threshold)
        .collect();
    parts.sort_by_key(|(_, amount)| Reverse(amount.weight));
    let (last, before) = (parts.len().wrapping_sub(1), &parent.indent);
    let branches = parts.into_iter().enumerate().map(|(index, (chains, amount))| {
        let (head, indent) = match (amount == parent.amount, depth, index == last) {
            (true, 0, _) => (format!("{before}---"), format!("{before}   ")),
            (true, ..) => (before.clone(), before.clone()),
            (false, _, is_last) => {
                let bar = if is_last { ' ' } else { '|' };
                let figure = graph.show(amount, whole);
                (format!("{before}{bar}--{figure}--"), format!("{before}{bar}          "))
            }
        };
        Branch { chains, amount, depth, head, indent }
    });
    branches.rev().collect()
}
