//! A ring for each CPU, as large as the limit on locked memory allows.

use std::io;

use nix::sys::resource::{Resource, getrlimit};
use tokio::io::unix::AsyncFd;

use super::refusal::refusal;
use crate::base::diagnostics::warn_once;
use crate::base::error::{Error, Result};
use crate::base::units::{Cpu, Pid};
use crate::os::perf_event::{Attributes, Place};
use crate::os::ring::{Ring, split};

/// Room for a few records of mappings.
const SMALLEST: usize = 16 << 10;

/// Rings are halved at most so many times.
const MOST_HALVINGS: u32 = 7;

pub type Rings = Vec<(Cpu, AsyncFd<Ring>)>;

/// Where the events that own the rings are.
#[derive(Clone, Copy)]
pub enum Owner {
    Cpu,
    /// It needs no privilege, and outlasts any task whose events write there.
    Rperf,
}

impl Owner {
    pub fn place(self, cpu: Cpu) -> Place<'static> {
        match self {
            Self::Cpu => Place::Cpu(cpu),
            Self::Rperf => Place::TaskOnCpu(Pid(0), cpu),
        }
    }
}

/// How often the rings have had to be halved.
#[derive(Clone, Copy)]
pub struct Scale(pub u32);

impl Scale {
    pub fn of(self, size: usize) -> usize {
        (size >> self.0).max(SMALLEST).max(procfs::page_size() as usize)
    }
}

pub fn open(
    attributes: Attributes,
    owner: Owner,
    cpus: &[Cpu],
    size: usize,
    wake_after: usize,
) -> io::Result<Rings> {
    cpus.iter()
        .map(|&cpu| Ok((cpu, Ring::open(attributes, owner.place(cpu), size, wake_after)?)))
        .collect()
}

/// `open` opens all the rings of a capture. A warning comes if they are halved more than `usual` times.
pub fn within_limit<T>(usual: u32, mut open: impl FnMut(Scale) -> io::Result<T>) -> Result<T> {
    for halvings in 0..=MOST_HALVINGS {
        match open(Scale(halvings)) {
            Err(cause) if cause.kind() == io::ErrorKind::QuotaExceeded => {}
            Err(cause) => return Err(refusal("open a ring for samples", &cause)),
            Ok(rings) => {
                if halvings > usual {
                    let text = "little memory may be locked, so the rings are small and more \
                        samples may be lost; `ulimit -l` sets the limit";
                    warn_once(text.to_owned());
                }
                return Ok(rings);
            }
        }
    }
    let limit = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft >> 10);
    Err(Error::new(format!(
        "cannot open a ring for samples: only {limit} KiB of memory may be locked, \
         besides what kernel.perf_event_mlock_kb allows"
    ))
    .hint(
        "raise the limit with `ulimit -l 8192`, or `sudo sysctl kernel.perf_event_mlock_kb=2048`",
    ))
}

/// The most that the kernel copies of a stack. It takes that much of the ring for each sample.
pub const LARGEST_COPY: usize = (64 << 10) - 8;
pub const FEWEST_IN_RING: usize = 8;

/// The bytes of a `PERF_SAMPLE_STACK_USER`.
pub fn user_stack(rest: &[u8]) -> Option<&[u8]> {
    let (size, rest) = split::<u64>(rest)?;
    let (bytes, rest) = rest.split_at_checked(size as usize)?;
    // It is absent after no bytes at all.
    let filled = split::<u64>(rest).map_or(0, |(filled, _)| filled as usize);
    bytes.get(..filled)
}
