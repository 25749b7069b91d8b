//! What libFuzzer calls.

use std::sync::LazyLock;

use crate::fuzz::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    // A panic is a finding even where rperf would catch it, or on another thread.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    let wanted = std::env::var("RPERF_FUZZ").unwrap_or_default();
    TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("RPERF_FUZZ names a target").1
});

/// # Safety
///
/// `data` must point to `size` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    // SAFETY: the caller has promised that.
    TARGET(if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, size) } });
    0
}
