//! A cgroup that is named as a container's is.

use std::fs;
use std::path::PathBuf;

use super::{Lab, Running};

/// It has one below it. Both are removed at the end.
pub struct Container {
    pub id: String,
    pub path: PathBuf,
}

impl Container {
    pub fn new() -> Option<Self> {
        let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
        let root = mounts.lines().find(|line| line.contains(" cgroup2 "))?.split(' ').nth(1)?;
        let id = format!("7e57{:08x}{}", std::process::id(), "c".repeat(52));
        let path = PathBuf::from(root).join(format!("rperf-test-{id}.scope"));
        fs::create_dir_all(path.join("inner")).ok()?;
        Some(Self { id, path })
    }

    /// Puts a shell into the inner cgroup. It runs `command` once it has read a line.
    pub fn start(&self, lab: &Lab, command: &str) -> Running {
        let enter = format!("echo $$ > {}/inner/cgroup.procs", self.path.display());
        let mut inside = lab.start(&format!("sh -c '{enter}; echo 1; read line; exec {command}'"));
        inside.announcement();
        inside
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = fs::remove_dir(self.path.join("inner"));
        let _ = fs::remove_dir(&self.path);
    }
}
