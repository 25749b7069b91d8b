//! The library that samples a launched command's heap, as a file that nothing leaves behind.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::caller::SudoUser;
use crate::binary::elf::exports::Exports;
use crate::model::profile::memory::PRELOADED;
use crate::os::descriptors::path_of;
use crate::os::file::FileReader;
use crate::os::mounts;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

pub struct Preload {
    folder: OwnedFd,
    /// It cannot be guessed. So whoever gets rperf's pid later cannot offer another library under the same path.
    name: String,
}

impl Preload {
    /// `distance` is the mean of the bytes between samples.
    pub fn new(distance: u64) -> io::Result<Self> {
        let mut secret = [0; 16];
        rustix::rand::getrandom(&mut secret, rustix::rand::GetRandomFlags::empty())?;
        let name = format!("{PRELOADED}{}.so", hex::encode(secret));
        let preload = Self { folder: mounts::detached_tmpfs()?, name };
        fs::write(preload.path(), LIBRARY)?;
        let file = File::options().read(true).write(true).open(preload.path())?;
        let data = FileReader::cached(&file);
        let exports = Exports::read(&file, &data).ok_or(io::ErrorKind::InvalidData)?;
        for (variable, value) in [("rperf_distance", distance), ("rperf_seed", fastrand::u64(..))] {
            let place =
                exports.symbol(variable).and_then(|it| exports.layout.offsets_from(it.start));
            file.write_all_at(
                &value.to_ne_bytes(),
                place.ok_or(io::ErrorKind::InvalidData)?.start,
            )?;
        }
        file.set_permissions(Permissions::from_mode(0o555))?;
        Ok(preload)
    }

    /// For rperf itself.
    pub fn path(&self) -> PathBuf {
        path_of(&self.folder).join(&self.name)
    }

    /// The value of `LD_PRELOAD` for a command of `user`, or else of rperf's own user.
    ///
    /// Only its own user may open a process's descriptors. So for another, a `cat` of theirs holds the folder. It ends
    /// when rperf's end of its input closes.
    pub(super) fn variable(
        &self,
        user: Option<&SudoUser>,
    ) -> io::Result<(OsString, Option<Child>)> {
        let hold = |user: &SudoUser| {
            let mut cat = Command::new("/bin/cat");
            cat.env_clear()
                .stdin(Stdio::piped())
                .stdout(self.folder.try_clone()?)
                .stderr(Stdio::null());
            user.own(&mut cat).spawn()
        };
        let holder = user.map(hold).transpose()?;
        let (pid, descriptor) = holder
            .as_ref()
            .map_or((std::process::id(), self.folder.as_raw_fd()), |it| (it.id(), 1));
        let mut value = OsString::from(format!("/proc/{pid}/fd/{descriptor}/{}", self.name));
        if let Some(others) = std::env::var_os("LD_PRELOAD") {
            value.extend([":".into(), others]);
        }
        Ok((value, holder))
    }
}
