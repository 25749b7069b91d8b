//! Chooses the functions whose code a recording keeps.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::extract;
use crate::binary::code::Code;
use crate::model::profile::embedded_code::Excerpt;
use crate::model::profile::{FunctionId, LocationId, ModuleId, Profile};
use crate::symbol::object::Object;
use crate::symbol::objects::Objects;
use crate::symbol::{Search, excerpt_at};

/// The hottest is kept, and those with a hundredth of the weight: so many, in so many bytes.
const LEAST_SHARE: u64 = 100;
const MOST_FUNCTIONS: usize = 16;
const MOST_BYTES: usize = 256 << 10;

/// `codes` has that of each location. The kernel's code is left out: it would give away its layout.
pub fn excerpts<'a>(
    profile: &Profile,
    codes: &[Code],
    objects: &'a Objects,
) -> Vec<(Excerpt, &'a Object)> {
    let mixed = mixed_modules(profile, codes);
    let mut room = MOST_BYTES;
    let excerpts = worth_keeping(profile).filter_map(|leaf| {
        let (location, object) = (&profile[leaf], objects.get(&codes[leaf.0 as usize]));
        let (offsets, _) =
            object.function(location.offset).filter(|_| !mixed.contains(&location.module))?;
        room = room.checked_sub(offsets.end.wrapping_sub(offsets.start) as usize)?;
        Some((extract::of_object(object, &profile[location.module], location.offset)?, object))
    });
    excerpts.take(MOST_FUNCTIONS).collect()
}

/// The same, for a profile that has been named without its code.
pub fn keep_code(profile: &mut Profile, search: &Search) {
    let mut room = MOST_BYTES;
    let hot = worth_keeping(profile).map(|leaf| &profile[leaf]);
    let excerpts = hot.filter(|location| !profile[location.module].is_kernel).filter_map(|at| {
        let excerpt = excerpt_at(profile, at, search).ok()?;
        room = room.checked_sub(excerpt.code.len())?;
        Some(excerpt)
    });
    profile.excerpts = excerpts.take(MOST_FUNCTIONS).collect();
}

/// A location in each of those functions, the hottest first.
fn worth_keeping(profile: &Profile) -> impl Iterator<Item = LocationId> + use<> {
    let mut functions: HashMap<FunctionId, (u64, LocationId)> = HashMap::new();
    for sample in profile.samples().filter(|sample| !profile[sample.thread].is_idle) {
        let leaf = profile[sample.stack][0];
        let (weight, _) = functions.entry(profile[leaf].symbol()).or_insert((0, leaf));
        *weight = weight.saturating_add(sample.weight);
    }
    let mut ranked: Vec<(u64, LocationId)> = functions.into_values().collect();
    ranked.sort_unstable_by_key(|&(weight, leaf)| (Reverse(weight), leaf));
    let total = ranked.iter().fold(0u64, |sum, (weight, _)| sum.saturating_add(*weight));
    let least = (total / LEAST_SHARE).min(ranked.first().map_or(0, |(weight, _)| *weight));
    ranked.into_iter().take_while(move |&(weight, _)| weight >= least).map(|(_, leaf)| leaf)
}

/// Those that stand for two files of one path, which no build ID tells apart.
fn mixed_modules(profile: &Profile, codes: &[Code]) -> HashSet<ModuleId> {
    let mut first: HashMap<ModuleId, &Code> = HashMap::new();
    let modules = profile.locations.iter().map(|location| location.module).zip(codes);
    let mixed = modules.filter(|&(module, code)| {
        profile[module].build_id.is_empty() && *first.entry(module).or_insert(code) != code
    });
    mixed.map(|(module, _)| module).collect()
}
