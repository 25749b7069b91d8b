//! Cgroups, by path or by the id of their container.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::os::file::path_of;
use crate::os::mounts;

/// The length of a container's id, in hexadecimal digits.
const ID_LENGTH: usize = 64;

pub struct Cgroup {
    pub path: PathBuf,
    pub folder: File,
    /// Whether it has ended once its last task has left, not only once it is removed.
    ends_when_empty: bool,
    was_populated: bool,
}

impl Cgroup {
    /// `name` is a folder, a path within the hierarchy at `root`, or the start of a container's id.
    pub fn find(root: Option<&Path>, name: &str, ends_when_empty: bool) -> Result<Self> {
        let refuse = |cause: &str| Error::new(format!("cannot measure cgroup `{name}`: {cause}"));
        let root = root.ok_or_else(|| {
            refuse("cgroup v2 is not mounted").hint("name its processes with `-p PID --tree`")
        })?;
        let inside = root.join(name.trim_start_matches("0::").trim_start_matches('/'));
        let open = |path: &Path| {
            let folder = File::open(path.join(".")).ok()?;
            let is_inside = folder.metadata().ok()?.dev() == root.metadata().ok()?.dev();
            let path = fs::canonicalize(path).ok()?;
            is_inside.then_some(Self { path, folder, ends_when_empty, was_populated: false })
        };
        if let Some(cgroup) = open(Path::new(name)).or_else(|| open(&inside)) {
            return Ok(cgroup);
        }
        let containers = containers(root, name);
        if let [first, second, ..] = &containers[..] {
            return Err(refuse("several containers have an id that starts so").hint(format!(
                "give more of the id, or a path such as {} or {}",
                first.display(),
                second.display()
            )));
        }
        containers.first().and_then(|path| open(path)).ok_or_else(|| {
            refuse("no such cgroup or container").hint(format!(
                "give a folder below {}, or the start of a container's id; \
                 `grep ^0:: /proc/PID/cgroup` shows a process's cgroup",
                root.display()
            ))
        })
    }

    /// The processes that are in it or below it now.
    pub fn processes(&self) -> Vec<Pid> {
        let mut pids = Vec::new();
        walk(&self.path, &mut |folder| {
            let list = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
            pids.extend(list.lines().filter_map(|line| line.parse().ok().map(Pid)));
            true
        });
        pids
    }

    pub fn user_and_system(&self) -> [Duration; 2] {
        let stat = fs::read_to_string(self.path.join("cpu.stat")).unwrap_or_default();
        ["user_usec ", "system_usec "].map(|key| {
            Duration::from_micros(
                stat.lines().find_map(|line| line.strip_prefix(key)?.parse().ok()).unwrap_or(0),
            )
        })
    }

    pub fn has_ended(&mut self) -> bool {
        let folder = path_of(&self.folder);
        let Ok(events) = fs::read_to_string(folder.join("cgroup.events")) else {
            // The root and cgroup v1 have no such file either, but keep their others.
            return !folder.join("cgroup.procs").exists();
        };
        let populated = events.lines().any(|line| line == "populated 1");
        self.was_populated |= populated;
        self.ends_when_empty && self.was_populated && !populated
    }
}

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

/// The same within the hierarchy at `root`, if its id is still `id`.
pub fn path_by_id(root: &Path, id: u64, thread: Pid) -> Option<String> {
    let path = of_task(thread).unwrap_or_else(|| "/".to_owned());
    // A cgroup's id is the inode number of its folder.
    (fs::metadata(root.join(path.strip_prefix('/')?)).ok()?.ino() == id).then_some(path)
}

/// Those of the unified hierarchy.
pub fn paths_by_id() -> Vec<(u64, String)> {
    let (mut paths, root) = (Vec::new(), unified_root().unwrap_or_default());
    walk(&root, &mut |folder| {
        let path = format!("/{}", folder.strip_prefix(&root).unwrap_or(folder).display());
        paths.extend(fs::metadata(folder).map(|metadata| (metadata.ino(), path)));
        true
    });
    paths
}

/// The outermost cgroups whose names hold a container's id that starts with `prefix`.
fn containers(root: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    walk(root, &mut |folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let matches = names_container(&name, prefix);
        found.extend(matches.then(|| folder.to_owned()));
        !matches
    });
    found
}

/// Runtimes name a cgroup `ID`, or like `docker-ID.scope`. Podman and CRI-O keep their monitor
/// beside it, in `libpod-conmon-ID.scope` or `crio-conmon-ID.scope`.
fn names_container(name: &str, prefix: &str) -> bool {
    let prefix = prefix.to_ascii_lowercase();
    let mut numbers = name.split(|letter: char| !letter.is_ascii_hexdigit());
    !name.contains("conmon-") && numbers.any(|id| id.len() == ID_LENGTH && id.starts_with(&prefix))
}

/// Visits `top` and the folders below it, but not those below one for which `visit` is false.
fn walk(top: &Path, visit: &mut dyn FnMut(&Path) -> bool) {
    if visit(top) {
        for entry in fs::read_dir(top).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                walk(&entry.path(), visit);
            }
        }
    }
}

/// The least of those on rperf's cgroup and on the ones above it, in bytes.
pub fn own_memory_limit() -> Option<u64> {
    let (root, own) = (unified_root()?, of_task(Pid(std::process::id()))?);
    let own = Path::new(own.strip_prefix('/')?);
    let limits = own.ancestors().map(|path| fs::read_to_string(root.join(path).join("memory.max")));
    limits.filter_map(|text| text.ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_is_known_by_the_start_of_its_id() {
        let id = format!("ab12{}", "0".repeat(60));
        for name in [id.clone(), format!("docker-{id}.scope"), format!("cri-containerd-{id}.scope")]
        {
            assert!(names_container(&name, "ab12") && names_container(&name, "AB1"), "{name}");
            assert!(!names_container(&name, "b12") && !names_container(&name, "d"), "{name}");
        }
        assert!(!names_container(&format!("libpod-conmon-{id}.scope"), "ab12"));
        assert!(!names_container("ab12.slice", "ab12"));
    }
}
