//! Finds on this machine the code that perf sampled, and checks that it is the same build.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use linux_perf_data::PerfFile;
use log::warn;

use crate::base::text::printable;
use crate::base::units::Pid;
use crate::binary::code::{Code, CodeFile, is_anonymous, is_shared_memory};
use crate::binary::elf::ElfHeaders;
use crate::binary::jit::{Jit, JitMap};
use crate::os::file::OpenFile;
use crate::symbol::table::kernel;
use crate::symbol::{Reach, Search};

const KERNEL: &[u8] = kernel::CORE.as_bytes();

/// How a mapping record identifies its file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum FileIdentity {
    BuildId(Vec<u8>),
    Inode(u64),
    Unknown,
}

/// A file that is not on this machine.
struct MissingFile {
    build_id: Option<String>,
    /// Set once a sample hits it, to what debuginfod has.
    downloaded: OnceCell<Option<Code>>,
}

pub struct CodeFinder<'a> {
    search: &'a Search,
    /// By path.
    build_ids: HashMap<Vec<u8>, Vec<u8>>,
    written: Option<SystemTime>,
    booted: Option<SystemTime>,
    jits: HashMap<Pid, Jit>,
    files: HashMap<(Vec<u8>, FileIdentity), Code>,
    missing: HashMap<Code, MissingFile>,
    /// Whether the kernel that is running is the one that ran, at the same addresses.
    pub is_same_boot: bool,
    /// Whether perf recorded the kernel's address.
    has_kernel: bool,
}

impl<'a> CodeFinder<'a> {
    pub fn new(file: &PerfFile, written: Option<SystemTime>, search: &'a Search) -> Self {
        let build_ids = file.build_ids().unwrap_or_default().into_values();
        let build_ids = build_ids.map(|dso| (dso.path, dso.build_id)).collect();
        let booted = procfs::boot_time_secs()
            .ok()
            .map(|it| SystemTime::UNIX_EPOCH + Duration::from_secs(it));
        Self {
            search,
            build_ids,
            written,
            booted,
            jits: HashMap::default(),
            files: HashMap::default(),
            missing: HashMap::default(),
            is_same_boot: false,
            has_kernel: false,
        }
    }

    /// perf names its mapping of the kernel after a symbol, and gives that symbol's address as the
    /// `offset`. `perf inject -B` drops both, and leaves the `start` of the text.
    pub fn see_kernel(&mut self, name: &[u8], start: u64, offset: u64, identity: &FileIdentity) {
        let Some(symbol) = name.strip_prefix(KERNEL) else { return };
        let is_same_build = (self.build_id(KERNEL, identity))
            .is_none_or(|id| hex::encode(id) == kernel::build_id(kernel::CORE));
        self.has_kernel = true;
        let is_at = |symbol: &[u8], address: u64| {
            address != 0 && kernel::address_of_symbol(symbol) == Some(address)
        };
        self.is_same_boot = is_same_build
            && self.is_since_boot()
            && match symbol {
                [] => is_at(b"_text", start) || is_at(b"_stext", start),
                _ => is_at(symbol, offset),
            };
    }

    pub fn code(&mut self, pid: Pid, path: &[u8], start: u64, identity: FileIdentity) -> Code {
        if path == b"[vdso]" && start > u32::MAX.into() && self.has_same_vdso(&identity) {
            return Code::Vdso;
        } else if path != b"[vdso]" && is_anonymous(path)
            || is_shared_memory(path) && self.build_id(path, &identity).is_none()
        {
            let is_here = self.is_since_boot();
            let map =
                self.jits.entry(pid).or_insert_with(|| Jit::undated(JitMap::of_recorded(pid)));
            return Code::Anonymous(is_here.then(|| map.clone()));
        }
        let key = (path.to_vec(), identity);
        if let Some(code) = self.files.get(&key) {
            return code.clone();
        }
        let name = Path::new(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)));
        let opened = (path != b"[vdso]").then(|| self.open(path, name, &key.1)).flatten();
        let is_missing = opened.is_none();
        let code = Code::File(CodeFile::new(name.to_owned(), opened));
        if is_missing {
            let build_id =
                self.build_id(path, &key.1).filter(|_| path != b"[vdso]").map(hex::encode);
            self.missing
                .insert(code.clone(), MissingFile { build_id, downloaded: OnceCell::new() });
        }
        self.files.entry(key).or_insert(code).clone()
    }

    /// The code to use where a sample has hit `code`. Most of what is mapped is never hit, so a
    /// missing file is asked of debuginfod only now.
    pub fn hit(&self, code: Code) -> Code {
        let (Code::File(file), Some(missing)) = (&code, self.missing.get(&code)) else {
            return code;
        };
        let download = || {
            let found =
                self.search.program(&file.path, missing.build_id.as_ref()?, Reach::Servers)?;
            Some(Code::File(CodeFile::new(file.path.clone(), Some(found.opened))))
        };
        missing.downloaded.get_or_init(download).clone().unwrap_or(code)
    }

    pub fn warn_of_missing_names(&self) {
        if self.has_kernel && !self.is_same_boot {
            warn!(
                "the kernel's frames have no names: the file is of another boot or machine, or \
                 this user may not see the kernel's addresses"
            );
        }
        let missing = self.missing.iter().filter_map(|(code, missing)| {
            match (code, missing.downloaded.get()) {
                (Code::File(file), Some(None)) => Some(file.path.to_string_lossy()),
                _ => None,
            }
        });
        let mut missing: Vec<_> = missing.collect();
        missing.sort();
        missing.dedup();
        if let Some(first) = missing.first() {
            let more = if missing.len() > 1 {
                format!(" and {} more", missing.len() - 1)
            } else {
                String::new()
            };
            warn!(
                "cannot find the build of {}{more} that ran, so its frames have no names",
                printable(first)
            );
        }
    }

    fn is_since_boot(&self) -> bool {
        self.written.zip(self.booted).is_none_or(|(written, booted)| written >= booted)
    }

    fn build_id<'b>(&'b self, path: &[u8], identity: &'b FileIdentity) -> Option<&'b [u8]> {
        match identity {
            FileIdentity::BuildId(id) => Some(id),
            _ => self.build_ids.get(path),
        }
        .map(Vec::as_slice)
        .filter(|id| !id.is_empty())
    }

    fn has_same_vdso(&self, identity: &FileIdentity) -> bool {
        let own = || ElfHeaders::read(&crate::binary::elf::own_vdso()?[..]);
        (self.build_id(b"[vdso]", identity)).map_or(self.is_same_boot || !self.has_kernel, |id| {
            own().is_some_and(|own| own.is_build(&hex::encode(id)))
        })
    }

    fn open(&self, path: &[u8], name: &Path, identity: &FileIdentity) -> Option<OpenFile> {
        if let Some(id) = self.build_id(path, identity) {
            return Some(self.search.program(name, &hex::encode(id), Reach::Local)?.opened);
        }
        let copy = self.search.in_root(name).and_then(|copy| OpenFile::open(&copy).ok());
        copy.or_else(|| {
            OpenFile::open(name).ok().filter(|OpenFile { metadata, .. }| {
                let times = self.written.zip(metadata.modified().ok());
                let inode = metadata.ino() as u32;
                let is_other = matches!(*identity, FileIdentity::Inode(it) if it as u32 != inode);
                times.is_none_or(|(now, then)| then <= now) && !is_other
            })
        })
    }
}
