//! Safe wrappers over the kernel's interfaces. All of the crate's `unsafe` is in here.

#![expect(unsafe_code, reason = "this module is the fence around it")]

pub mod bpf_functions;
pub mod btf;
pub mod fork;
pub mod perf_event;
pub mod ring;
pub mod shared_array;
pub mod truncation;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Raises the limit on open files as far as it goes, and gives it.
pub fn raise_open_file_limit() -> nix::Result<u64> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    Ok(hard)
}
