//! Whose files are trusted, and who is behind `sudo`.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::{MetadataExt, fchown};
use std::sync::LazyLock;

use nix::unistd::geteuid;
use rustix::fs::{AtFlags, StatxFlags, statx};

use crate::base::units::Pid;

/// A pseudo-uid for a container's root, who is not trusted as the machine's root is.
const FOREIGN_ROOT: u32 = u32::MAX;

/// The ids of the user and the group that called `sudo`.
pub fn caller() -> Option<(u32, u32)> {
    let id = |name: &str| std::env::var(name).ok()?.parse().ok();
    id("SUDO_UID").zip(id("SUDO_GID")).filter(|_| geteuid().is_root())
}

pub fn give_to_caller(file: &File) {
    if let Some((user, group)) = caller() {
        // Some file systems have no owners.
        let _ = fchown(file, Some(user), Some(group));
    }
}

/// Whether the user could do whatever rperf can.
pub fn is_trusted(user: u32) -> bool {
    user == 0 || user == geteuid().as_raw() || caller().is_some_and(|(caller, _)| caller == user)
}

/// The owner of a file, unless rperf trusts them.
pub fn untrusted_owner_of(file: &File, metadata: &Metadata) -> Option<u32> {
    static OWN_MOUNTS: LazyLock<HashSet<u64>> = LazyLock::new(|| {
        let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
        let table = String::from_utf8_lossy(&table);
        table.lines().filter_map(|line| line.split(' ').next()?.parse().ok()).collect()
    });
    let mount = statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).ok();
    let mount = mount.filter(|it| it.stx_mask & StatxFlags::MNT_ID.bits() != 0);
    let is_foreign = mount.is_some_and(|it| !OWN_MOUNTS.contains(&it.stx_mnt_id));
    match metadata.uid() {
        0 if is_foreign => Some(FOREIGN_ROOT),
        owner => (is_foreign || !is_trusted(owner)).then_some(owner),
    }
}

/// The user of a process, unless rperf trusts them.
pub fn untrusted_owner_of_process(pid: Pid) -> Option<u32> {
    let mounts = |process: &str| fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    // The folder has the process's user even where its files are root's.
    match fs::metadata(format!("/proc/{pid}")).map_or(0, |it| it.uid()) {
        0 if mounts(&pid.to_string()) != mounts("self") => Some(FOREIGN_ROOT),
        owner => (!is_trusted(owner)).then_some(owner),
    }
}

pub fn describe(user: u32) -> String {
    if user == FOREIGN_ROOT { "containers".to_owned() } else { format!("user {user}") }
}
