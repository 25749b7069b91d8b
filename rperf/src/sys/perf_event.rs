//! `perf_event_open` and the calls on its descriptor.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};

use nix::errno::Errno;
pub use perf_event_open_sys::bindings as abi;
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::units::Cpu;

pub type Attributes = abi::perf_event_attr;

/// The attributes of an event that counts once it is enabled.
pub fn attributes(kind: u32, config: u64) -> Attributes {
    let mut attributes = Attributes { type_: kind, config, ..Attributes::default() };
    attributes.set_disabled(1);
    attributes
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub count: u64,
    /// Nanoseconds for which the event was enabled.
    pub enabled: u64,
    /// Those of them in which it had a counter.
    pub running: u64,
}

pub struct PerfEvent(File);

impl PerfEvent {
    /// Opens an event on whatever runs on `cpu`.
    pub fn on_cpu(mut attributes: Attributes, cpu: Cpu) -> io::Result<Self> {
        attributes.size = size_of::<Attributes>() as u32;
        attributes.read_format =
            (abi::PERF_FORMAT_TOTAL_TIME_ENABLED | abi::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: the attributes are as large as they say, and hold no pointer.
        let descriptor =
            unsafe { perf_event_open(&raw mut attributes, -1, cpu.0.cast_signed(), -1, flags) };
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

    pub fn read(&self) -> io::Result<Reading> {
        let mut words = [0_u64; 3];
        (&self.0).read_exact(bytemuck::bytes_of_mut(&mut words))?;
        let [count, enabled, running] = words;
        Ok(Reading { count, enabled, running })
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
