//! Puts a capture's stacks and their names together as a profile.

use std::cell::LazyCell;
use std::mem::take;

use foldhash::HashMap;

use super::code::dumped;
use super::dwarf::SourceFrames;
use super::functions::FunctionTable;
use super::lookup::{ModuleRef, Symbolized, look_up, read_jit_maps};
use super::objects::Objects;
use super::table::kernel::KernelSymbols;
use crate::binary::code::Code;
use crate::binary::stacks::Captured;
use crate::binary::stacks::addresses::{Addresses, CompactAddress};
use crate::model::edit::builder::add_beside;
use crate::model::profile::service::pod_id;
use crate::model::profile::{
    EventId, Line, Location, LocationId, Module, ModuleId, Profile, Thread,
};
use crate::os::pods;

/// The tables that names come from.
#[derive(Clone, Copy)]
pub struct Symbols<'a> {
    pub kernel: &'a KernelSymbols,
    pub objects: &'a Objects,
}

/// A profile whose modules, functions and locations only grow, so that a run's checkpoints name each
/// address once.
#[derive(Default)]
pub struct Builder {
    pub profile: Profile,
    modules: HashMap<Module, ModuleId>,
    functions: FunctionTable,
    /// Whether each location is in the kernel's scheduler.
    is_scheduler: Vec<bool>,
    /// For each capture, the location of each of its addresses.
    ids: Vec<Vec<LocationId>>,
}

impl Builder {
    /// Adds the addresses of some captures that were taken together, and replaces the samples by
    /// theirs. `sources` yields the DWARF frames of each address in turn, or nothing if there is no DWARF.
    pub fn take(
        &mut self,
        captures: Vec<Captured>,
        symbols: Symbols,
        sources: &mut impl Iterator<Item = SourceFrames>,
    ) {
        let profile = &mut self.profile;
        (profile.events, profile.stacks, profile.threads, profile.slices) = Default::default();
        profile.unfolded.clear();
        let is_alone = captures.len() == 1;
        let pods = LazyCell::new(pods::by_id);
        self.ids.resize(captures.len(), Vec::new());
        for (index, Captured { header, events, mut stacks, tasks }) in
            captures.into_iter().enumerate()
        {
            let first = self.profile.locations.len();
            self.add_locations(
                &stacks.addresses,
                symbols,
                sources.take(stacks.addresses.len()).collect(),
            );
            let (profile, ids) = (&mut self.profile, &mut self.ids[index]);
            if !is_alone {
                ids.extend((first as u32..profile.locations.len() as u32).map(LocationId));
                stacks.paths.iter_mut().flatten().for_each(|at| *at = ids[at.0 as usize]);
                for sample in stacks.slices.iter_mut().flat_map(|slice| &mut slice.samples) {
                    sample.event = EventId(index as u16);
                    sample.stack.0 += profile.stacks.len() as u32;
                    sample.thread.0 += profile.threads.len() as u32;
                }
            }
            profile.events.extend(events);
            profile.stacks.extend(stacks.paths);
            profile.threads.extend(stacks.threads.into_iter().map(|thread| {
                Thread {
                    pod: thread
                        .cgroup
                        .as_deref()
                        .and_then(pod_id)
                        .and_then(|id| Some(pods.get(&id)?.as_str().into())),
                    ..thread
                }
            }));
            add_beside(&mut profile.slices, stacks.slices);
            if index == 0 {
                (profile.header, profile.tasks) = (header, tasks);
            }
        }
        self.profile.remove_from_waits(|at| self.is_scheduler[at.0 as usize]);
    }

    /// It goes through each file from its start to its end, so each function is looked up once.
    fn add_locations(
        &mut self,
        addresses: &Addresses,
        Symbols { kernel, objects }: Symbols,
        mut sources: Vec<SourceFrames>,
    ) {
        let (jits, first) = (read_jit_maps(addresses), self.profile.locations.len());
        let unnamed = Location { module: ModuleId(0), offset: 0, lines: Vec::new() };
        self.profile.locations.resize(first + addresses.len(), unnamed);
        let is_scheduler =
            |(code, offset): (&Code, u64)| *code == Code::Kernel && kernel.is_scheduler(offset);
        self.is_scheduler.extend(addresses.iter().map(is_scheduler));
        let mut order: Vec<(CompactAddress, usize)> =
            addresses.places.iter().copied().zip(0..).collect();
        order.sort_unstable();
        let mut modules: HashMap<ModuleRef, ModuleId> = HashMap::default();
        for places in order.chunk_by(|(a, _), (b, _)| a.code == b.code) {
            let code = &addresses.codes[places[0].0.code as usize];
            // The last function without source lines: how far it reaches, its module and its line.
            let mut last: Option<(u64, ModuleId, Line)> = None;
            for &(CompactAddress { offset, .. }, index) in places {
                let sources = match code {
                    Code::Dumped(function) => dumped::sources(function, offset),
                    _ => sources.get_mut(index).map(take).unwrap_or_default(),
                };
                let has_lines = !sources.is_empty();
                let location = &mut self.profile.locations[first + index];
                if let Some((_, module, line)) =
                    last.filter(|&(end, ..)| offset < end && !has_lines)
                {
                    *location = Location { module, offset, lines: vec![line] };
                    continue;
                }
                let end = objects.get(code).end_of_name(offset).filter(|_| !has_lines);
                let Symbolized { module, offset, name } =
                    look_up(code, offset, kernel, objects, &jits);
                let module = *modules.entry(module).or_insert_with_key(|module| {
                    *self.modules.entry(module.to_module()).or_insert_with_key(|module| {
                        self.profile.modules.push(module.clone());
                        ModuleId(self.profile.modules.len() as u32 - 1)
                    })
                });
                let lines =
                    self.functions.lines(&mut self.profile.functions, module, name, sources);
                last = end.map(|end| (end, module, lines[0]));
                *location = Location { module, offset, lines };
            }
        }
    }
}
