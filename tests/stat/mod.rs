mod compare;
mod counting;
mod encodings;
mod errors;
mod formats;
pub mod sysfs;
mod timing;

/// The `exact` and `crowd` workloads hit it a known number of times.
pub const GETPPID: &str = "syscalls:sys_enter_getppid";
