//! Fuzzing entry points for symbols and DWARF.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::code::extract;
use super::dwarf::{DwarfReader, SplitDwarf};
use super::object::Object;
use super::table::kernel;
use super::{Reach, Search, Variables};
use crate::binary::code::CodeFile;
use crate::model::demangle;
use crate::model::profile::Module;
use crate::os::budget;

pub fn object(file: &Arc<CodeFile>) {
    static DWARF: LazyLock<DwarfReader> =
        LazyLock::new(|| DwarfReader::start().expect("it starts"));
    let Some(object) = Object::of_file(file, &Search::default(), Reach::Local) else { return };
    // Only a metered read is sure to end.
    let info = object.debug_info().filter(|_| file.untrusted_owner().is_some());
    let dwarf = info.and_then(|it| {
        budget::charge_to(file.untrusted_owner(), || SplitDwarf::with_locations(it))?
    });
    Variables::of(file).at(0x4000);
    for (addresses, name) in object.symbols.preferred().take(16) {
        budget::charge_to(file.untrusted_owner(), || dwarf.as_ref()?.signature(addresses.start));
        demangle::with_parameters(&name);
        let offsets = object.layout().offsets_from(addresses.start).unwrap_or_default();
        if let Some(mut kept) =
            extract::of_object(&object, &Module::named("", false), offsets.start)
        {
            let answers = DWARF.wait_for(extract::queries(&kept, &object));
            extract::add_lines(&mut kept, &object, &mut answers.into_iter());
        }
    }
    DWARF.forget(Arc::clone(file));
}

pub fn kallsyms(bytes: &[u8]) {
    let parts = kernel::parse(bytes, &HashMap::new());
    for address in [0, 0xffff_ffff_8100_0010, u64::MAX - 1] {
        kernel::find(&parts, address);
    }
}
