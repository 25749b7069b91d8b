//! What libFuzzer calls.

use std::sync::LazyLock;

use crate::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("RPERF_FUZZ").unwrap_or_default();
    TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("RPERF_FUZZ names a target").1
});

/// # Safety
///
/// `data` must point to `size` bytes. A panic aborts here, which is how libFuzzer learns of it.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    // SAFETY: the caller has promised that.
    TARGET(if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, size) } });
    0
}
