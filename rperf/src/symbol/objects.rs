//! The objects that a capture's samples hit.

use foldhash::HashMap;

use super::dwarf::Query;
use super::object::Object;
use super::search::{Reach, Search};
use crate::code::{Address, Code};

#[derive(Default)]
pub struct Objects(HashMap<Code, Object>);

impl Objects {
    /// Reads the object of `address` unless that is done. Gives what to ask of its DWARF.
    pub fn load(&mut self, address: &Address) -> Option<Query> {
        let object = self.0.entry(address.code.clone()).or_insert_with(|| {
            match &address.code {
                Code::File(file) => Object::of_file(file, &Search::default(), Reach::Local),
                Code::Vdso => Object::of_vdso(),
                _ => None,
            }
            .unwrap_or_default()
        });
        object.query(address.offset)
    }

    /// `load` must have seen the code.
    pub fn get(&self, code: &Code) -> &Object {
        &self.0[code]
    }
}
