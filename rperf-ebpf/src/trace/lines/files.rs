//! Turns descriptors into ids of open files, and sends each file's path once.

use aya_ebpf::helpers::generated::bpf_probe_read_kernel_str;
use rperf_common::hash::{mix, pair};
use rperf_common::record::kind;
use rperf_common::trace::line::{FileRecord, LONGEST_STRING, OpenSystemCall, reach};

use super::{LINES, LineSpace, space};
use crate::helper::atomic::Atomic;
use crate::helper::memory::read;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::KernelTask;
use crate::ring;
use crate::trace::{Handler, plan};

/// The most folders and mounts on the way to a file.
const DEEPEST_PATH: u32 = 128;

/// `NAME_MAX`, and a zero.
const LONGEST_NAME: u32 = 256;

/// This is done when a call starts, since it may close the descriptor.
#[inline(never)]
pub fn identify(handler: &mut Handler, call: &mut OpenSystemCall, descriptors: u16) {
    for (index, (file, &value)) in call.files.iter_mut().zip(&call.arguments).enumerate() {
        *file = 0;
        if descriptors >> index & 1 != 0 {
            *file = define(handler, value as u32);
        }
    }
}

/// Gives zero if the descriptor is not open, or if its path could not be sent.
#[inline(never)]
fn define(handler: &mut Handler, descriptor: u32) -> u64 {
    let offsets = &plan().paths;
    let table: u64 = read(read(KernelTask::current().0, offsets.task_files), offsets.files_fdt);
    if descriptor >= read(table, offsets.fdtable_max_fds) {
        return 0;
    }
    let file: u64 = read(read::<u64>(table, offsets.fdtable_fd) + u64::from(descriptor) * 8, 0);
    let Some(space) = space(handler).filter(|_| file != 0) else { return 0 };
    [space.mount, space.dentry] = read(file, offsets.file_path);
    let (inode, head) = (read(file, config!(offsets.file_inode)), &mut space.file.head);
    head.inode = read(inode, config!(offsets.inode_ino));
    // The name's hash covers its folder too, so a file that is renamed gets a new id.
    let name = read(space.dentry, offsets.dentry_name);
    let id = mix(pair(pair(space.mount, space.dentry), head.inode), name) | 1;
    let sent = ring::once(id, || {
        let head = &mut space.file.head;
        (head.kind, head.id, head.reach, head.length) = (kind::FILE, id, reach::CUT, 0);
        head.mode = read::<u16>(inode, offsets.inode_mode).into();
        repeat(DEEPEST_PATH, &mut *space, climb);
        let length = size_of::<FileRecord>() + space.file.head.length.load() as usize;
        ring::output(handler.context, &LINES, &space.file, length)
    });
    if sent.is_ok() { id } else { 0 }
}

/// Takes one step towards the root.
extern "C" fn climb(_: u32, space: &mut &mut LineSpace) -> u64 {
    let (offsets, head) = (&plan().paths, &mut space.file.head);
    if space.dentry == read::<u64>(space.mount, offsets.vfsmount_root) {
        let mount = space.mount.wrapping_sub(offsets.mount_mnt.into());
        let parent: u64 = read(mount, offsets.mount_parent);
        if parent == mount {
            head.reach = reach::ROOT;
            return STOP;
        }
        space.dentry = read(mount, offsets.mount_mountpoint);
        space.mount = parent + u64::from(offsets.mount_mnt);
        return CONTINUE;
    }
    let start = head.length.load() as usize;
    if start >= LONGEST_STRING {
        return STOP;
    }
    let name: u64 = read(space.dentry, offsets.dentry_name + 8);
    let into = space.file.text[start..].as_mut_ptr().cast();
    // SAFETY: the helper checks the address, and the text has that much room after any start.
    let length = unsafe { bpf_probe_read_kernel_str(into, LONGEST_NAME, name as _) };
    head.length += length.max(0).cast_unsigned();
    let parent = read(space.dentry, offsets.dentry_parent);
    if parent == core::mem::replace(&mut space.dentry, parent) {
        head.reach = reach::NOWHERE;
        return STOP;
    }
    CONTINUE
}
