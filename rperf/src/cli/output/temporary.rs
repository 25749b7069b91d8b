//! A new file beside its final name, open to nobody who could not read the one that it replaces.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, lgetxattr};
use tempfile::NamedTempFile;

use super::pinned_path::{PinnedPath, without_folder};
use crate::os::descriptors::path_of;
use crate::os::users::{give_to_caller, is_trusted};

const ACL: &str = "system.posix_acl_access";
const LARGEST_ACL: usize = 64 << 10;

const PRIVATE: u32 = 0o600;
const USUAL: u32 = 0o666;

/// The bits of a folder such as `/tmp`: it is sticky, and anyone may write to it.
const PUBLIC: u32 = 0o1002;

pub fn private(place: &PinnedPath) -> io::Result<NamedTempFile> {
    create(place, PRIVATE).inspect(|new_file| give_to_caller(new_file.as_file()))
}

/// A temporary file with the owner and the permissions of the earlier file, if there is one.
pub fn like_earlier(place: &PinnedPath) -> io::Result<NamedTempFile> {
    let is_public = place.folder.metadata()?.mode() & PUBLIC == PUBLIC;
    match fs::symlink_metadata(place.path()).ok().filter(Metadata::is_file) {
        // Anyone may have put a file into a public folder, so as to own what is written next.
        Some(earlier) if !is_public || is_trusted(earlier.uid()) => {
            let new_file = create(place, PRIVATE)?;
            copy_access(place, &earlier, new_file.as_file());
            Ok(new_file)
        }
        earlier => create(place, earlier.map_or(USUAL, |it| it.mode() & USUAL))
            .inspect(|new_file| give_to_caller(new_file.as_file())),
    }
}

fn create(place: &PinnedPath, mode: u32) -> io::Result<NamedTempFile> {
    let mut options = tempfile::Builder::new();
    options.prefix(".rperf-").permissions(Permissions::from_mode(mode));
    // tempfile's own message would name the temporary file, which means nothing to the user.
    options.tempfile_in(path_of(&place.folder)).map_err(|cause| without_folder(cause.kind().into()))
}

/// Copies the earlier file's access. If a step fails, as on a file system without owners, the new
/// file stays the more private.
fn copy_access(place: &PinnedPath, earlier: &Metadata, new_file: &File) {
    let has_group = fchown(new_file, None, Some(earlier.gid())).is_ok();
    // The folder's default ACL may have given the new file one.
    let _ = fremovexattr(new_file, ACL);
    let kept = if has_group && copy_acl(place, new_file) { 0o777 } else { 0o707 };
    let _ = new_file.set_permissions(Permissions::from_mode(earlier.mode() & kept));
    let _ = fchown(new_file, Some(earlier.uid()), None);
}

/// Copies the earlier file's ACL, and says whether the two now match.
fn copy_acl(place: &PinnedPath, new_file: &File) -> bool {
    let mut acl = vec![0; LARGEST_ACL];
    let length = lgetxattr(place.path(), ACL, &mut acl[..]).ok();
    length
        .is_none_or(|length| fsetxattr(new_file, ACL, &acl[..length], XattrFlags::empty()).is_ok())
}
