//! The user behind `sudo`, as whom `--as-user` runs the command.

use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::{env, fs, io};

use nix::unistd::{Gid, Uid, User, geteuid, getgrouplist, getppid, setgid, setgroups, setuid};

use crate::base::error::{Context, Error, Result};
use crate::os::{descriptors, users};

/// Variables that `sudo` replaces, and that can be read back from its own environment.
const RESTORED: [&str; 2] = ["PATH", "XDG_RUNTIME_DIR"];

pub struct SudoUser {
    user: Uid,
    group: Gid,
    groups: Vec<Gid>,
    environment: Vec<(&'static str, OsString)>,
}

impl SudoUser {
    /// The user who called `sudo`. `None` if rperf is not root, and so is that user already.
    pub fn find() -> Result<Option<Self>> {
        if !geteuid().is_root() {
            return Ok(None);
        }
        let (user, group) = users::caller().ok_or_else(|| {
            Error::usage("`--as-user` needs to know who called `sudo`, from SUDO_UID and SUDO_GID")
                .hint("run rperf with sudo, or start the command with `runuser -u NAME --`")
        })?;
        let (user, group) = (Uid::from_raw(user), Gid::from_raw(group));
        let mut caller = Self { user, group, groups: vec![group], environment: before_sudo() };
        if let Some(entry) = User::from_uid(user).cannot("look the user up")? {
            let name = CString::new(entry.name.clone()).cannot("look the user up")?;
            caller.groups = getgrouplist(&name, group).cannot("look the user's groups up")?;
            caller.environment.extend([
                ("HOME", entry.dir.into()),
                ("SHELL", entry.shell.into()),
                ("USER", entry.name.clone().into()),
                ("LOGNAME", entry.name.into()),
            ]);
        }
        Ok(Some(caller))
    }

    /// Makes `command` run as the user.
    pub fn own<'a>(&self, command: &'a mut std::process::Command) -> &'a mut std::process::Command {
        command.uid(self.user.as_raw()).gid(self.group.as_raw())
    }

    /// Drops root for good, and gives `command` the user's environment.
    pub fn become_for(&self, command: &mut std::process::Command) -> io::Result<()> {
        let roots = ["HOME", "SHELL", "USER", "LOGNAME", "MAIL"].map(OsString::from);
        let sudos =
            env::vars_os().map(|(name, _)| name).filter(|it| it.as_bytes().starts_with(b"SUDO_"));
        for name in sudos.chain(roots) {
            command.env_remove(name);
        }
        command.envs(self.environment.clone());
        descriptors::close_others_on_exec()?;
        setgroups(&self.groups)?;
        setgid(self.group)?;
        Ok(setuid(self.user)?)
    }
}

/// `/proc/PID/environ` has the environment that `sudo` was started with.
fn before_sudo() -> Vec<(&'static str, OsString)> {
    let stat = |pid: i32| procfs::process::Process::new(pid).and_then(|it| it.stat()).ok();
    let mut ancestors = std::iter::successors(stat(getppid().as_raw()), |it| stat(it.ppid));
    let sudo = ancestors.find(|process| process.comm == "sudo");
    let all =
        sudo.and_then(|it| fs::read(format!("/proc/{}/environ", it.pid)).ok()).unwrap_or_default();
    let value = |name: &str| {
        let mut entries = all.split(|&byte| byte == 0);
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    };
    RESTORED
        .into_iter()
        .filter_map(|name| Some((name, OsStr::from_bytes(value(name)?).into())))
        .collect()
}
