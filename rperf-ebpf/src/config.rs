//! The constants that user space sets before it loads the programs.

use rperf_common::config::Config;

#[unsafe(no_mangle)]
pub static CONFIG: Config = bytemuck::zeroed();

/// Reads a field of [`CONFIG`].
macro_rules! config {
    ($($field:ident).+) => {
        // SAFETY: the static is valid. The read is volatile because the loader replaces its value.
        unsafe { core::ptr::read_volatile(&raw const crate::config::CONFIG.$($field).+) }
    };
}
