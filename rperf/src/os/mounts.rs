//! The mounts that this process sees. The procfs crate would refuse them all for one path that is
//! not UTF-8.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_string, fsmount,
    fsopen,
};

pub struct Mount {
    pub path: PathBuf,
    pub options: String,
}

/// A new tmpfs that is mounted nowhere. It lasts while it is open or one of its files is mapped.
pub fn detached_tmpfs() -> io::Result<OwnedFd> {
    let context = fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_set_string(&context, "mode", "0711")?;
    fsconfig_create(&context)?;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_NOSUID)?)
}

pub fn of_kind(kind: &str) -> Vec<Mount> {
    parse(&std::fs::read("/proc/self/mounts").unwrap_or_default(), kind)
}

pub fn parse(table: &[u8], kind: &str) -> Vec<Mount> {
    let mount = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ').skip(1);
        let (path, found, options) = (fields.next()?, fields.next()?, fields.next()?);
        (found == kind.as_bytes()).then(|| Mount {
            path: unescape(path),
            options: String::from_utf8_lossy(options).into(),
        })
    };
    table.split(|&byte| byte == b'\n').filter_map(mount).collect()
}

/// The kernel writes white space and backslashes as a backslash and three octal digits.
fn unescape(path: &[u8]) -> PathBuf {
    let mut pieces = path.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_may_hold_spaces_and_its_neighbours_anything() {
        let table = b"a /\xff ext4 rw 0 0\nnone /my\\040trace\\134s tracefs ro,x 0 0\n";
        let mounts = super::parse(table, "tracefs");
        assert_eq!(
            (mounts.len(), mounts[0].path.to_str(), &*mounts[0].options),
            (1, Some("/my trace\\s"), "ro,x")
        );
    }
}
