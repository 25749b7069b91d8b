//! Chooses the functions whose code is embedded in a recording.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::find::code_at;
use super::{dumped, extract};
use crate::binary::code::Code;
use crate::model::profile::embedded_code::EmbeddedCode;
use crate::model::profile::{FunctionId, LocationId, ModuleId, Profile};
use crate::symbol::Search;
use crate::symbol::object::Object;
use crate::symbol::objects::Objects;

/// The hottest function is embedded, and those with a hundredth of the weight, up to the two limits
/// below.
const LEAST_SHARE: u64 = 100;
const MOST_FUNCTIONS: usize = 16;
const MOST_BYTES: usize = 256 << 10;

/// The code to embed. `codes` has each location's file.
pub fn embedded_code<'a>(
    profile: &Profile,
    codes: &[Code],
    objects: &'a Objects,
) -> Vec<(EmbeddedCode, &'a Object)> {
    let mixed = mixed_modules(profile, codes);
    within_budget(profile, |leaf| {
        let (location, object) = (&profile[leaf], objects.get(&codes[leaf.0 as usize]));
        if let Code::Dumped(function) = &codes[leaf.0 as usize] {
            return Some((dumped::embedded(function, &profile[location.module])?, object));
        }
        let module =
            Some(&profile[location.module]).filter(|_| !mixed.contains(&location.module))?;
        Some((extract::of_object(object, module, location.offset)?, object))
    })
}

/// Embeds the hottest code in a profile that was symbolized without it.
pub fn keep_code(profile: &mut Profile, search: &Search) {
    let kept =
        within_budget(profile, |leaf| Some((code_at(profile, &profile[leaf], search).ok()?, ())));
    profile.embedded_code = kept.into_iter().map(|(code, ())| code).collect();
}

/// The kernel's code is left out: it would give away its layout.
fn within_budget<T>(
    profile: &Profile,
    extract: impl Fn(LocationId) -> Option<(EmbeddedCode, T)>,
) -> Vec<(EmbeddedCode, T)> {
    let mut room = MOST_BYTES;
    let leaves = worth_keeping(profile).filter(|&leaf| !profile[profile[leaf].module].is_kernel);
    let fitting = leaves
        .filter_map(extract)
        .filter(|(code, _)| room.checked_sub(code.code.len()).map(|left| room = left).is_some());
    fitting.take(MOST_FUNCTIONS).collect()
}

/// A location in each of those functions, the hottest first.
fn worth_keeping(profile: &Profile) -> impl Iterator<Item = LocationId> + use<> {
    let mut functions: HashMap<FunctionId, (u64, LocationId)> = HashMap::default();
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

/// The modules that stand for two files of one path, with no build ID to tell them apart.
fn mixed_modules(profile: &Profile, codes: &[Code]) -> HashSet<ModuleId> {
    let mut first: HashMap<ModuleId, &Code> = HashMap::default();
    let modules = profile.locations.iter().map(|location| location.module).zip(codes);
    let mixed = modules.filter(|&(module, code)| {
        profile[module].build_id.is_empty() && *first.entry(module).or_insert(code) != code
    });
    mixed.map(|(module, _)| module).collect()
}
