//! All stacks as one tree, as a flame graph draws them.

use std::borrow::Cow;
use std::iter::once;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::diff::Matcher;
use super::summary::{SampleKey, ShownFrame, Summary};
use crate::model::profile::{Function, Profile};
use crate::model::wait::WaitKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelKind {
    Root,
    Command,
    State,
    /// A kind of wait.
    Wait,
    User,
    Kernel,
    Inlined,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label<'a> {
    pub name: Cow<'a, str>,
    pub module: &'a str,
    pub kind: LabelKind,
    /// Of a script's function.
    pub language: Option<&'a str>,
    /// See [`Profile::identity`].
    identity: u64,
}

impl<'a> Label<'a> {
    fn new(name: impl Into<Cow<'a, str>>, kind: LabelKind) -> Self {
        Self { name: name.into(), module: "", kind, language: None, identity: 0 }
    }

    pub fn is_function(&self) -> bool {
        self.kind >= LabelKind::User
    }

    /// Whether it stands for that symbol.
    pub fn is_of(&self, frame: &ShownFrame) -> bool {
        matches!(self.kind, LabelKind::User | LabelKind::Kernel)
            && (&*self.name, self.module, self.identity)
                == (frame.name, frame.module, frame.identity)
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    /// An index into [`Flame::labels`].
    pub label: u32,
    pub depth: u32,
}

pub struct Flame<'a> {
    pub labels: Vec<Label<'a>>,
    /// The root first, and each before its children, which are in the order of their names.
    pub nodes: Vec<Node>,
    /// For each summary, the node at which each of its stacks ends.
    pub ends: Vec<Vec<u32>>,
}

/// Labels are numbered in the order met, and renumbered by name at the end.
type LabelSet<'a> = IndexSet<Label<'a>, RandomState>;

impl<'a> Flame<'a> {
    /// Below the root are the commands, then any states and kinds of wait, then the functions.
    pub fn of(summaries: &[&Summary<'a>]) -> Self {
        Self::build(summaries, None)
    }

    /// Only what holds from build to build: no commands, files or inlined functions.
    pub fn of_diff(summaries: [&Summary<'a>; 2]) -> Self {
        Self::build(&summaries, Some(&Matcher::new(&summaries)))
    }

    /// Each node's own weight in one of the summaries, which must be the `index`th.
    pub fn own_weights(&self, index: usize, summary: &Summary) -> Vec<u64> {
        let mut weights = vec![0u64; self.nodes.len()];
        for (&node, (_, amount)) in self.ends[index].iter().zip(&summary.stacks) {
            weights[node as usize] = weights[node as usize].saturating_add(amount.weight);
        }
        weights
    }

    /// From each node's own weight, gives its subtree's weight and the index of the first node
    /// after its subtree.
    pub fn subtrees(&self, mut weights: Vec<u64>) -> (Vec<u64>, Vec<usize>) {
        let mut ends: Vec<usize> = (1..=self.nodes.len()).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            while self.nodes.get(ends[index]).is_some_and(|next| next.depth > node.depth) {
                let child = ends[index];
                weights[index] = weights[index].saturating_add(weights[child]);
                ends[index] = ends[child];
            }
        }
        (weights, ends)
    }

    /// `matcher` is set for a diff.
    fn build(summaries: &[&Summary<'a>], matcher: Option<&Matcher>) -> Self {
        let mut labels = LabelSet::from_iter([Label::new("all", LabelKind::Root)]);
        let mut paths: Vec<(Vec<u32>, usize, usize)> = Vec::new();
        for (side, summary) in summaries.iter().enumerate() {
            let mut labeller = Labeller::new(summary.profile, matcher, &mut labels);
            let stacks = summary.stacks.iter().enumerate();
            paths.extend(stacks.map(|(index, (source, _))| {
                (labeller.path(source, summary.wait_kind(source)), side, index)
            }));
        }
        let mut sorted: Vec<(Label, usize)> = labels.into_iter().zip(0..).collect();
        sorted.sort_unstable();
        let mut ranks = vec![0; sorted.len()];
        for (rank, (_, id)) in (0..).zip(&sorted) {
            ranks[*id] = rank;
        }
        for label in paths.iter_mut().flat_map(|(path, ..)| path) {
            *label = ranks[*label as usize];
        }
        paths.sort_unstable();

        let mut nodes = vec![Node { label: ranks[0], depth: 0 }];
        let mut ends: Vec<Vec<u32>> = summaries.iter().map(|it| vec![0; it.stacks.len()]).collect();
        let mut previous: &[u32] = &[];
        for (path, side, index) in &paths {
            let shared = path.iter().zip(previous).take_while(|(a, b)| a == b).count();
            let new = path.iter().zip(1..).skip(shared);
            nodes.extend(new.map(|(&label, depth)| Node { label, depth }));
            // In sorted order, a path always comes before the paths that extend it.
            ends[*side][*index] = nodes.len() as u32 - 1;
            previous = path;
        }
        Self { labels: sorted.into_iter().map(|(label, _)| label).collect(), nodes, ends }
    }
}

struct Labeller<'l, 'a> {
    profile: &'a Profile,
    matcher: Option<&'l Matcher<'l>>,
    labels: &'l mut LabelSet<'a>,
    /// The labels of each function met so far, as a symbol and as inlined.
    of_functions: Vec<[Option<u32>; 2]>,
}

impl<'l, 'a> Labeller<'l, 'a> {
    fn new(
        profile: &'a Profile,
        matcher: Option<&'l Matcher<'l>>,
        labels: &'l mut LabelSet<'a>,
    ) -> Self {
        Self { profile, matcher, labels, of_functions: vec![[None; 2]; profile.functions.len()] }
    }

    /// The labels of a stack, outermost first.
    fn path(&mut self, source: &SampleKey, wait: Option<WaitKind>) -> Vec<u32> {
        let (profile, thread) = (self.profile, &self.profile[source.thread]);
        let is_diff = self.matcher.is_some();
        let has_command = !is_diff && (thread.pid.0 != 0 || !thread.comm.is_empty());
        let command = once(Label::new(&thread.comm, LabelKind::Command)).filter(|_| has_command);
        let state = thread.state.map(|state| Label::new(state.name(), LabelKind::State));
        let wait = wait.filter(|_| !is_diff).map(|kind| Label::new(kind.name(), LabelKind::Wait));
        let mut path: Vec<u32> = command
            .chain(state)
            .chain(wait)
            .map(|label| self.labels.insert_full(label).0 as u32)
            .collect();
        for &location in profile[source.stack].iter().rev() {
            let lines = profile[location].lines.iter().rev();
            for (depth, line) in lines.take(if is_diff { 1 } else { usize::MAX }).enumerate() {
                let known = &mut self.of_functions[line.function.0 as usize][depth.min(1)];
                path.push(*known.get_or_insert_with(|| {
                    let label = label(profile, &profile[line.function], depth > 0, self.matcher);
                    self.labels.insert_full(label).0 as u32
                }));
            }
        }
        path
    }
}

fn label<'a>(
    profile: &'a Profile,
    function: &'a Function,
    is_inlined: bool,
    matcher: Option<&Matcher>,
) -> Label<'a> {
    let module = &profile[function.module];
    let kind = match (is_inlined, module.is_kernel) {
        (true, _) => LabelKind::Inlined,
        (false, true) => LabelKind::Kernel,
        (false, false) => LabelKind::User,
    };
    if let Some(matcher) = matcher {
        return Label::new(matcher.name(function, module), kind);
    }
    Label {
        module: module.name(),
        language: module.language(),
        identity: profile.identity(function),
        ..Label::new(&function.name, kind)
    }
}
