//! What only the C library knows: the user's way to write numbers, and the local time.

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

/// Like `Fri Dec 25 12:53:40 2026`.
pub fn local_time() -> String {
    let mut text = [0_u8; 32];
    // SAFETY: `ctime_r` writes at most 26 bytes.
    unsafe { libc::ctime_r(&libc::time(std::ptr::null_mut()), text.as_mut_ptr().cast()) };
    String::from_utf8_lossy(&text).trim_end_matches(['\0', '\n']).to_owned()
}
