//! Call paths: the stacks that run through the same functions, added up.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::summary::{Amount, SampleKey, ShownFrame, Summary};
use crate::model::profile::{LocationId, StackId, ThreadState};
use crate::model::wait::{Layer, WaitKind};

/// Whose code a frame is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Authorship {
    /// What runs before the program's or the thread's first function.
    Entry,
    Library,
    Own,
}

/// Parts of the paths of other people's code.
const LIBRARY_PATHS: [&str; 5] =
    ["-packages/", "/node_modules/", "/gems/", "/.cargo/registry/", "/vendor/"];

/// One sequence of functions in one command.
pub struct CallPath<'a> {
    pub comm: &'a str,
    pub state: Option<ThreadState>,
    /// The leaf first.
    pub frames: Vec<ShownFrame<'a>>,
    /// That of each frame.
    pub origins: Vec<Authorship>,
    pub amount: Amount,
    pub wait: Option<WaitKind>,
    /// How many locations lie below a wait's site.
    pub below_site: usize,
}

impl<'a> Summary<'a> {
    /// The `most` heaviest call paths, in order.
    pub fn call_paths(
        &self,
        with_inlined: bool,
        with_sleepers: bool,
        most: usize,
    ) -> impl Iterator<Item = CallPath<'a>> {
        let task = |source: &SampleKey| {
            let thread = &self.profile[source.thread];
            (thread.comm.as_str(), thread.state)
        };
        let frames = move |stack: StackId| {
            self.frame_ids(&self.profile[stack], with_inlined).map(|id| &self.frames[id as usize])
        };
        let shown = self.shown_ids(with_inlined);
        let shown_of =
            |source: &SampleKey| self.profile[source.stack].iter().map(|at| shown[at.0 as usize]);
        // A path is held as the first stack that has it, so that none is copied.
        let mut paths: Vec<(&SampleKey, Amount)> = Vec::new();
        let mut index: HashTable<(u64, usize)> = HashTable::with_capacity(self.stacks.len());
        let (hasher, mut ids) = (RandomState::default(), Vec::new());
        for (source, amount) in
            self.stacks.iter().filter(|(it, _)| with_sleepers || self.is_listed(it))
        {
            ids.clear();
            ids.extend(shown_of(source));
            let hash = hasher.hash_one((task(source), &ids));
            let is_same = |&(own, at): &(u64, usize)| {
                own == hash
                    && task(paths[at].0) == task(source)
                    && shown_of(paths[at].0).eq(ids.iter().copied())
            };
            let (_, at) =
                *index.entry(hash, is_same, |&(hash, _)| hash).or_insert((hash, paths.len())).get();
            paths.extend((at == paths.len()).then_some((source, Amount::default())));
            paths[at].1 += *amount;
        }
        // Ties go by name, since the order of ids differs between a profile and its recording.
        let order = |(a, of_a): &(&SampleKey, Amount), (b, of_b): &(&SampleKey, Amount)| {
            let by_name =
                || task(a).cmp(&task(b)).then_with(|| frames(a.stack).cmp(frames(b.stack)));
            of_b.weight.cmp(&of_a.weight).then_with(by_name)
        };
        if most < paths.len() {
            let mut weights: Vec<u64> = paths.iter().map(|(_, amount)| amount.weight).collect();
            let least = *weights.select_nth_unstable(paths.len() - most - 1).1;
            paths.retain(|(_, amount)| amount.weight >= least);
        }
        paths.sort_unstable_by(order);
        paths.into_iter().take(most).map(move |(source, amount)| {
            let (comm, state) = task(source);
            let (wait, below_site) =
                (self.wait_kind(source), self.row_site(source).map_or(0, |it| it.depth));
            CallPath {
                comm,
                state,
                frames: frames(source.stack).copied().collect(),
                origins: self.origins(source.stack, with_inlined),
                amount,
                wait,
                below_site,
            }
        })
    }

    fn origins(&self, stack: StackId, with_inlined: bool) -> Vec<Authorship> {
        let profile = self.profile;
        let lines = profile[stack].iter().flat_map(|&at| {
            let lines = &profile[at].lines;
            &lines[if with_inlined { 0 } else { lines.len() - 1 }..]
        });
        let functions: Vec<_> = lines
            .map(|line| (&profile[line.function], &profile[profile[line.function].module]))
            .collect();
        let layers: Vec<Layer> =
            functions.iter().map(|&(function, module)| Layer::of(function, module)).collect();
        // A stack of nothing but the system's code has no entry to speak of.
        let is_entry = |at: &usize| {
            let (function, module) = functions[*at];
            layers[*at] < Layer::Library && !module.is_kernel && !function.name.starts_with('[')
        };
        let has_more = layers.iter().any(|&layer| layer >= Layer::Library);
        let start = layers.iter().position(|&layer| layer == Layer::Start).filter(|&at| at > 0);
        let before =
            (0..start.unwrap_or(layers.len())).rev().take_while(|at| has_more && is_entry(at));
        let entry = before.count() + start.map_or(0, |at| layers.len() - at);
        let origins =
            functions.iter().zip(&layers).enumerate().map(|(at, ((function, module), &layer))| {
                let is_shared = module.name().contains(".so")
                    && ["/usr/", "/lib"].iter().any(|it| module.path.starts_with(it));
                match layer {
                    _ if at + entry >= layers.len() => Authorship::Entry,
                    Layer::Own | Layer::OwnScript
                        if !is_shared
                            && !LIBRARY_PATHS
                                .iter()
                                .any(|it| function.source_file.contains(it)) =>
                    {
                        Authorship::Own
                    }
                    _ => Authorship::Library,
                }
            });
        origins.collect()
    }

    /// A number for each location, which is the same for those that show the same frames.
    fn shown_ids(&self, with_inlined: bool) -> Vec<u32> {
        let mut chains: HashMap<(u32, u32), u32> = HashMap::default();
        let ids = (0..self.profile.locations.len() as u32).map(|at| {
            let chain = |inner: u32, outer: u32| {
                let next = (self.frames.len() + chains.len()) as u32;
                *chains.entry((inner, outer)).or_insert(next)
            };
            self.frame_ids(&[LocationId(at)], with_inlined).reduce(chain).unwrap_or_default()
        });
        ids.collect()
    }
}
