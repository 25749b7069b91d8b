//! The search path for a build's files. A file is accepted only if it has the build's ID.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::debuginfod::Debuginfod;
use crate::binary::code::CodeFile;
use crate::binary::elf::{ElfFile, INSTALLED_DEBUG_FILES, by_build_id};
use crate::model::profile::Module;

/// The most entries of a folder that are opened to read their build IDs.
const MOST_LISTED: usize = 10_000;

/// Finds a module among the files that a capture holds open, which are the very ones that ran.
pub type OpenFileLookup = Box<dyn Fn(&Module) -> Option<Arc<CodeFile>> + Send>;

/// Where to look for files. The default is where the distribution and perf put them.
#[derive(Default)]
pub struct Search {
    /// The root of a copy of the profiled machine's files.
    pub root: Option<PathBuf>,
    /// Folders of debug files, or the files themselves.
    pub places: Vec<PathBuf>,
    pub vmlinux: Option<PathBuf>,
    pub servers: Option<Debuginfod>,
    pub held: Option<OpenFileLookup>,
    /// What lies directly in `places`, by build ID.
    listed: OnceCell<HashMap<String, Vec<PathBuf>>>,
}

/// Whether a search may use debuginfod.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Local,
    Servers,
}

impl Search {
    /// Whether the user or a capture has added any place to the defaults.
    pub fn is_given(&self) -> bool {
        self.root.is_some()
            || !self.places.is_empty()
            || self.vmlinux.is_some()
            || self.servers.is_some()
            || self.held.is_some()
    }

    /// Where a path of the profiled machine is in the copy.
    pub fn in_root(&self, path: &Path) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join(path.strip_prefix("/").ok()?))
    }

    /// A file with the code of the build that was at `path`.
    pub fn program(&self, path: &Path, id: &str, reach: Reach) -> Option<ElfFile> {
        let in_perfs_cache = std::env::home_dir()
            .and_then(|home| Some(by_build_id(&home.join(".debug"), id)?.join("elf")));
        let flat = self.root.as_ref().zip(path.file_name()).map(|(root, name)| root.join(name));
        let paths = [self.in_root(path), Some(path.to_owned()), flat, in_perfs_cache];
        let paths = paths.into_iter().flatten().chain(self.listed(id));
        of_build(paths, id)
            .find(|file| file.headers.has_code())
            .or_else(|| self.download(path, id, "executable", reach))
    }

    /// A file with the build's DWARF, or else one with its symbols.
    pub fn debug_file(&self, path: &Path, id: &str, reach: Reach) -> Option<ElfFile> {
        let installed = Path::new(INSTALLED_DEBUG_FILES);
        let trees = self.places.iter().cloned().chain(self.in_root(installed));
        let paths = trees.chain([installed.to_owned()]).flat_map(|tree| {
            let mirrored = path.strip_prefix("/").ok().map(|path| tree.join(path));
            let suffixed = [by_build_id(&tree, id), mirrored.clone()];
            let suffixed = suffixed.map(|path| Some(path?.with_added_extension("debug")));
            suffixed.into_iter().chain([mirrored]).flatten()
        });
        let mut with_symbols = None;
        for file in of_build(paths.chain(self.listed(id)), id) {
            if file.headers.has_dwarf() {
                return Some(file);
            }
            with_symbols =
                with_symbols.or(file.headers.section(".symtab").is_some().then_some(file));
        }
        self.download(path, id, "debuginfo", reach).or(with_symbols)
    }

    /// An uncompressed kernel with symbols. Distributions name it after its release, which a
    /// recording lacks, so every installed one is tried.
    pub fn vmlinux(&self, id: &str, reach: Reach) -> Option<ElfFile> {
        const USUAL: [&str; 4] = [
            "/usr/lib/debug/boot/vmlinux-*",
            "/usr/lib/debug/lib/modules/*/vmlinux",
            "/lib/modules/*/build/vmlinux",
            "/boot/vmlinux*",
        ];
        let roots = self.root.iter().map(|root| glob::Pattern::escape(&root.to_string_lossy()));
        let patterns =
            roots.chain([String::new()]).flat_map(|root| USUAL.map(|it| root.clone() + it));
        let usual = patterns.filter_map(|pattern| glob::glob(&pattern).ok()).flatten().flatten();
        let paths = self.vmlinux.iter().cloned().chain(["vmlinux".into()]).chain(usual);
        of_build(paths, id)
            .find(|file| file.headers.section(".symtab").is_some())
            .or_else(|| self.debug_file(Path::new("vmlinux"), id, reach))
    }

    fn download(&self, path: &Path, id: &str, kind: &str, reach: Reach) -> Option<ElfFile> {
        self.servers.as_ref().filter(|_| reach == Reach::Servers)?.fetch(path, id, kind)
    }

    fn listed(&self, id: &str) -> Vec<PathBuf> {
        let listed = self.listed.get_or_init(|| {
            let entries = self.places.iter().flat_map(|place| {
                let inside = fs::read_dir(place).into_iter().flatten().flatten().take(MOST_LISTED);
                inside.map(|entry| entry.path()).chain([place.clone()])
            });
            let mut listed: HashMap<String, Vec<PathBuf>> = HashMap::new();
            for file in entries.filter_map(ElfFile::open) {
                listed.entry(file.headers.build_id).or_default().push(file.path);
            }
            listed
        });
        listed.get(id).cloned().unwrap_or_default()
    }
}

fn of_build(paths: impl Iterator<Item = PathBuf>, id: &str) -> impl Iterator<Item = ElfFile> {
    let files = paths.take_while(|_| !id.is_empty()).filter_map(ElfFile::open);
    files.filter(move |file| file.headers.is_build(id))
}
