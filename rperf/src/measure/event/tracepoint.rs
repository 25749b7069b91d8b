//! The kernel's tracepoints, from tracefs.

use std::cell::OnceCell;
use std::fs;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use glob::{MatchOptions, Pattern};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

use crate::os::descriptors::path_of;
use crate::os::mounts;

pub const ANY_CASE: MatchOptions = MatchOptions {
    case_sensitive: false,
    require_literal_separator: false,
    require_literal_leading_dot: false,
};

/// A field, as the running kernel has laid it out.
pub struct Declaration {
    /// Such as `pid_t prev_pid`.
    pub text: String,
    pub offset: u32,
    pub size: u32,
    pub is_signed: bool,
}

pub struct Tracefs {
    root: PathBuf,
    /// A detached mount: nobody else sees it, and it goes when this is closed.
    _private: Option<OwnedFd>,
    names: OnceCell<Vec<String>>,
}

impl Tracefs {
    /// Finds or mounts tracefs, or says why it cannot.
    pub fn find() -> Result<Self, String> {
        let mounted: Vec<PathBuf> =
            mounts::of_kind("tracefs").into_iter().map(|mount| mount.path).collect();
        if let Some(root) = mounted.iter().find(|root| fs::read_dir(root.join("events")).is_ok()) {
            return Ok(Self { root: root.clone(), _private: None, names: OnceCell::new() });
        }
        let private = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC).and_then(|context| {
            fsconfig_create(&context)?;
            fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)
        });
        match (private, mounted.first()) {
            (Ok(mount), _) => {
                Ok(Self { root: path_of(&mount), _private: Some(mount), names: OnceCell::new() })
            }
            (Err(_), Some(root)) => Err(format!("this user may not read {}", root.display())),
            (Err(cause), None) => Err(format!("tracefs is not mounted, and cannot be: {cause}")),
        }
    }

    /// All tracepoints, sorted, like `sched:sched_switch`.
    pub fn names(&self) -> &[String] {
        self.names.get_or_init(|| {
            let list = fs::read_to_string(self.root.join("available_events")).unwrap_or_default();
            let mut names: Vec<String> = list.lines().map(str::to_owned).collect();
            names.sort_unstable();
            names.dedup();
            names
        })
    }

    /// The names and ids of the tracepoints that match a name or a glob.
    pub fn matching(&self, glob: &str) -> Vec<(String, u64)> {
        if let Some(id) = self.id(glob) {
            return vec![(glob.to_owned(), id)];
        }
        let Ok(pattern) = Pattern::new(glob) else { return Vec::new() };
        let names = self.names().iter().filter(|name| pattern.matches_with(name, ANY_CASE));
        names.filter_map(|name| Some((name.clone(), self.id(name)?))).collect()
    }

    pub fn id(&self, name: &str) -> Option<u64> {
        self.read(name, "id")?.trim().parse().ok()
    }

    /// A tracepoint's fields, without the common ones.
    pub fn declarations(&self, name: &str) -> Vec<Declaration> {
        let format = self.read(name, "format").unwrap_or_default();
        let declared = format.lines().filter_map(|line| {
            let mut values = line.split(';').filter_map(|part| Some(part.split_once(':')?.1));
            let text =
                values.next().filter(|_| line.trim_start().starts_with("field:"))?.to_owned();
            let mut number = || values.next()?.parse::<u32>().ok();
            Some(Declaration {
                text,
                offset: number()?,
                size: number()?,
                is_signed: number()? != 0,
            })
        });
        // Only the kernel's own tracer gets the strings that a system call's arguments point to.
        let is_absent = |field: &Declaration| {
            name.starts_with("syscalls:") && field.text.contains("__data_loc")
        };
        declared.filter(|field| !field.text.contains(" common_") && !is_absent(field)).collect()
    }

    /// Whether the tracepoint is a dynamic probe, as from `perf probe`.
    pub fn is_probe(&self, name: &str) -> bool {
        let list = fs::read_to_string(self.root.join("dynamic_events")).unwrap_or_default();
        let heads = list.lines().filter_map(|line| line.split(' ').next()?.split_once(':'));
        heads
            .filter(|(kind, _)| kind.starts_with(['p', 'r', 'f']))
            .any(|(_, own)| own.replace('/', ":") == name)
    }

    /// One of a tracepoint's files.
    pub fn read(&self, name: &str, file: &str) -> Option<String> {
        let (system, event) = name.split_once(':')?;
        fs::read_to_string(self.root.join(format!("events/{system}/{event}/{file}"))).ok()
    }
}
