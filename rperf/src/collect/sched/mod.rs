//! Records the scheduler's tracepoints as a `perf.data`.
//!
//! A task's own events would lack its wake-ups and its switches in, which happen in other tasks. So
//! whole CPUs are recorded, and the file only names its target.

mod file;
mod formats;
mod sideband;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::io::unix::AsyncFd;

pub use self::file::SchedRecording;
use self::formats::RecordedTracepoint;
use crate::base::error::{Context, Error, Result};
use crate::base::event_loop::every;
use crate::base::units::{Cpu, Timestamp};
use crate::collect::sampling::refusal::refusal;
use crate::collect::sampling::rings::{self, Rings};
use crate::measure::event::Machine;
use crate::measure::target::{Target, cpus};
use crate::model::format::perf_data::{FINISHED_ROUND, add_record};
use crate::os::descriptors;
use crate::os::perf_event::{self, Attributes, PerfEvent, Placement, abi};
use crate::os::ring::{Ring, split};

/// Room for some 40,000 events.
pub const RING_SIZE: usize = 4 << 20;

const TICK: Duration = Duration::from_millis(100);

/// Without the period, the kernel would write a sample for each nanosecond of `sched_stat_runtime`.
const FIELDS: u32 = abi::PERF_SAMPLE_IDENTIFIER
    | abi::PERF_SAMPLE_IP
    | abi::PERF_SAMPLE_TID
    | abi::PERF_SAMPLE_TIME
    | abi::PERF_SAMPLE_CPU
    | abi::PERF_SAMPLE_PERIOD
    | abi::PERF_SAMPLE_RAW;

/// What is open on one CPU, besides its ring.
struct CpuEvents {
    events: Vec<PerfEvent>,
    /// The losses that its ring has told of.
    lost: u64,
}

pub struct SchedRecorder {
    target: Target,
    tracepoints: Vec<RecordedTracepoint>,
    rings: Rings,
    cpus: Vec<CpuEvents>,
    /// The records so far. A `perf.data` starts with their size.
    spool: BufWriter<File>,
    samples: u64,
}

impl SchedRecorder {
    /// Starts to record. `spool` is an empty file with no name.
    pub fn start(target: Target, ring_size: usize, spool: File) -> Result<Self> {
        descriptors::raise_limit().cannot("raise the limit on open files")?;
        let mut tracepoints = formats::find(&Machine::default())?;
        // The ring's own event writes nothing.
        let owner = attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_DUMMY.into());
        let rings = rings::within_limit(0, |scale| {
            let size = scale.of(ring_size);
            rings::open(owner, rings::RingOwner::Cpu, &target.cpus, size, size / 4)
        })?;
        let open = |(cpu, ring): &(Cpu, AsyncFd<Ring>)| {
            let events = tracepoints.iter_mut().map(|it| it.open_on(*cpu, ring));
            Ok(CpuEvents { events: events.collect::<io::Result<_>>()?, lost: 0 })
        };
        let refuse = |cause: io::Error| refusal("record the scheduler's events", &cause);
        let cpus: Vec<CpuEvents> =
            rings.iter().map(open).collect::<io::Result<_>>().map_err(refuse)?;
        let enable = |index: usize| cpus.iter().try_for_each(|cpu| cpu.events[index].enable());
        // The rare forks come first, since `/proc` may take long to read. The switches come last, so
        // that every other event is on by the first of them.
        enable(0).map_err(refuse)?;
        let mut spool = BufWriter::with_capacity(1 << 18, spool);
        sideband::write_running(&mut spool).map_err(|cause| cannot_keep(&cause))?;
        (1..tracepoints.len()).try_for_each(enable).map_err(refuse)?;
        // Only now: the start of any later thread is recorded.
        sideband::write_targets(&target.scope, &mut spool).map_err(|cause| cannot_keep(&cause))?;
        Ok(Self { target, tracepoints, rings, cpus, spool, samples: 0 })
    }

    /// Records until `end` or the end of the target.
    pub async fn run_until(
        mut self,
        end: impl Future,
        progress: impl Fn(Duration),
    ) -> Result<SchedRecording> {
        let (mut end, mut ticks, started) = (pin!(end), every(TICK), Instant::now());
        loop {
            tokio::select! {
                biased;
                _ = &mut end => break,
                _ = ticks.tick() => {
                    progress(started.elapsed());
                    if self.target.scope.has_ended() {
                        break;
                    }
                }
                () = rings::any_readable(|| self.rings.iter()) => {}
            }
            self.drain().map_err(|cause| cannot_keep(&cause))?;
        }
        for index in (0..self.tracepoints.len()).rev() {
            let stopped = self.cpus.iter().try_for_each(|cpu| cpu.events[index].disable());
            stopped.cannot("stop recording")?;
        }
        let machine = cpus::online()?;
        self.finish(&machine).map_err(|cause| cannot_keep(&cause))
    }

    fn drain(&mut self) -> io::Result<()> {
        let mut written = Ok(());
        for ((_, ring), cpu) in self.rings.iter_mut().zip(&mut self.cpus) {
            ring.get_mut().read(|record| {
                self.samples += u64::from(record.kind == abi::PERF_RECORD_SAMPLE);
                if record.kind == abi::PERF_RECORD_LOST {
                    cpu.lost += split::<[u64; 2]>(record.body).map_or(0, |([_, count], _)| count);
                }
                if written.is_ok() {
                    written = add_record(&mut self.spool, record.kind, record.misc, &[record.body]);
                }
            });
        }
        written.and_then(|()| add_record(&mut self.spool, FINISHED_ROUND, 0, &[]))
    }

    fn finish(mut self, online: &[Cpu]) -> io::Result<SchedRecording> {
        self.drain()?;
        // A ring tells of a loss only before its next record, and now there will be none.
        for ((cpu, _), own) in self.rings.iter().zip(&mut self.cpus) {
            let lost: u64 = own.events.iter().filter_map(|event| event.lost().ok()).sum();
            if let Some(untold @ 1..) = lost.checked_sub(own.lost) {
                sideband::write_loss(untold, Timestamp::now(), *cpu, &mut self.spool)?;
                own.lost = lost;
            }
        }
        self.spool.flush()?;
        Ok(SchedRecording {
            tracepoints: self.tracepoints,
            records: self.spool.into_parts().0,
            cpus: [online.last().map_or(0, |cpu| cpu.0 + 1), online.len() as u32],
            samples: self.samples,
            lost: self.cpus.iter().map(|cpu| cpu.lost).sum(),
        })
    }
}

fn attributes(kind: u32, config: u64) -> Attributes {
    let mut attributes = perf_event::attributes(kind, config);
    // The size up to the clock, which every perf of the last decade knows.
    attributes.size = abi::PERF_ATTR_SIZE_VER3;
    attributes.sample_period = 1;
    attributes.sample_type = FIELDS.into();
    attributes.read_format = abi::PERF_FORMAT_ID.into();
    attributes.set_sample_id_all(1);
    attributes.set_use_clockid(1);
    attributes.clockid = nix::libc::CLOCK_MONOTONIC;
    attributes
}

impl RecordedTracepoint {
    fn open_on(&mut self, cpu: Cpu, ring: &AsyncFd<Ring>) -> io::Result<PerfEvent> {
        let mut counting = self.attributes();
        counting.read_format |= u64::from(abi::PERF_FORMAT_LOST);
        // Before Linux 6.0, only the ring tells of losses.
        let event = PerfEvent::open(counting, Placement::Cpu(cpu), None)
            .or_else(|_| PerfEvent::open(self.attributes(), Placement::Cpu(cpu), None))?;
        event.write_to(ring.as_raw_fd())?;
        self.sample_ids.push(event.id()?);
        Ok(event)
    }

    fn attributes(&self) -> Attributes {
        let mut attributes = attributes(abi::PERF_TYPE_TRACEPOINT, self.id);
        // It brings the sideband records, which tell each thread's process.
        if self.name == formats::FORK {
            attributes.set_comm(1);
            attributes.set_comm_exec(1);
            attributes.set_task(1);
        }
        attributes
    }
}

fn cannot_keep(cause: &io::Error) -> Error {
    Error::new(format!("cannot keep the events: {cause}"))
        .hint("make room there, or give `-o` a file on another disk; an earlier recording is kept")
}
