//! The locale's number format, from the C library.

use std::ffi::CStr;

use nix::libc;

/// The marks between thousands and before decimals, in the environment's locale. The process's own
/// locale stays as it is.
pub fn marks() -> Option<[String; 2]> {
    // SAFETY: the locale is used only while it lives, and its strings are copied before then.
    unsafe {
        let locale = libc::newlocale(libc::LC_NUMERIC_MASK, c"".as_ptr(), std::ptr::null_mut());
        if locale.is_null() {
            return None;
        }
        let marks = [libc::THOUSEP, libc::RADIXCHAR].map(|item| {
            CStr::from_ptr(libc::nl_langinfo_l(item, locale)).to_string_lossy().into_owned()
        });
        libc::freelocale(locale);
        Some(marks)
    }
}
