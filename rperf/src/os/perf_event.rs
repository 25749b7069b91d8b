//! `perf_event_open` and the calls on its descriptor.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::str::FromStr;

use nix::errno::Errno;
pub use perf_event_open_sys::bindings as abi;
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::base::diagnostics::warn_once;
use crate::base::units::{Cpu, Pid};

pub type Attributes = abi::perf_event_attr;

/// The attributes of an event that counts once it is enabled.
pub fn attributes(kind: u32, config: u64) -> Attributes {
    let mut attributes = Attributes { type_: kind, config, ..Attributes::default() };
    attributes.size = size_of::<Attributes>() as u32;
    attributes.read_format =
        (abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
    attributes.set_disabled(1);
    attributes
}

/// As many of their bytes as their `size` says.
pub fn bytes_of_attributes(attributes: &Attributes) -> &[u8] {
    let size = size_of::<Attributes>().min(attributes.size as usize);
    // SAFETY: the kernel's structure has no padding, and each union is filled by its zeroed default.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(attributes).cast(), size) }
}

/// Where an event counts.
#[derive(Clone, Copy, Debug)]
pub enum Placement<'a> {
    /// Whatever runs on the CPU.
    Cpu(Cpu),
    /// One thread, wherever it runs. Zero is the calling one.
    Task(Pid),
    /// One thread, only while it runs on that CPU.
    TaskOnCpu(Pid, Cpu),
    /// The tasks in or below the cgroup of this folder, while they run on the CPU.
    Cgroup(BorrowedFd<'a>, Cpu),
}

impl Placement<'_> {
    /// The `pid` and `cpu` arguments of `perf_event_open`.
    pub fn pid_and_cpu(self) -> (i32, i32) {
        match self {
            Self::Cpu(cpu) => (-1, cpu.0.cast_signed()),
            Self::Task(thread) => (thread.0.cast_signed(), -1),
            Self::TaskOnCpu(thread, cpu) => (thread.0.cast_signed(), cpu.0.cast_signed()),
            Self::Cgroup(folder, cpu) => (folder.as_raw_fd(), cpu.0.cast_signed()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub count: u64,
    /// Nanoseconds for which the event was enabled.
    pub enabled: u64,
    /// Nanoseconds for which it had a hardware counter.
    pub running: u64,
}

impl Reading {
    #[must_use]
    pub fn since(self, before: Self) -> Self {
        Self {
            count: self.count.saturating_sub(before.count),
            enabled: self.enabled.saturating_sub(before.enabled),
            running: self.running.saturating_sub(before.running),
        }
    }
}

pub struct PerfEvent(File);

impl PerfEvent {
    /// Opens an event, in the group of `leader` if there is one.
    pub fn open(
        mut attributes: Attributes,
        place: Placement,
        leader: Option<&Self>,
    ) -> io::Result<Self> {
        let (pid, cpu) = place.pid_and_cpu();
        let group = leader.map_or(-1, |leader| leader.0.as_raw_fd());
        let cgroup =
            if matches!(place, Placement::Cgroup(..)) { abi::PERF_FLAG_PID_CGROUP } else { 0 };
        let flags = (abi::PERF_FLAG_FD_CLOEXEC | cgroup).into();
        attributes.size = attributes.size.min(size_of::<Attributes>() as u32);
        // SAFETY: the attributes are as large as they say. The kernel checks any address in them.
        let descriptor = unsafe { perf_event_open(&raw mut attributes, pid, cpu, group, flags) };
        let descriptor = Errno::result(descriptor)?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Self(unsafe { File::from_raw_fd(descriptor) }))
    }

    pub fn enable(&self) -> io::Result<()> {
        // SAFETY: the call takes a number, and touches no memory.
        check(unsafe { ioctls::ENABLE(self.0.as_raw_fd(), 0) })
    }

    pub fn disable(&self) -> io::Result<()> {
        // SAFETY: the call takes a number, and touches no memory.
        check(unsafe { ioctls::DISABLE(self.0.as_raw_fd(), 0) })
    }

    /// Runs `program` on each overflow.
    pub fn set_program(&self, program: BorrowedFd) -> io::Result<()> {
        // SAFETY: the call takes a number, and touches no memory.
        check(unsafe { ioctls::SET_BPF(self.0.as_raw_fd(), program.as_raw_fd().cast_unsigned()) })
    }

    /// Redirects this event's records to the ring of another event with the same CPU and clock.
    pub fn write_to(&self, ring: RawFd) -> io::Result<()> {
        // SAFETY: the call takes a number, and touches no memory.
        check(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), ring) })
    }

    /// Counts only the hits of a tracepoint for which `filter` holds.
    pub fn set_filter(&self, filter: &CStr) -> io::Result<()> {
        // SAFETY: the kernel only reads the string, up to its zero.
        check(unsafe { ioctls::SET_FILTER(self.0.as_raw_fd(), filter.as_ptr().cast_mut()) })
    }

    /// A pinned event that lost its counter reads as one that never ran.
    pub fn read(&self) -> io::Result<Reading> {
        let mut words = [0_u64; 3];
        self.read_words(&mut words)?;
        let [count, enabled, running] = words;
        Ok(Reading { count, enabled, running })
    }

    /// The id in its samples. Its `read_format` must be `PERF_FORMAT_ID`, with or without
    /// `PERF_FORMAT_LOST`.
    pub fn id(&self) -> io::Result<u64> {
        let mut words = [0_u64; 3];
        self.read_words(&mut words).map(|()| words[1])
    }

    /// The samples that found its ring full, with that same `read_format`.
    pub fn lost(&self) -> io::Result<u64> {
        let mut words = [0_u64; 3];
        self.read_words(&mut words).map(|()| words[2])
    }

    /// Reads all `members` of this leader's group at once, the leader first. The group must have
    /// `PERF_FORMAT_GROUP` and `PERF_FORMAT_ID`.
    pub fn read_group(&self, members: usize) -> io::Result<Vec<Reading>> {
        let mut words = vec![0_u64; 3 + 2 * members];
        self.read_words(&mut words)?;
        let (enabled, running) = (words[1], words[2]);
        Ok(words[3..].iter().step_by(2).map(|&count| Reading { count, enabled, running }).collect())
    }

    fn read_words(&self, words: &mut [u64]) -> io::Result<()> {
        let mut tries = 1000;
        loop {
            match (&self.0).read(bytemuck::cast_slice_mut(words)) {
                // An exiting child's copy of a group is incomplete for a moment.
                Err(cause) if cause.raw_os_error() == Some(nix::libc::ECHILD) && tries > 0 => {
                    tries -= 1;
                }
                Ok(0) => {
                    let text =
                        "a pinned event (`:D`) lost its counter somewhere, so its count is too low";
                    warn_once(text.to_owned());
                    return Ok(());
                }
                result => return result.map(drop),
            }
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    }
}

impl AsFd for PerfEvent {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn check(status: i32) -> io::Result<()> {
    Ok(Errno::result(status).map(drop)?)
}

/// `kernel.perf_event_paranoid`.
pub fn paranoia() -> Option<i32> {
    setting("paranoid")
}

/// `kernel.perf_event_max_stack`.
pub fn most_frames() -> u32 {
    setting("max_stack").unwrap_or(abi::PERF_MAX_STACK_DEPTH)
}

fn setting<T: FromStr>(name: &str) -> Option<T> {
    std::fs::read_to_string(format!("/proc/sys/kernel/perf_event_{name}")).ok()?.trim().parse().ok()
}
