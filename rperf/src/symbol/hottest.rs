//! Chooses the functions whose code a recording keeps.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::excerpt;
use super::object::Object;
use super::objects::Objects;
use crate::code::Code;
use crate::profile::excerpt::Excerpt;
use crate::profile::{FunctionId, LocationId, ModuleId, Profile};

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

    let mixed = mixed_modules(profile, codes);
    let mut room = MOST_BYTES;
    let hot = ranked.into_iter().take_while(|&(weight, _)| weight >= least);
    let excerpts = hot.filter_map(|(_, leaf)| {
        let (location, object) = (&profile[leaf], objects.get(&codes[leaf.0 as usize]));
        let (offsets, _) =
            object.symbol(location.offset).filter(|_| !mixed.contains(&location.module))?;
        room = room.checked_sub(offsets.end.wrapping_sub(offsets.start) as usize)?;
        Some((excerpt::of_object(object, &profile[location.module], location.offset)?, object))
    });
    excerpts.take(MOST_FUNCTIONS).collect()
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
