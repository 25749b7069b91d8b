//! Resymbolizes a profile: adds the names and lines that it lacks, from files that have been found
//! since.

use std::collections::{HashMap, HashSet};

use super::dwarf::DwarfReader;
use super::functions::FunctionTable;
use super::locate::search::{Reach, Search};
use super::lookup::Name;
use super::object::Object;
use super::recorded;
use crate::base::error::Result;
use crate::base::progress::Busy;
use crate::model::profile::{ModuleId, Profile, names};

/// debuginfod is asked only for a module that is in at least one of this many samples, since its
/// files are large.
const LEAST_SHARE: u64 = 200;

/// Does nothing unless the user has named a place to look, so that a recording reads the same on
/// every machine.
pub fn resymbolize(profile: &mut Profile, search: &Search) -> Result<()> {
    if !search.is_given() {
        return Ok(());
    }
    let objects: HashMap<ModuleId, Object> = (without_lines(profile).into_iter())
        .filter_map(|(id, reach)| Some((id, recorded::object(profile, id, search, reach)?)))
        .collect();
    let _naming = Busy::with("Reading debug information".into());
    let queries = profile.locations.iter().map(|at| objects.get(&at.module)?.query(at.offset));
    let mut answers = DwarfReader::start()?.wait_for(queries.collect()).into_iter();
    let (mut table, earlier) = (FunctionTable::default(), profile.functions.len());
    for location in &mut profile.locations {
        let sources = answers.next().unwrap_or_default();
        let (old, module) = (
            &profile.functions[location.symbol().0 as usize],
            &profile.modules[location.module.0 as usize],
        );
        let Some(object) = objects.get(&location.module) else { continue };
        let name = match Name::in_object(object, &module.path, location.offset) {
            // Keep the name from `/proc/kallsyms`, since `vmlinux` may prefer another alias.
            Name::Symbol { .. } if module.is_kernel => {
                Name::Symbol { start: old.start, mangled: old.mangled.clone().into() }
            }
            Name::Absent { .. } if !old.mangled.is_empty() => continue,
            // A debug file does not tell where the functions without symbols start.
            Name::Absent { start: 0, .. } => {
                Name::Absent { start: old.start, stand_in: old.name.clone() }
            }
            name => name,
        };
        location.lines = table.lines(&mut profile.functions, location.module, name, sources);
    }
    names::tell_overloads_apart(&mut profile.functions[earlier..]);
    Ok(())
}

/// The modules that have no source lines, the heaviest first.
fn without_lines(profile: &Profile) -> Vec<(ModuleId, Reach)> {
    let mut samples = vec![0u64; profile.stacks.len()];
    for sample in profile.samples() {
        let count = &mut samples[sample.stack.0 as usize];
        *count = count.saturating_add(sample.count);
    }
    let mut shares: HashMap<ModuleId, u64> = HashMap::new();
    for (stack, &count) in profile.stacks.iter().zip(&samples) {
        let mut modules: Vec<ModuleId> = stack.iter().map(|&at| profile[at].module).collect();
        modules.dedup();
        for module in HashSet::<ModuleId>::from_iter(modules) {
            let share = shares.entry(module).or_default();
            *share = share.saturating_add(count);
        }
    }
    for location in profile.locations.iter().filter(|it| it.lines[0].number != 0) {
        shares.remove(&location.module);
    }
    shares.retain(|&id, _| profile[id].language().is_none());
    let least = samples.iter().fold(0u64, |sum, &count| sum.saturating_add(count)) / LEAST_SHARE;
    let mut shares: Vec<(ModuleId, u64)> = shares.into_iter().collect();
    shares.sort_unstable_by_key(|&(id, share)| (std::cmp::Reverse(share), id));
    // A kernel has its names already, and its debug file is the largest of all.
    let reach = |id: ModuleId, share: u64| {
        if share >= least && !profile[id].is_kernel { Reach::Servers } else { Reach::Local }
    };
    shares.into_iter().map(|(id, share)| (id, reach(id, share))).collect()
}
