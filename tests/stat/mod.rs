mod compare;
mod control;
mod counting;
mod encodings;
mod errors;
mod formats;
mod list;
mod metrics;
pub mod sysfs;
mod timing;
mod vendors;

/// The `exact` and `crowd` workloads hit it a known number of times.
pub const GETPPID: &str = "syscalls:sys_enter_getppid";
