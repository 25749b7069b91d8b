//! The budget for untrusted files: the time, memory and stack that they can make rperf spend.
//!
//! Each file has limits of its own, but a user can make any number of files.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit};
use nix::time::{ClockId, clock_gettime};
use procfs::Current;

use super::{cgroups, users};
use crate::base::diagnostics::warn_once;
use crate::base::text::bytes;

/// The CPU time that one user's files may take from a thread in one burst. The budget refills at
/// one `LONG_RUN`th of the wall time.
const MOST_TIME: Duration = Duration::from_secs(20);
const LONG_RUN: u32 = 4;

/// Untrusted files are not read once rperf holds this much memory, or half of what is available.
const MOST_MEMORY: u64 = 4 << 30;

/// Half of a thread's stack.
const MOST_STACK: usize = 1 << 20;

/// The clock and the memory are checked once in this many bytes.
const STRIDE: u64 = 1 << 20;

static MEMORY: LazyLock<u64> = LazyLock::new(|| {
    let free = procfs::Meminfo::current().ok().and_then(|it| it.mem_available);
    let own = getrlimit(Resource::RLIMIT_DATA).ok().map(|(soft, _)| soft);
    let limits = [free, own, cgroups::own_memory_limit()].into_iter().flatten();
    limits.fold(MOST_MEMORY, |most, limit| most.min(limit / 2))
});

#[derive(Clone, Copy)]
struct Spending {
    user: u32,
    /// On the thread's clock.
    deadline: Duration,
    lowest_frame: usize,
}

thread_local! {
    static SPENDING: Cell<Option<Spending>> = const { Cell::new(None) };
    static UNCHECKED: Cell<u64> = const { Cell::new(0) };
    /// Each user's remaining time, and when it was measured.
    static LEFT: RefCell<HashMap<u32, (Duration, Instant)>> = RefCell::default();
}

/// Runs `work` on the budget of `untrusted_owner`. Gives `None` if their time is used up.
pub fn charge_to<T>(untrusted_owner: Option<u32>, work: impl FnOnce() -> T) -> Option<T> {
    let Some(user) = untrusted_owner else { return Some(work()) };
    let left = LEFT.with_borrow(|all| all.get(&user).copied());
    let left = left.map_or(MOST_TIME, |(left, at)| (left + at.elapsed() / LONG_RUN).min(MOST_TIME));
    if left < MOST_TIME / 100 {
        refuse(user, "time");
        return None;
    }
    let deadline = thread_time() + left;
    let outer =
        SPENDING.replace(Some(Spending { user, deadline, lowest_frame: frame() - MOST_STACK }));
    let done = work();
    SPENDING.set(outer);
    let left = deadline.saturating_sub(thread_time());
    LEFT.with_borrow_mut(|all| all.insert(user, (left, Instant::now())));
    Some(done)
}

/// Charges `size` bytes that are about to be read or allocated. Fails if the budget is exceeded.
#[inline]
pub fn spend(size: u64) -> io::Result<()> {
    let Some(spending) = SPENDING.get() else { return Ok(()) };
    UNCHECKED.set(UNCHECKED.get().saturating_add(size));
    if UNCHECKED.get() < STRIDE && frame() > spending.lowest_frame {
        Ok(())
    } else {
        check(spending, size)
    }
}

#[cold]
fn check(Spending { user, deadline, lowest_frame }: Spending, size: u64) -> io::Result<()> {
    let resident = procfs::process::Process::myself().and_then(|own| own.statm());
    let resident = resident.map_or(0, |it| (it.resident - it.shared) * procfs::page_size());
    if frame() <= lowest_frame {
        Err(io::Error::other("it is nested too deeply"))
    } else if resident.saturating_add(size) > *MEMORY {
        Err(refuse(user, &format!("memory (rperf stops at {})", bytes(*MEMORY))))
    } else if thread_time() > deadline {
        Err(refuse(user, "time"))
    } else {
        UNCHECKED.set(0);
        Ok(())
    }
}

fn refuse(user: u32, what: &str) -> io::Error {
    let owner = users::describe(user);
    warn_once(format!(
        "the files of {owner} take too much {what}, so some names, lines or callers are missing"
    ));
    io::Error::other("its owner's files have used up their budget")
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}

#[inline]
fn frame() -> usize {
    let local = 0u8;
    std::hint::black_box(&raw const local).addr()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn descend(depth: u64) -> u64 {
        spend(0).map_or(depth, |()| std::hint::black_box(descend(depth + 1)))
    }

    #[test]
    fn only_a_strangers_file_is_stopped() {
        assert!(charge_to(None, || spend(u64::MAX)).unwrap().is_ok());
        assert!(charge_to(Some(7), || spend(MOST_MEMORY)).unwrap().is_err());
        assert!(charge_to(Some(7), || descend(0)).unwrap() > 100);
    }

    #[test]
    fn a_user_who_has_used_up_their_time_holds_no_other_up() {
        LEFT.with_borrow_mut(|all| all.insert(7, (MOST_TIME / 99, Instant::now())));
        assert!(charge_to(Some(7), || while spend(STRIDE).is_ok() {}).is_some());
        assert!(charge_to(Some(7), || ()).is_none());
        assert!(charge_to(Some(8), || spend(STRIDE)).unwrap().is_ok());
    }
}
