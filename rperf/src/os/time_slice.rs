//! The scheduler's time slice of the current thread.

use std::marker::PhantomData;
use std::time::Duration;

use nix::libc::{SCHED_OTHER, SYS_sched_getattr, SYS_sched_setattr, sched_attr, syscall};

/// The kernel's own slices start at 0.7 ms.
const SHORT: Duration = Duration::from_micros(500);

/// Shortens the slice until dropped. From Linux 6.12, the thread then gets its CPU as soon as it
/// wakes, even from another cgroup, where its priority does not count. It gets no larger share.
///
/// It belongs to its thread, and so cannot be sent.
pub struct ShortTimeSlice(PhantomData<*const ()>);

impl ShortTimeSlice {
    pub fn start() -> Self {
        set(SHORT);
        Self(PhantomData)
    }
}

impl Drop for ShortTimeSlice {
    fn drop(&mut self) {
        set(Duration::ZERO);
    }
}

/// Zero is the default. A thread under another policy is left alone.
fn set(slice: Duration) {
    // SAFETY: zeros are valid attributes, and both calls get them with their size.
    unsafe {
        let mut own: sched_attr = std::mem::zeroed();
        if syscall(SYS_sched_getattr, 0, &raw mut own, size_of_val(&own), 0) == 0
            && own.sched_policy == SCHED_OTHER.cast_unsigned()
        {
            own.sched_runtime = slice.as_nanos() as u64;
            syscall(SYS_sched_setattr, 0, &raw const own, 0);
        }
    }
}
