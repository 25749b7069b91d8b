//! Finds a debug file in the root of a process that has its own, while that process runs.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};

use crate::binary::code::CodeFile;
use crate::binary::elf::{ElfFile, INSTALLED_DEBUG_FILES, by_build_id};
use crate::os::descriptors::path_of;

pub fn debug_file(file: &CodeFile, id: &str) -> Option<ElfFile> {
    let root = format!("/proc/{}/root", file.mapped_by.get()?);
    let identity = |path: &str| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    if id.is_empty() || identity(&root)? == identity("/")? {
        return None;
    }
    // After a `chroot`, its files' paths start with that of the root.
    let (outside, tree) = (fs::read_link(&root).ok()?, Path::new(INSTALLED_DEBUG_FILES));
    let inside = file.path.strip_prefix(outside).or_else(|_| file.path.strip_prefix("/"));
    let (root, mirrored) = (File::open(root).ok()?, inside.ok().map(|path| tree.join(path)));
    let mut paths = [by_build_id(tree, id), mirrored].into_iter().flatten();
    paths.find_map(|path| {
        let path = path.with_added_extension("debug");
        // Its links are to be followed as they would be inside it.
        let within = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let place =
            openat2(&root, &path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), within).ok()?;
        let found = ElfFile::open(path_of(&place))?;
        // Any user can make a root, and must not get to name the functions of others' programs.
        let is_trusted = [None, file.untrusted_owner()].contains(&found.opened.untrusted_owner);
        let is_usable = is_trusted && found.opened.may_serve(file.untrusted_owner());
        (is_usable && found.headers.is_build(id)).then_some(ElfFile { path, ..found })
    })
}
