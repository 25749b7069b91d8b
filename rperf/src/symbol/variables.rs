//! The names of a file's variables.

use std::ops::Range;
use std::sync::Arc;

use super::locate::search::{Reach, Search};
use super::object::Object;
use super::table::variables;
use crate::binary::code::CodeFile;
use crate::binary::elf::ElfHeaders;
use crate::model::demangle;
use crate::model::profile::names;
use crate::os::budget;
use crate::os::file::FileReader;

#[derive(Default)]
pub struct Variables {
    all: Vec<(Range<u64>, String)>,
    /// The link-time address of the code, less its offset.
    bias: u64,
}

impl Variables {
    /// From its own tables, and its debug file's.
    pub fn of(file: &Arc<CodeFile>) -> Self {
        let Some(object) = Object::of_file(file, &Search::default(), Reach::Local) else {
            return Self::default();
        };
        let read = |file: &CodeFile| {
            let data = &FileReader::cached(&file.opened.as_ref()?.file);
            let headers = ElfHeaders::read(data)?;
            let named = variables::all(&headers, data).map_while(|(addresses, name)| {
                budget::spend(name.len() as u64).ok()?;
                Some((addresses, String::from_utf8_lossy(name).into_owned()))
            });
            Some(named.collect::<Vec<_>>())
        };
        let files =
            [Arc::clone(file)].into_iter().chain(object.dwarf_file().filter(|it| it != file));
        let all = files.filter_map(|it| budget::charge_to(it.untrusted_owner(), || read(&it))?);
        Self { all: all.flatten().collect(), bias: object.layout().bias().unwrap_or(0) }
    }

    /// The variable that lies that far from where the file's code has its offset zero, and the place
    /// within it.
    pub fn at(&self, offset: u64) -> Option<(String, u64)> {
        let address = offset.wrapping_add(self.bias);
        let (addresses, name) = self.all.iter().find(|(own, _)| own.contains(&address))?;
        Some((names::without_suffixes(&demangle::short(name)).into(), address - addresses.start))
    }
}
