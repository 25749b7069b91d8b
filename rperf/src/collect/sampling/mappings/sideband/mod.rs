//! The sideband: the kernel's records of mappings, forks and execs, in time order.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;

use bytemuck::{Pod, Zeroable};
use tokio::io::unix::AsyncFd;

use crate::base::diagnostics::warn_once;
use crate::base::units::{Cpu, Pid, Timestamp};
use crate::binary::mapping::Mapping;
use crate::collect::sampling::rings::{self, RingOwner, Rings, Scale};
use crate::measure::target::cpus;
use crate::os::perf_event::{self, Attributes, abi};
use crate::os::ring::{Record, Ring, split};

/// Room for the records of some 700 short processes.
const RING_SIZE: usize = 512 << 10;

/// A mapping record with a path of `PATH_MAX` bytes, after a `LOST` record.
const LARGEST_RECORD: usize = 4096 + 256;

/// More records than this in a tick are a storm. Waking rperf for each would then slow the machine
/// more than polling does.
const STORM: usize = 64;

#[derive(Debug)]
pub enum SidebandEvent {
    Map {
        pid: Pid,
        mapping: Mapping,
    },
    Exec {
        pid: Pid,
    },
    Fork {
        parent: Pid,
        child: Pid,
    },
    /// The first thread of a process has exited. Others may run on.
    Exit {
        pid: Pid,
    },
    Thread(Pid, Naming),
    /// A BPF function was loaded or unloaded.
    BpfFunction {
        start: u64,
        end: u64,
        name: String,
        is_new: bool,
    },
    /// Records may be missing from now until then.
    Gap {
        until: Timestamp,
    },
}

/// A change of a thread's name.
#[derive(Debug)]
pub enum Naming {
    Inherited(Pid),
    Set(String),
    Ended,
}

pub struct Sideband {
    rings: Rings,
    /// Tiny rings that get the same records and wake rperf for each, so that a file is opened
    /// before it can be deleted. Left unread in a storm, they fill up and fall silent.
    doorbells: Rings,
    /// The online CPUs at the last check, and its time. `None` for per-task events, which need no
    /// check.
    online: Option<(Vec<Cpu>, Timestamp)>,
    scale: Scale,
    /// Whether threads and their names are reported too.
    pub has_names: bool,
    pending: Vec<(Timestamp, SidebandEvent)>,
    /// How many records came in the last tick, and in this one.
    recent: [usize; 2],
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
        let (doorbells, online, pending, recent) = Default::default();
        Self { rings, doorbells, online, scale, has_names: false, pending, recent }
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
            self.pending.push((since, SidebandEvent::Gap { until }));
        }
    }

    pub fn tick(&mut self) {
        self.recent = [self.recent[1], 0];
    }

    /// Whether no ring will wake rperf in time, so that it must poll.
    pub fn in_storm(&self) -> bool {
        self.recent.iter().any(|&records| records > STORM)
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Applies all records from before this call.
    ///
    /// Later ones are held back, since a record that must precede them may be in a ring that was
    /// already read.
    pub fn read(&mut self, mut apply: impl FnMut(Timestamp, SidebandEvent)) {
        if !self.in_storm() {
            for (_, doorbell) in &mut self.doorbells {
                doorbell.get_mut().read(|_| {});
            }
        }
        let horizon = Timestamp::now();
        for (_, ring) in &mut self.rings {
            let mut last = horizon;
            let room = ring.get_mut().read(|record| {
                self.recent[1] += 1;
                if let Some((body, time)) = record.body.split_last_chunk() {
                    last = Timestamp(u64::from_ne_bytes(*time));
                    let record = &Record { body, ..record };
                    let of_thread = self.has_names.then(|| parse_thread(record)).flatten();
                    self.pending
                        .extend(parse(record).into_iter().chain(of_thread).map(|it| (last, it)));
                }
            });
            // The kernel's own `LOST` record comes only with the next record, which is too late.
            if room < LARGEST_RECORD {
                self.pending.push((last, SidebandEvent::Gap { until: Timestamp::now() }));
            }
        }
        self.pending.sort_by_key(|(time, _)| *time);
        let due = self.pending.partition_point(|(time, _)| *time <= horizon);
        self.pending.drain(..due).for_each(|(time, change)| apply(time, change));
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Mmap2 {
    pid: u32,
    tid: u32,
    address: u64,
    length: u64,
    offset: u64,
    major: u32,
    minor: u32,
    inode: u64,
    generation: u64,
    protection: u32,
    flags: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Ksymbol {
    address: u64,
    length: u32,
    kind: u16,
    flags: u16,
}

pub fn parse(record: &Record) -> Option<SidebandEvent> {
    match record.kind {
        abi::PERF_RECORD_MMAP2 => {
            let (map, path) = split::<Mmap2>(record.body)?;
            let mapping = Mapping {
                thread: Pid(map.tid),
                start: map.address,
                end: map.address.checked_add(map.length)?,
                offset: map.offset,
                device: nix::sys::stat::makedev(map.major.into(), map.minor.into()),
                inode: map.inode,
                generation: map.generation,
                is_executable: true,
                path: OsStr::from_bytes(CStr::from_bytes_until_nul(path).ok()?.to_bytes()).into(),
            };
            Some(SidebandEvent::Map { pid: Pid(map.pid), mapping })
        }
        abi::PERF_RECORD_COMM if u32::from(record.misc) & abi::PERF_RECORD_MISC_COMM_EXEC != 0 => {
            Some(SidebandEvent::Exec { pid: Pid(split::<u32>(record.body)?.0) })
        }
        abi::PERF_RECORD_FORK | abi::PERF_RECORD_EXIT => {
            let [pid, parent, thread] = split::<[u32; 3]>(record.body)?.0.map(Pid);
            let born = record.kind == abi::PERF_RECORD_FORK;
            (pid == thread).then_some(if born {
                SidebandEvent::Fork { parent, child: pid }
            } else {
                SidebandEvent::Exit { pid }
            })
        }
        abi::PERF_RECORD_KSYMBOL => {
            let (symbol, name) = split::<Ksymbol>(record.body)?;
            let is_bpf = u32::from(symbol.kind) == abi::PERF_RECORD_KSYMBOL_TYPE_BPF;
            is_bpf.then_some(SidebandEvent::BpfFunction {
                is_new: u32::from(symbol.flags) & abi::PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER == 0,
                start: symbol.address,
                end: symbol.address.checked_add(symbol.length.into())?,
                name: CStr::from_bytes_until_nul(name).ok()?.to_string_lossy().into_owned(),
            })
        }
        _ => None,
    }
}

pub fn parse_thread(record: &Record) -> Option<SidebandEvent> {
    let (thread, naming) = match record.kind {
        abi::PERF_RECORD_COMM => {
            let ([_, thread], name) = split::<[u32; 2]>(record.body)?;
            (thread, Naming::Set(CStr::from_bytes_until_nul(name).ok()?.to_string_lossy().into()))
        }
        abi::PERF_RECORD_FORK => {
            let [_, _, thread, parent] = split::<[u32; 4]>(record.body)?.0;
            (thread, Naming::Inherited(Pid(parent)))
        }
        abi::PERF_RECORD_EXIT => (split::<[u32; 3]>(record.body)?.0[2], Naming::Ended),
        _ => return None,
    };
    Some(SidebandEvent::Thread(Pid(thread), naming))
}
