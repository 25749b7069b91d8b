//! The sideband: the kernel's records of mappings, forks and execs, in time order.

pub mod event;
pub mod queue;

use std::io;
use std::time::Duration;

use tokio::io::unix::AsyncFd;

pub use self::event::SidebandEvent;
use self::queue::SidebandQueue;
use crate::base::diagnostics::warn_once;
use crate::base::units::{Cpu, Timestamp};
use crate::collect::sampling::rings::{self, RingOwner, Rings, Scale};
use crate::measure::target::cpus;
use crate::os::perf_event::{self, Attributes, abi};
use crate::os::ring::Ring;

/// Room for the records of some 700 short processes.
const RING_SIZE: usize = 512 << 10;

/// More records than this within that time are a storm. Waking rperf for each would then slow the
/// machine more than polling does.
const STORM: usize = 64;
const STORM_TIME: Duration = Duration::from_millis(50);

pub struct Sideband {
    rings: Rings,
    /// Tiny rings that get the same records and wake rperf for each, so that a file is opened
    /// before it can be deleted. Left unread in a storm, they fill up and fall silent.
    doorbells: Rings,
    /// The online CPUs at the last check, and its time. `None` for per-task events, which need no
    /// check.
    online: Option<(Vec<Cpu>, Timestamp)>,
    scale: Scale,
    pub queue: SidebandQueue,
    /// How many records have come since that time, and the time at which a storm was last seen.
    recent: (usize, Timestamp),
    storm: Option<Timestamp>,
}

/// The attributes of an event that takes no samples, and needs no privilege on one's own task.
pub fn dummy() -> Attributes {
    let mut attributes =
        perf_event::attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_DUMMY.into());
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    attributes.set_use_clockid(1);
    attributes.clockid = nix::libc::CLOCK_MONOTONIC;
    attributes
}

/// The attributes of an event that gives the sideband records.
pub fn attributes() -> Attributes {
    let mut attributes = dummy();
    attributes.set_mmap(1);
    attributes.set_mmap2(1);
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
    attributes.set_task(1);
    attributes.set_sample_id_all(1);
    attributes.sample_type = abi::PERF_SAMPLE_TIME.into();
    attributes
}

impl Sideband {
    /// Listens on all `online` CPUs, since a process may map its code on one that is not sampled.
    pub fn of_machine(online: &[Cpu], scale: Scale) -> io::Result<Self> {
        let mut sideband = Self::new(Vec::new(), scale);
        sideband.online = Some((online.to_vec(), Timestamp::now()));
        sideband.listen_on(online).map(|()| sideband)
    }

    /// Opens only the rings. Per-task events are redirected to them later.
    pub fn of_tasks(online: &[Cpu], scale: Scale) -> io::Result<Self> {
        Ok(Self::new(
            rings::open(dummy(), RingOwner::Rperf, online, scale.of(RING_SIZE), 1)?,
            scale,
        ))
    }

    fn new(rings: Rings, scale: Scale) -> Self {
        let (doorbells, online, queue, recent, storm) = Default::default();
        Self { rings, doorbells, online, scale, queue, recent, storm }
    }

    fn listen_on(&mut self, cpus: &[Cpu]) -> io::Result<()> {
        let (mut attributes, size) = (attributes(), self.scale.of(RING_SIZE));
        attributes.set_ksymbol(1);
        // The kernel writes to the newest event first, so a record is in its ring before its
        // doorbell fires.
        let doorbells =
            rings::open(attributes, RingOwner::Cpu, cpus, procfs::page_size() as usize, 1)?;
        self.rings.extend(rings::open(attributes, RingOwner::Cpu, cpus, size, size / 8)?);
        self.doorbells.extend(doorbells);
        Ok(())
    }

    pub fn rings(&self) -> impl Iterator<Item = &(Cpu, AsyncFd<Ring>)> {
        self.rings.iter().chain(&self.doorbells)
    }

    /// Listens on the CPUs that have come online. A CPU loses its events when it goes offline.
    pub fn follow_hotplug(&mut self) {
        let Some((before, since)) = self.online.take() else { return };
        let now = cpus::online().unwrap_or_else(|_| before.clone());
        let new: Vec<Cpu> =
            now.iter().copied().filter(|it| before.binary_search(it).is_err()).collect();
        self.online = Some((now, Timestamp::now()));
        if let Some(cpu) = new.first() {
            warn_once(format!("CPU {cpu} has come online, and is not sampled"));
            for rings in [&mut self.rings, &mut self.doorbells] {
                rings.retain(|(cpu, _)| !new.contains(cpu));
            }
            let until = self.listen_on(&new).map_or(Timestamp::NEVER, |()| Timestamp::now());
            self.queue.add_gap(since, until);
        }
    }

    /// Whether no ring will wake rperf in time, so that it must poll.
    pub fn in_storm(&self) -> bool {
        self.storm.is_some()
    }

    /// Applies all records from before this call, in time order.
    pub fn read(&mut self, apply: impl FnMut(Timestamp, SidebandEvent)) {
        let now = Timestamp::now();
        self.storm.take_if(|seen| now.since(*seen) > STORM_TIME);
        if now.since(self.recent.1) > STORM_TIME {
            self.recent = (0, now);
        }
        if !self.in_storm() {
            for (_, doorbell) in &mut self.doorbells {
                doorbell.get_mut().read(|_| {});
            }
        }
        let horizon = Timestamp::now();
        for (_, ring) in &mut self.rings {
            self.recent.0 += self.queue.add_ring(|consume| ring.get_mut().read(consume));
        }
        if self.recent.0 > STORM {
            self.storm = Some(now);
        }
        self.queue.apply_until(horizon, apply);
    }
}
