//! What libFuzzer calls.

/// Defines the function that libFuzzer gives each input to, which passes it on to `$target`.
#[macro_export]
#[doc(hidden)]
macro_rules! fuzzer_entry {
    ($target:expr) => {
        #[allow(unsafe_code, reason = "libFuzzer is a C library")]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
            $target(if size == 0 {
                &[]
            } else {
                // SAFETY: libFuzzer passes `size` bytes at `data`.
                unsafe { std::slice::from_raw_parts(data, size) }
            });
            0
        }
    };
}
