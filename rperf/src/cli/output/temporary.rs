//! A new file beside its final name, open to nobody who could not read the one that it replaces.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, lgetxattr};
use tempfile::NamedTempFile;

use super::pinned_path::{Place, without_folder};
use crate::os::descriptors::path_of;
use crate::os::users::{give_to_caller, is_trusted};

const ACL: &str = "system.posix_acl_access";
const LARGEST_ACL: usize = 64 << 10;

const PRIVATE: u32 = 0o600;
const USUAL: u32 = 0o666;

/// The bits of a folder such as `/tmp`: it is sticky, and anyone may write to it.
const PUBLIC: u32 = 0o1002;

pub fn private(place: &Place) -> io::Result<NamedTempFile> {
    create(place, PRIVATE).inspect(|draft| give_to_caller(draft.as_file()))
}

/// It has the owner and the permissions of the earlier file, if there is one.
pub fn like_earlier(place: &Place) -> io::Result<NamedTempFile> {
    let is_public = place.folder.metadata()?.mode() & PUBLIC == PUBLIC;
    match fs::symlink_metadata(place.path()).ok().filter(Metadata::is_file) {
        // Anyone may have put a file into a public folder, so as to own what is written next.
        Some(earlier) if !is_public || is_trusted(earlier.uid()) => {
            let draft = create(place, PRIVATE)?;
            copy_access(place, &earlier, draft.as_file());
            Ok(draft)
        }
        earlier => create(place, earlier.map_or(USUAL, |it| it.mode() & USUAL))
            .inspect(|draft| give_to_caller(draft.as_file())),
    }
}

fn create(place: &Place, mode: u32) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".rperf-").permissions(Permissions::from_mode(mode));
    // Its own message would name the draft, which means nothing to the user.
    builder.tempfile_in(path_of(&place.folder)).map_err(|cause| without_folder(cause.kind().into()))
}

/// Where a step fails, as on a file system without owners, the draft stays narrower than the earlier file.
fn copy_access(place: &Place, earlier: &Metadata, draft: &File) {
    let has_group = fchown(draft, None, Some(earlier.gid())).is_ok();
    // The folder's default ACL may have given the draft one.
    let _ = fremovexattr(draft, ACL);
    let kept = if has_group && copy_acl(place, draft) { 0o777 } else { 0o707 };
    let _ = draft.set_permissions(Permissions::from_mode(earlier.mode() & kept));
    let _ = fchown(draft, Some(earlier.uid()), None);
}

/// Gives whether the draft has the earlier file's ACL now, or neither has one.
fn copy_acl(place: &Place, draft: &File) -> bool {
    let mut acl = vec![0; LARGEST_ACL];
    let length = lgetxattr(place.path(), ACL, &mut acl[..]).ok();
    length.is_none_or(|length| fsetxattr(draft, ACL, &acl[..length], XattrFlags::empty()).is_ok())
}
