//! The kind of a wait, by the kernel's functions that it is in and the wrappers that led there.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitKind {
    Lock,
    Condition,
    /// A lock or a condition, with no name to tell which.
    Futex,
    Sleep,
    Disk,
    Network,
    Pipe,
    Poll,
    /// For a child process, or for a thread to end.
    Child,
    Other,
}

use WaitKind::{Child, Condition, Disk, Futex, Lock, Network, Other, Pipe, Poll, Sleep};

/// Parts of the names of kernel functions. The innermost function that has one decides.
const IN_KERNEL: [(WaitKind, &str); 9] = [
    (Lock, "futex_lock_pi rt_mutex rwsem_ mutex_lock sys_flock fcntl_setlk locks_lock semtimedop"),
    (Futex, "futex"),
    (Sleep, "nanosleep sys_pause sigsuspend sigtimedwait timerfd_read msleep"),
    (Poll, "ep_poll epoll_ do_poll sys_poll sys_ppoll do_select sys_select pselect io_cqring_wait"),
    (Child, "sys_wait kernel_wait vfork kernel_clone"),
    (Condition, "eventfd_read"),
    (Pipe, "pipe_ fifo_open wait_for_partner"),
    (Network, "tcp_ udp_ inet_ unix_ sock_ sk_wait skb_ netlink_ sys_accept sys_connect"),
    (
        Disk,
        "folio_wait folio_lock wait_on_page wait_on_buffer io_schedule bio_ blk_ blkdev_ jbd2 fsync \
         fdatasync filemap_ balance_dirty writeback sync_inodes iomap_ ext4_ xfs_ xlog_ btrfs_ \
         swap_page io_getevents",
    ),
];

/// Words in the names of wrappers. The outermost wrapper that has one decides, since a lock is often
/// built on a condition, and the other way round.
const IN_WRAPPERS: [(WaitKind, &str); 5] = [
    (Child, "join clockjoin timedjoin"),
    (Sleep, "sleep usleep nanosleep"),
    (
        Condition,
        "cond cnd condition condvar await sem semaphore barrier latch queue recv event future park \
         parker notesleep notetsleep",
    ),
    (Lock, "mutex mtx lock locking rwlock monitorenter gil"),
    (Condition, "wait timedwait"),
];

impl WaitKind {
    /// `kernel` is innermost first, and `wrappers` outermost first.
    pub(super) fn of<'a>(
        mut kernel: impl Iterator<Item = &'a str>,
        wrappers: impl Iterator<Item = &'a str>,
    ) -> Self {
        let by_part = |name: &str| {
            IN_KERNEL.iter().find(|(_, parts)| parts.split(' ').any(|part| name.contains(part)))
        };
        let mut wrappers = wrappers.filter(|name| !name.contains("futex_"));
        match kernel.find_map(by_part).map_or(Other, |&(kind, _)| kind) {
            Futex => wrappers.find_map(by_words).unwrap_or(Futex),
            // Some runtimes sleep by polling nothing, and Ruby's first thread waits for anything so.
            Poll => wrappers
                .filter(|it| it.contains("sleep") || it.starts_with("rb_"))
                .find_map(|it| by_words(it).filter(|kind| [Sleep, Lock, Child].contains(kind)))
                .unwrap_or(Poll),
            kind => kind,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Lock => "lock",
            Condition => "condition",
            Futex => "futex",
            Sleep => "sleep",
            Disk => "disk",
            Network => "network",
            Pipe => "pipe",
            Poll => "poll",
            Child => "child",
            Other => "other",
        }
    }
}

fn by_words(name: &str) -> Option<WaitKind> {
    // A template's arguments may be of any type.
    let name = name.trim_start_matches('<').split(['<', '(']).next().unwrap_or_default();
    let mut spaced = String::new();
    for (letter, before) in name.chars().zip(" ".chars().chain(name.chars())) {
        spaced.extend((letter.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    let has = |words: &str| words.split(' ').any(|word| spaced.split(' ').any(|own| own == word));
    IN_WRAPPERS.iter().find(|(_, words)| has(words)).map(|&(kind, _)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outermost_wrapper_tells_what_a_futex_is() {
        for (wrappers, expected) in [
            ("java.util.concurrent.locks.ReentrantLock.lock pthread_cond_wait", Lock),
            ("java.util.concurrent.LinkedBlockingQueue.take pthread_cond_wait", Condition),
            ("java.util.concurrent.locks.LockSupport.park", Condition),
            ("std::condition_variable::wait<std::mutex>", Condition),
            ("std::future<std::mutex>::get", Condition),
            ("Thread.join PyThread_acquire_lock_timed sem_wait", Child),
            ("__lll_lock_wait futex_wait", Lock),
            ("syscall futex_wait", Futex),
        ] {
            let kernel = ["futex_wait_queue", "do_futex"].into_iter();
            assert_eq!(WaitKind::of(kernel, wrappers.split(' ')), expected, "{wrappers}");
        }
    }
}
