//! A ring for each CPU, as large as the limit on locked memory allows.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use nix::sys::resource::{Resource, getrlimit};
use tokio::io::unix::AsyncFd;

use super::refusal::refusal;
use crate::base::diagnostics::warn_once;
use crate::base::error::{Error, Result};
use crate::base::units::{Cpu, Pid};
use crate::os::perf_event::{self, Attributes, Placement, abi};
use crate::os::ring::{Ring, split};

/// Room for a few records of mappings.
const SMALLEST: usize = 16 << 10;

/// The most times that the rings are halved.
const MOST_HALVINGS: u32 = 7;

pub type Rings = Vec<(Cpu, AsyncFd<Ring>)>;

/// What the events that own the rings are attached to.
#[derive(Clone, Copy)]
pub enum RingOwner {
    Cpu,
    /// rperf's own thread, which needs no privilege and outlasts the target's tasks.
    Rperf,
}

impl RingOwner {
    pub fn place(self, cpu: Cpu) -> Placement<'static> {
        match self {
            Self::Cpu => Placement::Cpu(cpu),
            Self::Rperf => Placement::TaskOnCpu(Pid(0), cpu),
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

/// The attributes of an event whose ring the programs write to.
pub fn of_programs() -> Attributes {
    let mut output =
        perf_event::attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_BPF_OUTPUT.into());
    output.sample_type = abi::PERF_SAMPLE_RAW.into();
    output.sample_period = 1;
    output
}

pub fn open(
    attributes: Attributes,
    owner: RingOwner,
    cpus: &[Cpu],
    size: usize,
    wake_after: usize,
) -> io::Result<Rings> {
    cpus.iter()
        .map(|&cpu| Ok((cpu, Ring::open(attributes, owner.place(cpu), size, wake_after)?)))
        .collect()
}

/// Waits until one of the `rings` has woken its reader.
pub async fn any_readable<'a, I: Iterator<Item = &'a (Cpu, AsyncFd<Ring>)>>(rings: impl Fn() -> I) {
    poll_fn(|context| {
        let mut any = false;
        for (_, ring) in rings() {
            if let Poll::Ready(Ok(mut readiness)) = ring.poll_read_ready(context) {
                any |= !readiness.ready().is_read_closed();
                readiness.clear_ready();
            }
        }
        if any { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

/// Calls `open` with ever smaller rings until they fit. It warns if they are halved more than
/// `usual` times.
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
        "cannot open a ring for samples: only {limit} KiB of memory may be locked, besides what \
         kernel.perf_event_mlock_kb allows"
    ))
    .hint(
        "raise the limit with `ulimit -l 8192`, or `sudo sysctl kernel.perf_event_mlock_kb=2048`",
    ))
}

/// The largest stack copy. The kernel reserves that much of the ring for each sample.
pub const LARGEST_COPY: usize = (64 << 10) - 8;
pub const FEWEST_IN_RING: usize = 8;

/// The bytes of a `PERF_SAMPLE_STACK_USER`.
pub fn user_stack(rest: &[u8]) -> Option<&[u8]> {
    let (size, rest) = split::<u64>(rest)?;
    let (bytes, rest) = rest.split_at_checked(size as usize)?;
    // `dyn_size` is absent if `size` is zero.
    let filled = split::<u64>(rest).map_or(0, |(filled, _)| filled as usize);
    bytes.get(..filled)
}
