//! The cgroup hierarchies, and the place of a task in them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::mounts;
use crate::base::units::Pid;

/// Where cgroup v2 is mounted.
pub fn unified_root() -> Option<PathBuf> {
    mounts::of_kind("cgroup2").into_iter().next().map(|mount| mount.path)
}

/// The hierarchy that `perf_event_open` goes by: cgroup v2, unless a v1 one has its controller.
pub fn perf_event_root() -> Option<PathBuf> {
    let mut old = mounts::of_kind("cgroup").into_iter();
    let bound = old.find(|mount| mount.options.split(',').any(|option| option == "perf_event"));
    bound.map(|mount| mount.path).or_else(unified_root)
}

/// The path of `thread`'s cgroup in the unified hierarchy.
pub fn of_task(thread: Pid) -> Option<String> {
    let list = fs::read(format!("/proc/{thread}/cgroup")).ok()?;
    String::from_utf8_lossy(&list).lines().find_map(|line| line.strip_prefix("0::")).map(Into::into)
}

/// The path of `thread`'s cgroup in the hierarchy at `root`, if that cgroup's id is `id`.
pub fn path_by_id(root: &Path, id: u64, thread: Pid) -> Option<String> {
    let path = of_task(thread).unwrap_or_else(|| "/".to_owned());
    // A cgroup's id is the inode number of its folder.
    (fs::metadata(root.join(path.strip_prefix('/')?)).ok()?.ino() == id).then_some(path)
}

/// The id and the path of every cgroup in the unified hierarchy.
pub fn paths_by_id() -> Vec<(u64, String)> {
    let (mut paths, root) = (Vec::new(), unified_root().unwrap_or_default());
    walk(&root, &mut |folder| {
        let path = format!("/{}", folder.strip_prefix(&root).unwrap_or(folder).display());
        paths.extend(fs::metadata(folder).map(|metadata| (metadata.ino(), path)));
        true
    });
    paths
}

/// The lowest `memory.max` of rperf's cgroup and its ancestors, in bytes.
pub fn own_memory_limit() -> Option<u64> {
    let (root, own) = (unified_root()?, of_task(Pid(std::process::id()))?);
    let own = Path::new(own.strip_prefix('/')?);
    let limits = own.ancestors().map(|path| fs::read_to_string(root.join(path).join("memory.max")));
    limits.filter_map(|text| text.ok()?.trim().parse().ok()).min()
}

/// Visits `top` and the folders below it, but not those below one for which `visit` is false.
pub fn walk(top: &Path, visit: &mut dyn FnMut(&Path) -> bool) {
    if visit(top) {
        for entry in fs::read_dir(top).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                walk(&entry.path(), visit);
            }
        }
    }
}
