//! The lines of `rperf trace`.

use bytemuck::{Pod, Zeroable};

use super::site::MOST_ARGUMENTS;
use crate::counts::CountKey;

/// No system call has a higher number. The entry after it serves all calls that have none.
pub const LAST_CALL: u32 = 1022;

/// The most arguments of a system call.
pub const CALL_ARGUMENTS: usize = 6;

/// The index of a system call's number, after its arguments.
pub const CALL_NUMBER: usize = CALL_ARGUMENTS;

/// The most bytes of a string, with its zero: `PATH_MAX`.
pub const LONGEST_STRING: usize = 4096;

/// No string of a line starts at this offset or later.
pub const TEXT_STARTS: usize = 2 * LONGEST_STRING;

/// The bits of [`CallRule::traits`].
pub mod traits {
    /// The call is traced.
    pub const WANTED: u32 = 1;
    /// It never returns, so its line is sent when it starts.
    pub const FINAL: u32 = 2;
    /// Its success replaces the memory that its path was in.
    pub const EXEC: u32 = 4;
}

/// What is done with one system call.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct CallRule {
    /// Bits of [`traits`].
    pub traits: u32,
    /// A bit for each argument that is a string.
    pub strings: u16,
    /// A bit for each argument that is a descriptor.
    pub descriptors: u16,
}

/// A thread's system call that has not returned.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct OpenSystemCall {
    /// Zero while the thread is in no call that is traced.
    pub start: u64,
    /// With [`super::plan::IS_32_BIT`].
    pub number: u64,
    /// The thread.
    pub tid: u64,
    /// The call's arguments.
    pub arguments: [u64; CALL_ARGUMENTS],
    /// For each argument that is an open descriptor, the id of its [`FileRecord`].
    pub files: [u64; CALL_ARGUMENTS],
}

/// [`LineHead::site`] of a system call.
pub const SYSTEM_CALL: u64 = u64::MAX;

/// The start of a line's record. Its strings follow, each ending in a zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct LineHead {
    /// [`crate::record::kind::LINE`].
    pub kind: u64,
    /// When the call started or the probe was hit.
    pub start: u64,
    /// When the line was sent.
    pub end: u64,
    /// The index of its [`super::site::ProbeSite`], or [`SYSTEM_CALL`].
    pub site: u64,
    /// The process.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
    /// The thread's name, padded with zeros.
    pub comm: [u8; 16],
    /// A bit for each value whose string follows.
    pub strings: u64,
    /// Its stack, or zeros.
    pub stack: CountKey,
    /// Its arguments, and a call's number and result.
    pub values: [u64; MOST_ARGUMENTS],
    /// See [`OpenSystemCall::files`].
    pub files: [u64; CALL_ARGUMENTS],
}

/// Defines the id of an open file. The parts of its path follow, the last first, each ending in a zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct FileRecord {
    /// [`crate::record::kind::FILE`].
    pub kind: u64,
    /// The id.
    pub id: u64,
    /// Its inode's number.
    pub inode: u64,
    /// Its inode's type and permissions.
    pub mode: u32,
    /// One of [`reach`].
    pub reach: u32,
    /// The bytes that follow.
    pub length: u64,
}

/// The values of [`FileRecord::reach`]: where the path ended.
pub mod reach {
    /// It was too long.
    pub const CUT: u32 = 0;
    /// At the root.
    pub const ROOT: u32 = 1;
    /// The file is in no folder, as a pipe is.
    pub const NOWHERE: u32 = 2;
}

/// Byte offsets of the kernel's fields that lead to a path. Each is named `structure_field`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[expect(missing_docs, reason = "the names are the kernel's")]
pub struct PathOffsets {
    pub task_files: u32,
    pub files_fdt: u32,
    pub fdtable_max_fds: u32,
    pub fdtable_fd: u32,
    /// It holds a `vfsmount` and a `dentry`.
    pub file_path: u32,
    pub dentry_parent: u32,
    /// It holds a hash and a length in one word, and then the name's address.
    pub dentry_name: u32,
    pub vfsmount_root: u32,
    pub mount_mnt: u32,
    pub mount_parent: u32,
    pub mount_mountpoint: u32,
    pub inode_mode: u32,
    pub mm_env_end: u32,
    pub padding: u32,
}
