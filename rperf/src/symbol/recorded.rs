//! Finds, on the reader's machine, the object that a profile's module stands for.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use log::warn;

use super::locate::search::{Reach, Search};
use super::object::Object;
use super::table::kernel::CORE;
use crate::binary::elf::ElfFile;
use crate::model::profile::{Function, Location, ModuleId, Profile};

/// Finds a module's object, which may have symbols and no code.
pub fn object(profile: &Profile, id: ModuleId, search: &Search, reach: Reach) -> Option<Object> {
    let module = &profile[id];
    let (path, build) = (Path::new(&module.path), module.build_id.as_str());
    let load = |file: ElfFile| Object::of_file(&file.into_parts().0, search, reach);
    if let Some(file) = search.held.as_ref().and_then(|find| find(module)) {
        Object::of_file(&file, search, reach)
    } else if module.is_vdso() {
        Object::of_vdso().filter(|object| object.build_id == build && !build.is_empty())
    } else if module.path == CORE {
        kernel(profile, id, search.vmlinux(build, reach)?, search)
    } else if !module.is_file() {
        None
    } else if build.is_empty() {
        let object = load(without_build_id(profile, id, search)?)?;
        // Other tools record no function starts, and may spell a name their own way, as Go's
        // runtime does.
        let is_same = |(location, function): (&Location, &Function)| {
            let Some((offsets, Some(name))) = object.function(location.offset) else {
                return false;
            };
            match function.start {
                0 => name.starts_with(function.mangled.split('[').next().unwrap_or_default()),
                start => name == function.mangled && start == offsets.start,
            }
        };
        let agrees = named(profile, id).all(is_same);
        agrees.then_some(object)
    } else if let Some(file) = search.program(path, build, Reach::Local) {
        load(file)
    } else if let Some(bias) = module.bias {
        Some(Object::of_debug_file(
            search.debug_file(path, build, reach)?,
            path,
            bias,
            search,
            reach,
        ))
    } else {
        load(search.program(path, build, reach)?)
    }
}

/// Finds a module's object, with its code.
pub fn object_with_code(profile: &Profile, id: ModuleId, search: &Search) -> Option<Object> {
    let module = &profile[id];
    let found = object(profile, id, search, Reach::Servers);
    found.filter(|object| object.file.is_some() || module.is_vdso()).or_else(|| {
        let path = Some(Path::new(&module.path)).filter(|_| module.is_file())?;
        let (file, _) = search.program(path, &module.build_id, Reach::Servers)?.into_parts();
        Object::of_file(&file, search, Reach::Servers)
    })
}

/// A module's locations that have a symbol, each with that symbol.
fn named(profile: &Profile, id: ModuleId) -> impl Iterator<Item = (&Location, &Function)> {
    let locations = profile.locations.iter().filter(move |location| location.module == id);
    let symbols = locations.map(|location| (location, &profile[location.symbol()]));
    symbols.filter(|(_, function)| !function.mangled.is_empty())
}

/// Finds a file that has no build ID. At its own path it must be unchanged since the run. A copy
/// under `--symfs` is taken on trust.
fn without_build_id(profile: &Profile, id: ModuleId, search: &Search) -> Option<ElfFile> {
    let path = Path::new(&profile[id].path);
    if let Some(copy) = search.in_root(path).and_then(ElfFile::open) {
        warn!(
            "{} has no build ID, so nothing shows that it is the build that ran",
            copy.path.display()
        );
        return Some(copy);
    }
    let started =
        profile.header.started.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
    ElfFile::open(path.to_owned()).filter(|file| {
        let changed = (file.opened.metadata.ctime(), file.opened.metadata.ctime_nsec());
        let is_older =
            |at: Duration| changed <= (at.as_secs().cast_signed(), at.subsec_nanos().into());
        let gave_names = profile.header.is_named_here && named(profile, id).next().is_some();
        file.headers.build_id.is_empty() && (gave_names || started.is_some_and(is_older))
    })
}

/// The kernel's offsets are from the lowest symbol of `/proc/kallsyms`. That is the start of the
/// image or of its `.text`, as it was configured, and the recorded names tell which.
fn kernel(profile: &Profile, id: ModuleId, vmlinux: ElfFile, search: &Search) -> Option<Object> {
    let (file, headers) = vmlinux.into_parts();
    let mut object = Object::of_file(&file, search, Reach::Local)?;
    let starts = [".head.text", ".text"].into_iter().filter_map(|name| headers.section(name));
    let agreeing = |base: u64| {
        let agrees = |(_, function): &(&Location, &Function)| {
            let found = object.symbols.find(base.wrapping_add(function.start));
            found.is_some_and(|(_, name)| name == function.mangled)
        };
        named(profile, id).filter(agrees).count()
    };
    let (count, base) = starts.map(|section| (agreeing(section.address), section.address)).max()?;
    object.bias = Some(base);
    object.file = object.file.filter(|_| headers.has_code());
    (count > 0).then_some(object)
}
