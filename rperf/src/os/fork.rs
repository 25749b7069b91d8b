//! Starting a child that runs rperf's code for a while before it calls `exec`.

use std::io;
use std::os::unix::fs::MetadataExt;

use nix::libc;
use nix::unistd::{ForkResult, Pid};

/// Gives the child's pid to the parent, and `None` to the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // The folder's link count is two, plus one for each thread.
    if std::fs::metadata("/proc/self/task")?.nlink() != 3 {
        return Err(io::Error::other("this process has more than one thread"));
    }
    // SAFETY: with one thread, no lock is held that the child could wait for.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

/// Ends the child without running the clean-ups that are the parent's.
pub fn exit_child(status: i32) -> ! {
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(status) }
}

/// Sets a variable in the child. `Command` would sort the whole environment.
pub fn set_childs_variable(name: &str, value: &std::ffi::OsStr) {
    // SAFETY: the child of `fork` has one thread.
    unsafe { std::env::set_var(name, value) }
}

/// Removes the child's variables whose names start with `prefix`.
pub fn remove_childs_variables(prefix: &str) {
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|it| it.as_encoded_bytes().starts_with(prefix.as_bytes())) {
        // SAFETY: the child of `fork` has one thread.
        unsafe { std::env::remove_var(name) }
    }
}
