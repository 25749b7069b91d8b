//! The names of common flags and constants of system calls, without their prefixes, as perf shows them.

use std::borrow::Cow;

use nix::libc;
use nix::sys::signal::Signal;

/// The names of the values of the bits in `mask`, and then of single bits.
pub struct FlagNames {
    mask: i32,
    values: &'static [(i32, &'static str)],
    bits: &'static [(i32, &'static str)],
}

macro_rules! named {
    ($($name:ident)*) => { &[$((libc::$name, stringify!($name))),*] };
}

const fn bits(bits: &'static [(i32, &'static str)]) -> FlagNames {
    FlagNames { mask: 0, values: &[], bits }
}

const fn values(values: &'static [(i32, &'static str)]) -> FlagNames {
    FlagNames { mask: -1, values, bits: &[] }
}

// A flag that includes another comes before it.
const OPEN: FlagNames = FlagNames {
    mask: libc::O_ACCMODE,
    values: named!(O_RDONLY O_WRONLY O_RDWR),
    bits: named!(O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_NONBLOCK O_SYNC O_DSYNC O_ASYNC O_DIRECT
                 O_TMPFILE O_DIRECTORY O_NOFOLLOW O_NOATIME O_CLOEXEC O_PATH),
};
const NEW_DESCRIPTOR: FlagNames = bits(named!(O_NONBLOCK O_CLOEXEC));
const PROTECTION: FlagNames =
    FlagNames { mask: 7, values: named!(PROT_NONE), bits: named!(PROT_READ PROT_WRITE PROT_EXEC) };
const MAP: FlagNames = bits(named!(MAP_SHARED MAP_PRIVATE MAP_FIXED MAP_ANONYMOUS MAP_GROWSDOWN
    MAP_DENYWRITE MAP_LOCKED MAP_NORESERVE MAP_POPULATE MAP_STACK MAP_HUGETLB MAP_FIXED_NOREPLACE));
const AT: FlagNames =
    bits(named!(AT_SYMLINK_NOFOLLOW AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH));
const UNLINK: FlagNames = bits(named!(AT_REMOVEDIR));
const ACCESS: FlagNames =
    FlagNames { mask: 7, values: &[(0, "_F")], bits: &[(4, "_R"), (2, "_W"), (1, "_X")] };
const WHENCE: FlagNames = values(named!(SEEK_SET SEEK_CUR SEEK_END SEEK_DATA SEEK_HOLE));
const FCNTL: FlagNames =
    values(named!(F_DUPFD F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW
    F_DUPFD_CLOEXEC F_OFD_SETLK F_OFD_SETLKW F_GETPIPE_SZ F_SETPIPE_SZ));
const FLOCK: FlagNames = bits(named!(LOCK_SH LOCK_EX LOCK_NB LOCK_UN));
const FUTEX: FlagNames = FlagNames {
    mask: 0x7F,
    values: named!(FUTEX_WAIT FUTEX_WAKE FUTEX_REQUEUE FUTEX_CMP_REQUEUE FUTEX_WAKE_OP FUTEX_LOCK_PI
                   FUTEX_UNLOCK_PI FUTEX_TRYLOCK_PI FUTEX_WAIT_BITSET FUTEX_WAKE_BITSET),
    bits: named!(FUTEX_PRIVATE_FLAG FUTEX_CLOCK_REALTIME),
};
const FAMILY: FlagNames = values(named!(AF_UNIX AF_INET AF_INET6 AF_NETLINK AF_PACKET AF_VSOCK));
const SOCKET: FlagNames = FlagNames {
    mask: 0xF,
    values: named!(SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_SEQPACKET),
    bits: named!(SOCK_NONBLOCK SOCK_CLOEXEC),
};
const MESSAGE: FlagNames =
    bits(named!(MSG_OOB MSG_PEEK MSG_TRUNC MSG_DONTWAIT MSG_WAITALL MSG_NOSIGNAL
    MSG_MORE MSG_CMSG_CLOEXEC));
const EPOLL: FlagNames = values(&[
    (libc::EPOLL_CTL_ADD, "_ADD"),
    (libc::EPOLL_CTL_DEL, "_DEL"),
    (libc::EPOLL_CTL_MOD, "_MOD"),
]);
const ADVICE: FlagNames = values(named!(MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED
    MADV_DONTNEED MADV_FREE MADV_DONTFORK MADV_HUGEPAGE MADV_NOHUGEPAGE MADV_DONTDUMP));
const CLOCK: FlagNames = values(named!(CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID
    CLOCK_THREAD_CPUTIME_ID CLOCK_BOOTTIME));
const MASKING: FlagNames = values(named!(SIG_BLOCK SIG_UNBLOCK SIG_SETMASK));

/// How an argument is shown, if not by its type.
#[derive(Clone, Copy)]
pub enum Spelling {
    Names(&'static FlagNames),
    Octal,
    Hexadecimal,
    Signal,
}

impl Spelling {
    pub fn of(call: &str, parameter: &str) -> Option<Self> {
        Some(Self::Names(match (call, parameter) {
            ("open" | "openat" | "open_by_handle_at", "flags") => &OPEN,
            ("pipe2" | "dup3" | "accept4" | "epoll_create1", "flags") => &NEW_DESCRIPTOR,
            ("mmap" | "mprotect" | "pkey_mprotect", "prot") => &PROTECTION,
            ("mmap", "flags") => &MAP,
            ("unlinkat", "flag") => &UNLINK,
            (
                "newfstatat" | "fstatat" | "statx" | "fchownat" | "linkat" | "utimensat",
                "flag" | "flags",
            ) => &AT,
            ("access" | "faccessat" | "faccessat2", "mode") => &ACCESS,
            ("lseek", "whence") => &WHENCE,
            ("fcntl", "cmd") => &FCNTL,
            ("flock", "cmd") => &FLOCK,
            ("futex", "op") => &FUTEX,
            ("socket" | "socketpair", "family") => &FAMILY,
            ("socket" | "socketpair", "type") => &SOCKET,
            ("sendto" | "recvfrom" | "sendmsg" | "recvmsg" | "sendmmsg" | "recvmmsg", "flags") => {
                &MESSAGE
            }
            ("epoll_ctl", "op") => &EPOLL,
            ("madvise", "behavior") => &ADVICE,
            ("rt_sigprocmask", "how") => &MASKING,
            (_, "which_clock") => &CLOCK,
            (_, "sig") => return Some(Self::Signal),
            ("umask", _) => return Some(Self::Octal),
            (_, "mode") if ["open", "creat", "mk", "chmod"].iter().any(|it| call.contains(it)) => {
                return Some(Self::Octal);
            }
            ("ioctl", "cmd" | "arg")
            | (_, "clone_flags" | "newsp" | "tls" | "brk" | "start" | "addr") => {
                return Some(Self::Hexadecimal);
            }
            _ => return None,
        }))
    }

    pub fn spell(self, word: u64) -> Cow<'static, str> {
        let value = (word as u32).cast_signed();
        match self {
            Self::Names(names) => names.spell(value).into(),
            Self::Octal => format!("0{:03o}", word as u16).into(),
            Self::Hexadecimal => format!("{word:#x}").into(),
            Self::Signal => Signal::try_from(value)
                .map_or_else(|_| value.to_string().into(), |it| it.as_str()[3..].into()),
        }
    }
}

impl FlagNames {
    fn spell(&self, mut rest: i32) -> String {
        let bare = |name: &'static str| name.split_once('_').map_or(name, |(_, bare)| bare);
        let mut parts: Vec<Cow<str>> = Vec::new();
        if let Some(&(_, name)) = self.values.iter().find(|(value, _)| *value == rest & self.mask) {
            parts.push(bare(name).into());
            rest &= !self.mask;
        }
        for &(bits, name) in self.bits {
            if bits != 0 && rest & bits == bits {
                parts.push(bare(name).into());
                rest &= !bits;
            }
        }
        match rest {
            0 if !parts.is_empty() => {}
            _ if rest == 0 || self.bits.is_empty() => parts.push(rest.to_string().into()),
            _ => parts.push(format!("{rest:#x}").into()),
        }
        parts.join("|")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_named_and_unknown_bits_kept() {
        let flags = libc::O_WRONLY | libc::O_SYNC | libc::O_CLOEXEC | 1 << 30;
        assert_eq!(OPEN.spell(flags), "WRONLY|SYNC|CLOEXEC|0x40000000");
        assert_eq!([0, 5].map(|it| PROTECTION.spell(it)), ["NONE", "READ|EXEC"]);
        assert_eq!([AT.spell(0), WHENCE.spell(2), WHENCE.spell(77)], ["0", "END", "77"]);
    }
}
