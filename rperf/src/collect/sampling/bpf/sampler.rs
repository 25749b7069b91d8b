//! Connects the sampling events, the program and its rings, and adds up what they lost.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use aya::maps::{Array, MapData};
use log::debug;
use rperf_common::counts::CpuState;
use rperf_common::stream::{self, hit};

use super::counts::CountTables;
use super::program::{Program, SAMPLE};
use crate::base::error::{Context, Result};
use crate::base::units::Cpu;
use crate::collect::sampling::Sampling;
use crate::collect::sampling::account::EngineTotals;
use crate::collect::sampling::refusal::{refusal, warn_of_throttle};
use crate::collect::sampling::rings::{
    self, FEWEST_IN_RING, LARGEST_COPY, RingOwner, Rings, Scale, user_stack,
};
use crate::collect::sampling::streams::Stream;
use crate::model::profile::Losses;
use crate::os::perf_event::abi;
use crate::os::ring::split;

/// A ring holds a second of samples that each bring this many new bytes, within the bounds.
const BYTES_PER_SAMPLE: u64 = 512;
const SMALLEST_RING: u64 = 128 << 10;
const LARGEST_RING: u64 = 4 << 20;

/// The total size of the rings for stack copies, and the bounds on each. Few CPUs get larger rings,
/// since rperf then waits longer for a CPU.
const ALL_COPIES: usize = 4 << 20;
const SMALLEST_COPIES: usize = 256 << 10;
const LARGEST_COPIES: usize = 1 << 20;

/// The copy rings grow by this factor if copies come in bursts, as at page faults and tracepoints,
/// or are all of the largest size.
const MANY_COPIES: usize = 8;

pub struct Sampler {
    streams: Vec<Stream>,
    /// The copy rings come first: whatever a copy refers to was written to another ring before it.
    pub rings: Rings,
    pub tables: CountTables,
    /// Whether the event is a clock, and whether the idle loop counts.
    is_clock: bool,
    with_idle: bool,
    _maps_of_rings: [Array<MapData, i32>; 2],
}

/// Opens the rings for stack copies, and the rings for all other records.
pub fn open_rings(cpus: &[Cpu], sampling: &Sampling, scale: Scale) -> io::Result<[Rings; 2]> {
    let hertz = sampling.hertz().unwrap_or(u64::MAX);
    let size = hertz.saturating_mul(BYTES_PER_SAMPLE).clamp(SMALLEST_RING, LARGEST_RING);
    let size = scale.of(size.next_power_of_two() as usize);
    let copies =
        (ALL_COPIES / cpus.len().next_power_of_two()).clamp(SMALLEST_COPIES, LARGEST_COPIES);
    let has_many = sampling.hertz().is_none() || sampling.copies_stacks;
    let copies = scale.of(copies * if has_many { MANY_COPIES } else { 1 });
    let output = rings::of_programs();
    let mut with_stack = output;
    if sampling.copies_stacks {
        with_stack.sample_type |= u64::from(abi::PERF_SAMPLE_STACK_USER);
        with_stack.sample_stack_user = LARGEST_COPY.min(copies / FEWEST_IN_RING) as u32;
    }
    // If the kernel is waiting for a table, each copy must wake rperf.
    let wake_after = if sampling.copies_stacks { copies / 8 } else { 1 };
    let copies = rings::open(with_stack, RingOwner::Cpu, cpus, copies, wake_after)?;
    Ok([copies, rings::open(output, RingOwner::Cpu, cpus, size, size / 4)?])
}

impl Sampler {
    pub fn new(
        streams: Vec<Stream>,
        [copies, others]: [Rings; 2],
        cpus: &[Cpu],
        sampling: &Sampling,
        program: &Program,
    ) -> Result<Self> {
        let set = |name: &str, rings: &Rings| {
            program.set_rings(name, rings.iter().map(|(cpu, ring)| (*cpu, ring.as_raw_fd())))
        };
        // The program drops every sample, so these events write only their throttle records.
        for (cpu, ring) in &others {
            let mut own = streams.iter().filter(|it| it.cpu == *cpu && !it.is_clock);
            own.try_for_each(|it| it.event.write_to(ring.as_raw_fd()))
                .cannot("give an event its ring")?;
        }
        let maps = [set("COPIES", &copies)?, set("RINGS", &others)?];
        let rings = copies.into_iter().chain(others).collect();
        Ok(Self {
            streams,
            rings,
            tables: CountTables::map(program, cpus)?,
            is_clock: sampling.clock_period().is_some(),
            with_idle: sampling.idle,
            _maps_of_rings: maps,
        })
    }

    pub fn start(&self, program: &Program) -> Result<()> {
        // Seed each stream with its timer's last expiry, so that losses before its first sample are
        // counted.
        for stream in self.streams.iter().filter(|_| self.is_clock) {
            let reading = stream.event.read().cannot("read the event's count")?;
            let since = stream.period.map_or(0, |period| reading.count % period);
            let (count, unthrottled) =
                (reading.count - since, reading.enabled.saturating_sub(since));
            self.tables.cpus.set_stream(
                stream.cpu,
                stream.index,
                stream::StreamState { count, unthrottled, period: 0, hit: hit::OTHER },
            );
        }
        let attach = |stream: &Stream| stream.event.set_program(program.loaded(SAMPLE)?.as_fd());
        self.streams
            .iter()
            .try_for_each(attach)
            .map_err(|cause| refusal("attach the sampling program", &cause))
    }

    pub fn stop(&self) -> Result<()> {
        self.streams.iter().try_for_each(|stream| stream.event.disable()).cannot("stop sampling")
    }

    /// Stops each CPU's timers, or starts them where they left off.
    pub fn set_standby(&self, is_on: bool) {
        for streams in self.streams.chunk_by(|a, b| a.cpu == b.cpu) {
            for Stream { event, .. } in streams {
                // It fails only for a CPU that has gone offline.
                let _ = if is_on { event.disable() } else { event.enable() };
            }
            self.tables.cpus.set_standby(streams[0].cpu, is_on);
        }
    }

    /// It grows by the period of each overflow of a thread's own timer.
    pub fn standby_time(&self) -> u64 {
        self.sum(|state| state.standby_time)
    }

    /// The target's samples so far.
    pub fn samples(&self) -> u64 {
        self.sum(|state| state.samples)
    }

    /// How many stacks are cut short because their copy found the ring full.
    pub fn uncopied(&self) -> u64 {
        self.sum(|state| state.uncopied)
    }

    /// Consumes the program's records. The program counts its own failed writes.
    pub fn read_rings(&mut self, mut consume: impl FnMut(Cpu, &[u8], Option<&[u8]>)) {
        for (cpu, ring) in &mut self.rings {
            ring.get_mut().read(|record| {
                if record.kind == abi::PERF_RECORD_SAMPLE {
                    // Raw data comes after its length.
                    let raw = split::<u32>(record.body);
                    let raw = raw.and_then(|(length, rest)| rest.split_at_checked(length as usize));
                    if let Some((raw, rest)) = raw {
                        consume(*cpu, raw, user_stack(rest));
                    }
                } else if record.kind == abi::PERF_RECORD_THROTTLE {
                    warn_of_throttle();
                }
            });
        }
    }

    pub fn totals(&self) -> EngineTotals {
        let idle = if self.with_idle { self.sum(|state| state.unsampled_idle) } else { 0 };
        let unsampled = self.sum(|state| state.unsampled) + idle;
        EngineTotals {
            lost: Losses {
                ring_full: self.sum(|state| state.ring_full),
                unsampled,
                ..Losses::default()
            },
            calibrations: self.sum(|state| state.calibrations),
            speed_sum: self.sum(|state| state.speed_sum),
            spent: Duration::from_nanos(self.sum(|state| state.spent)),
            ..EngineTotals::default()
        }
    }

    /// Gives the samples that were due after each timer's last one. Call it after [`Self::stop`].
    pub fn close(&self) -> Result<u64> {
        let (samples, crossed) = (self.samples(), self.sum(|state| state.crossed));
        debug!(
            "{samples} samples reached the program; {crossed} ({:.2}%) crossed to user space one \
             by one, {} of them for want of a slot",
            100.0 * crossed as f64 / samples.max(1) as f64,
            self.sum(|state| state.spilled),
        );
        debug!("the program took {} ns a sample", self.sum(|state| state.spent) / samples.max(1));
        let walked = self.sum(|state| state.walked);
        let finished = walked - self.sum(|state| state.unfinished);
        debug!(
            "the kernel unwound {finished} of {walked} user stacks ({:.2}%)",
            100.0 * finished as f64 / walked.max(1) as f64
        );
        let unsampled = self.streams.iter().map(|stream| self.unsampled_at_end(stream));
        unsampled.sum::<io::Result<u64>>().cannot("read the event's count")
    }

    /// The samples due after the stream's last one, plus those lost to multiplexing.
    fn unsampled_at_end(&self, stream: &Stream) -> io::Result<u64> {
        let state = self.tables.cpus.of(stream.cpu);
        let (last, reading) = (state.streams[stream.index], stream.event.read()?);
        let is_target = last.hit == hit::TARGET || (last.hit == hit::IDLE && self.with_idle);
        let now = if self.is_clock { reading.enabled } else { reading.count };
        let period = stream.period.filter(|_| is_target);
        let overdue = period.map_or(0, |period| now.saturating_sub(last.unthrottled) / period);
        let waiting = u128::from(reading.enabled.saturating_sub(reading.running));
        let multiplexed = (u128::from(state.samples) * waiting).checked_div(reading.running.into());
        Ok(overdue + multiplexed.unwrap_or(0) as u64)
    }

    fn sum(&self, field: impl Fn(CpuState) -> u64) -> u64 {
        self.tables.cpus.all().map(field).sum()
    }
}
