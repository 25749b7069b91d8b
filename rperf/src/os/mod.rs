//! Safe wrappers over the kernel's interfaces. All of the crate's `unsafe` is in here.

#![expect(unsafe_code, reason = "this module is the fence around it")]

pub mod bpf_functions;
pub mod bpf_link;
pub mod btf;
pub mod budget;
pub mod cgroups;
pub mod descriptors;
pub mod file;
pub mod fork;
#[cfg(any(test, fuzzing))]
mod fuzzer;
pub mod http;
pub mod locale;
pub mod lockdown;
pub mod memory;
pub mod mounts;
pub mod perf_event;
pub mod pods;
pub mod proc;
pub mod programs;
pub mod proxy;
pub mod ring;
pub mod shared_array;
pub mod signals;
pub mod stdin;
pub mod time_slice;
pub mod timed;
pub mod users;

/// Whether this process ignores a signal, as it does `SIGHUP` under `nohup`.
pub fn ignores(signal: std::ffi::c_int) -> bool {
    // SAFETY: zeros are a valid action, and with no new one the call only fills in the old.
    unsafe {
        let mut action: nix::libc::sigaction = std::mem::zeroed();
        nix::libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == nix::libc::SIG_IGN
    }
}

/// Returns freed memory to the kernel. Otherwise glibc keeps what lies between live blocks.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it may be called at any time.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

/// Makes each large block go back to the kernel when it is freed, at the price of more page faults.
/// Otherwise glibc raises that size as it goes, and blocks that grow leave holes in its heap.
pub fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it may be called at any time.
    unsafe {
        nix::libc::mallopt(nix::libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
