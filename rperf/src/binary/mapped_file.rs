//! Opens the file behind a mapping, and makes sure that it is that file.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use memmap2::MmapOptions;
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, fstatfs};

use super::mapping::Mapping;
use crate::base::units::{Pid, Timestamp};
use crate::os::file::OpenFile;

/// `time` is when the mapping was made.
pub fn open(mapping: &Mapping, time: Timestamp) -> Option<OpenFile> {
    let (process, path) = (PathBuf::from(format!("/proc/{}", mapping.thread)), mapping.file());
    let since_mapped = |seconds: i64, nanoseconds: i64| {
        let after_epoch =
            Duration::new(seconds.try_into().unwrap_or(0), nanoseconds.cast_unsigned() as u32);
        let moment = SystemTime::UNIX_EPOCH.checked_add(after_epoch);
        time != Timestamp::ALWAYS
            && moment.is_some_and(|moment| (time.wall_clock()..SystemTime::now()).contains(&moment))
    };
    let candidate = |path: &Path, has_its_path: bool| {
        OpenFile::open(path).ok().filter(|opened| {
            is_mapped(opened, mapping, has_its_path)
                && !since_mapped(opened.metadata.mtime(), opened.metadata.mtime_nsec())
        })
    };
    let while_mapped = |link: PathBuf| {
        candidate(&link, link.read_link().is_ok_and(|target| target == mapping.path))
    };
    // Once nothing maps a file, a new file can get its inode number and mtime. So the ctime is
    // checked too.
    let by_name = |path: &Path, has_its_path: bool| {
        candidate(path, has_its_path)
            .filter(|file| !since_mapped(file.metadata.ctime(), file.metadata.ctime_nsec()))
    };
    let in_root = process.join("root").join(path.strip_prefix("/").ok()?);
    (while_mapped(mapping.link()).or_else(|| while_mapped(process.join("exe"))))
        .or_else(|| by_name(&in_root, time != Timestamp::ALWAYS))
        .or_else(|| by_name(path, false))
}

/// The distinct files of code that `processes` have mapped by a path that `is_wanted`.
pub fn mapped_files(
    processes: &[Pid],
    is_wanted: impl Fn(&Path) -> bool,
) -> Vec<(PathBuf, OpenFile)> {
    let mut seen = HashSet::new();
    let mappings = processes.iter().flat_map(|&pid| Mapping::all_of(pid));
    let wanted = mappings.filter(|it| it.is_executable && it.has_file() && is_wanted(it.file()));
    let opened =
        wanted.filter_map(|it| Some((it.file().to_owned(), open(&it, Timestamp::ALWAYS)?)));
    opened.filter(|(_, file)| seen.insert(file.version())).collect()
}

/// `has_its_path` says that the file was opened by the mapping's path in the process's own root.
fn is_mapped(opened: &OpenFile, mapping: &Mapping, has_its_path: bool) -> bool {
    let metadata = &opened.metadata;
    // btrfs and overlayfs show `stat` another device than the mapping's.
    let is_virtual = nix::sys::stat::major(metadata.dev()) == 0;
    if metadata.ino() == mapping.inode && (metadata.dev() == mapping.device || is_virtual) {
        return true;
    }
    // On overlayfs, a mapping may have the inode number of the underlying layer. `stat` gives a
    // copied-up file the number of its origin, and with `xino` puts the layer in the high bits.
    fstatfs(&opened.file).is_ok_and(|it| it.filesystem_type() == OVERLAYFS_SUPER_MAGIC)
        && (has_its_path || as_mapped(opened) == Some((mapping.device, mapping.inode)))
}

/// The device and the inode that the kernel shows for a mapping of the file.
fn as_mapped(opened: &OpenFile) -> Option<(u64, u64)> {
    let memory = MmapOptions::new().len(1).map_raw_read_only(&opened.file).ok()?;
    let maps = fs::read("/proc/self/maps").ok()?;
    let mut own = maps.split(|&byte| byte == b'\n').filter_map(|line| Mapping::parse(Pid(0), line));
    let own = own.find(|it| it.start == memory.as_ptr().addr() as u64)?;
    Some((own.device, own.inode))
}
