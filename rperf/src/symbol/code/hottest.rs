//! Chooses the functions whose code a recording keeps.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::extract;
use super::find::excerpt_at;
use crate::binary::code::Code;
use crate::model::profile::embedded_code::Excerpt;
use crate::model::profile::{FunctionId, LocationId, ModuleId, Profile};
use crate::symbol::Search;
use crate::symbol::object::Object;
use crate::symbol::objects::Objects;

/// The hottest is kept, and those with a hundredth of the weight: so many, in so many bytes.
const LEAST_SHARE: u64 = 100;
const MOST_FUNCTIONS: usize = 16;
const MOST_BYTES: usize = 256 << 10;

/// `codes` has that of each location.
pub fn excerpts<'a>(
    profile: &Profile,
    codes: &[Code],
    objects: &'a Objects,
) -> Vec<(Excerpt, &'a Object)> {
    let mixed = mixed_modules(profile, codes);
    within_budget(profile, |leaf| {
        let (location, object) = (&profile[leaf], objects.get(&codes[leaf.0 as usize]));
        let module =
            Some(&profile[location.module]).filter(|_| !mixed.contains(&location.module))?;
        Some((extract::of_object(object, module, location.offset)?, object))
    })
}

/// The same, for a profile that has been named without its code.
pub fn keep_code(profile: &mut Profile, search: &Search) {
    let kept = within_budget(profile, |leaf| {
        Some((excerpt_at(profile, &profile[leaf], search).ok()?, ()))
    });
    profile.excerpts = kept.into_iter().map(|(code, ())| code).collect();
}

/// The kernel's code is left out: it would give away its layout.
fn within_budget<T>(
    profile: &Profile,
    extract: impl Fn(LocationId) -> Option<(Excerpt, T)>,
) -> Vec<(Excerpt, T)> {
    let mut room = MOST_BYTES;
    let leaves = worth_keeping(profile).filter(|&leaf| !profile[profile[leaf].module].is_kernel);
    let fitting = leaves
        .filter_map(extract)
        .filter(|(code, _)| room.checked_sub(code.code.len()).map(|left| room = left).is_some());
    fitting.take(MOST_FUNCTIONS).collect()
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
