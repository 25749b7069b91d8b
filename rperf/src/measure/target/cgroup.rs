//! Cgroups, by path or by the id of their container.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::os::cgroups::walk;
use crate::os::descriptors::path_of;

/// The length of a container's id, in hexadecimal digits.
const ID_LENGTH: usize = 64;

pub struct Cgroup {
    pub path: PathBuf,
    pub folder: File,
    /// Whether the target ends when the cgroup empties, and not only when it is removed.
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
            return Err(refuse("several container IDs have that prefix").hint(format!(
                "give more of the id, or a path such as {} or {}",
                first.display(),
                second.display()
            )));
        }
        containers.first().and_then(|path| open(path)).ok_or_else(|| {
            refuse("no such cgroup or container").hint(format!(
                "give a folder below {}, or the start of a container's id; `grep ^0:: \
                 /proc/PID/cgroup` shows a process's cgroup",
                root.display()
            ))
        })
    }

    /// The processes in the cgroup and its descendants.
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
