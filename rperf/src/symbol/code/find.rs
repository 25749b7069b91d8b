//! Finds the code of a profile's function: in the recording, in a file, or in the running kernel.

use std::fs::File;
use std::path::Path;

use super::{extract, sources};
use crate::base::error::{Error, Result};
use crate::binary::disassembly::{self, Syntax};
use crate::binary::elf::ElfHeaders;
use crate::model::annotation::Listing;
use crate::model::profile::embedded_code::EmbeddedCode;
use crate::model::profile::{Location, Profile};
use crate::os::file::FileReader;
use crate::symbol::dwarf::DwarfReader;
use crate::symbol::locate::search::{Reach, Search};
use crate::symbol::object::Object;
use crate::symbol::recorded;
use crate::symbol::table::kernel::{CORE, KernelSymbols};

const KCORE: &str = "/proc/kcore";

/// The code and the sources of the function at a location.
pub fn listing(
    profile: &Profile,
    location: &Location,
    search: &Search,
    syntax: Syntax,
) -> Result<Listing> {
    let embedded = code_at(profile, location, search)?;
    // A copy of the binary can be newer than the run, so the run's start is an upper bound.
    let built = embedded.built.into_iter().chain(profile.header.started).min();
    let places = |path: &Path| search.in_root(path).into_iter().chain([path.to_owned()]).collect();
    let instructions = disassembly::decode(
        embedded.instruction_set,
        &embedded.code,
        embedded.address,
        Some(syntax),
    );
    Ok(Listing { sources: sources::read(&embedded, built, places), embedded, instructions })
}

/// The code of the function at a location, always from the build that ran.
pub fn code_at(profile: &Profile, location: &Location, search: &Search) -> Result<EmbeddedCode> {
    let (id, module) = (location.module, &profile[location.module]);
    let function = &profile[location.symbol()];
    if module.is_file() && function.mangled.is_empty() && function.start == 0 && !search.is_given()
    {
        return Err(Error::new(format!(
            "cannot annotate `{}`: the recording lacks the function's start address",
            function.name
        ))
        .hint(format!(
            "give the debug file of {} with `--debug-dir DIR`, or the folder that has it",
            module.name()
        )));
    }
    let kept = profile.embedded_code.iter().find(|it| profile.index_in(it, location).is_some());
    let (mut found, object) = if let Some(kept) = kept {
        let lacks_lines = kept.spans.is_empty();
        let object = lacks_lines.then(|| recorded::object(profile, id, search, Reach::Servers));
        (kept.clone(), object.flatten())
    } else if let Some(running) =
        module.is_kernel.then(|| in_running_kernel(profile, location, search)).flatten()
    {
        return Ok(running);
    } else {
        let object = recorded::object_with_code(profile, id, search);
        let cut = object.as_ref().and_then(|it| extract::of_object(it, module, location.offset));
        (cut.ok_or_else(|| missing(profile, location, object.as_ref()))?, object)
    };
    if let Some(object) = object.filter(Object::has_dwarf) {
        let answers = DwarfReader::start()?.wait_for(extract::queries(&found, &object));
        extract::add_lines(&mut found, &object, &mut answers.into_iter());
    }
    Ok(found)
}

/// Reads `/proc/kcore`, which has the kernel's runtime patches but no lines. So a `vmlinux` is
/// preferred.
fn in_running_kernel(
    profile: &Profile,
    location: &Location,
    search: &Search,
) -> Option<EmbeddedCode> {
    let module = &profile[location.module];
    if module.path == CORE && search.vmlinux(&module.build_id, Reach::Local).is_some() {
        return None;
    }
    let (memory, kernel) = (File::open(KCORE).ok()?, KernelSymbols::read());
    let address = kernel.address_of(module, location.offset)?;
    let symbol = kernel.symbol(address)?;
    if symbol.name != profile[location.symbol()].mangled {
        return None;
    }
    let data = &FileReader::cached(&memory);
    let start = address - (symbol.offset - symbol.offsets.start);
    let mut found = extract::read(module, symbol.offsets, start, &ElfHeaders::read(data)?, data)?;
    extract::name_targets(&mut found, |address| {
        kernel.symbol(address).map(|it| (it.offset - it.offsets.start, it.name.into()))
    });
    Some(found)
}

fn missing(profile: &Profile, location: &Location, object: Option<&Object>) -> Error {
    let has_file = object.is_some();
    let (module, function) = (&profile[location.module], &profile[location.symbol()]);
    let refuse = |cause: &str| Error::new(format!("cannot annotate `{}`: {cause}", function.name));
    if module.is_kernel && !has_file {
        refuse("the code of the kernel that ran is not available").hint(format!(
            "on that kernel, root can read it from {KCORE}, if there is one; or give its \
             uncompressed image with `--vmlinux FILE`"
        ))
    } else if object.is_some_and(|object| object.function(location.offset).is_none()) {
        refuse("no symbol or unwind information gives the function's start and end")
            .hint(format!("give the debug file of {} with `--debug-dir DIR`", module.name()))
    } else if has_file {
        refuse("its code is damaged, longer than 4 MiB, or neither x86 nor arm64")
            .hint("`rperf report --sort srcline` shows the hot lines")
    } else if module.is_file() && module.build_id.is_empty() {
        refuse(&format!(
            "the recording lacks its code, and has no build ID by which to know {}",
            module.path
        ))
        .hint(
            "`rperf report --sort srcline` shows the hot lines; `rperf record` keeps the hottest \
             code",
        )
    } else if module.is_file() || module.is_vdso() {
        refuse(&format!(
            "the recording lacks its code, and the build of {} that ran is not here",
            module.path
        ))
        .hint("give a folder that has that build with `--symfs` or `--debug-dir`, or record again")
    } else {
        refuse("its code is in no file, as for a JIT or a profile without addresses")
            .hint("`rperf report -g` shows its callers")
    }
}
