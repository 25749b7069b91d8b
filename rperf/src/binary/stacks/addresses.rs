//! The distinct addresses in a capture's stacks.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use indexmap::IndexSet;

use crate::binary::code::Code;
use crate::model::profile::LocationId;

/// An address in a form that is quick to hash. They sort by code, and then by offset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CompactAddress {
    /// An index into [`Addresses::codes`].
    pub code: u32,
    pub offset: u64,
}

#[derive(Default)]
pub struct Addresses {
    pub codes: IndexSet<Code, RandomState>,
    /// Indexed by [`LocationId`].
    pub places: Vec<CompactAddress>,
    /// Each place's offset, code and id. Every frame is looked up here, so a hit reads nothing else.
    index: HashTable<(u64, u32, LocationId)>,
    hasher: RandomState,
}

impl Addresses {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn get(&self, id: LocationId) -> (&Code, u64) {
        let CompactAddress { code, offset } = self.places[id.0 as usize];
        (&self.codes[code as usize], offset)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Code, u64)> {
        (0..self.len() as u32).map(|id| self.get(LocationId(id)))
    }

    pub fn find(&self, code: &Code, offset: u64) -> Option<LocationId> {
        self.find_place(CompactAddress { code: self.codes.get_index_of(code)? as u32, offset })
    }

    /// Adds the id of each of the `offsets` to `path`.
    pub fn intern(&mut self, code: &Code, offsets: &[u64], path: &mut Vec<LocationId>) {
        let code = self.code_id(code);
        for place in offsets.iter().map(|&offset| CompactAddress { code, offset }) {
            path.push(self.find_place(place).unwrap_or_else(|| self.add(place)));
        }
    }

    /// A copy of those from the id `first` on, which can be read but not searched.
    pub fn from(&self, first: usize) -> Self {
        let mut copy = Self::default();
        for &CompactAddress { code, offset } in &self.places[first..] {
            let code = copy.code_id(&self.codes[code as usize]);
            copy.places.push(CompactAddress { code, offset });
        }
        copy
    }

    fn code_id(&mut self, code: &Code) -> u32 {
        self.codes.get_index_of(code).unwrap_or_else(|| self.codes.insert_full(code.clone()).0)
            as u32
    }

    #[inline]
    fn find_place(&self, place: CompactAddress) -> Option<LocationId> {
        let is_it =
            |&(offset, code, _): &(u64, u32, LocationId)| CompactAddress { code, offset } == place;
        self.index.find(self.hasher.hash_one(place), is_it).map(|&(.., id)| id)
    }

    fn add(&mut self, place: CompactAddress) -> LocationId {
        let id = LocationId(self.places.len() as u32);
        let hash = |&(offset, code, _): &(u64, u32, LocationId)| {
            self.hasher.hash_one(CompactAddress { code, offset })
        };
        self.index.insert_unique(self.hasher.hash_one(place), (place.offset, place.code, id), hash);
        self.places.push(place);
        id
    }
}
