//! How a profile's module is laid out: its code, and all its symbols.

use std::ops::Range;

use object::elf::PF_X;

use crate::model::profile::map::ModuleMap;
use crate::model::profile::{ModuleId, Profile};
use crate::symbol::locate::search::{Reach, Search};
use crate::symbol::recorded;

/// A module's layout. It is empty unless the build that ran is found.
pub fn map_of(profile: &Profile, id: ModuleId, search: &Search) -> ModuleMap {
    let Some(object) = recorded::object(profile, id, search, Reach::Local) else {
        return ModuleMap::default();
    };
    let offset = |address: u64| match object.bias {
        Some(bias) => Some(address.wrapping_sub(bias)),
        None => object.layout().offsets_from(address).map(|offsets| offsets.start),
    };
    let symbols = object.symbols.preferred().filter_map(|(Range { start, end }, name)| {
        let first = offset(start)?;
        Some((first..first.saturating_add(end.saturating_sub(start)), name.into_owned()))
    });
    let code = object.layout().0.iter().filter(|part| part.flags & u64::from(PF_X) != 0);
    let code = code.filter(|_| object.bias.is_none());
    ModuleMap {
        mappings: Vec::new(),
        segments: code.map(|part| (part.offsets.clone(), part.address)).collect(),
        symbols: symbols.collect(),
    }
}
