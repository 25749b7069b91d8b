//! One sampling event and one ring on each CPU, and the account of what they lost.

use std::io;
use std::os::fd::AsRawFd;

use aya::maps::{Array, MapData};
use log::debug;
use nix::libc;
use rperf_common::counts::{CpuState, shortfall};
use tokio::io::unix::AsyncFd;

use super::Sampling;
use super::kernel::refusal;
use super::program::Program;
use super::tables::Tables;
use crate::error::{Context, Error, Result};
use crate::event::Event;
use crate::profile::Losses;
use crate::sys::perf_event::{self, PerfEvent, Reading, abi};
use crate::sys::ring::Ring;
use crate::units::Cpu;

/// A ring holds a second of samples that each bring this many new bytes, within the bounds.
const BYTES_PER_SAMPLE: u64 = 512;
const SMALLEST_RING: u64 = 128 << 10;
const LARGEST_RING: u64 = 4 << 20;

struct Source {
    cpu: Cpu,
    event: PerfEvent,
    ring: AsyncFd<Ring>,
}

pub struct Sampler {
    sources: Vec<Source>,
    pub tables: Tables,
    _rings: Array<MapData, i32>,
}

impl Sampler {
    pub fn open(cpus: &[Cpu], sampling: &Sampling, program: &mut Program) -> Result<Self> {
        let hertz = sampling.rate.frequency(sampling.event.is_clock()).unwrap_or(u64::MAX);
        let size = hertz.saturating_mul(BYTES_PER_SAMPLE).clamp(SMALLEST_RING, LARGEST_RING);
        let size = size.next_power_of_two() as usize;
        let mut output =
            perf_event::attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_BPF_OUTPUT.into());
        output.sample_type = abi::PERF_SAMPLE_RAW.into();
        output.sample_period = 1;

        let mut sources = Vec::new();
        for &cpu in cpus {
            let event = PerfEvent::on_cpu(sampling.event.sampled_at(sampling.rate), cpu)
                .map_err(|cause| cannot_sample(&sampling.event, cpu, &cause))?;
            event
                .set_program(program.sample_program())
                .map_err(|cause| refusal("attach the sampling program", &cause))?;
            let ring = Ring::open(output, cpu, size, size / 8)
                .map_err(|cause| refusal("open a ring for samples", &cause))?;
            sources.push(Source { cpu, event, ring });
        }
        let rings = program
            .set_rings(sources.iter().map(|source| (source.cpu, source.ring.as_raw_fd())))?;
        Ok(Self { sources, tables: Tables::map(program, cpus)?, _rings: rings })
    }

    pub fn enable(&self) -> Result<()> {
        self.sources.iter().try_for_each(|source| source.event.enable()).cannot("start sampling")
    }

    pub fn disable(&self) -> Result<()> {
        self.sources.iter().try_for_each(|source| source.event.disable()).cannot("stop sampling")
    }

    pub fn rings(&self) -> impl Iterator<Item = &AsyncFd<Ring>> {
        self.sources.iter().map(|source| &source.ring)
    }

    /// Consumes the program's records. It counts those that it could not write by itself.
    pub fn read_rings(&mut self, mut consume: impl FnMut(Cpu, &[u8])) {
        for source in &mut self.sources {
            source.ring.get_mut().read(|record| {
                if record.kind == abi::PERF_RECORD_SAMPLE {
                    // Raw data comes after its length.
                    consume(source.cpu, record.body.get(size_of::<u32>()..).unwrap_or_default());
                }
            });
        }
    }

    /// Closes the account. The events must be disabled.
    pub fn losses(&self, sampling: &Sampling) -> Result<Losses> {
        let (samples, crossed) = (self.sum(|state| state.samples), self.sum(|state| state.crossed));
        debug!(
            "{samples} samples reached the program; {crossed} ({:.2}%) crossed to user space one \
             by one, {} of them for want of a slot",
            100.0 * crossed as f64 / samples.max(1) as f64,
            self.sum(|state| state.spilled),
        );
        let is_clock = sampling.event.is_clock();
        let mut unsampled = 0;
        for (source, state) in self.sources.iter().zip(self.tables.states()) {
            let reading = source.event.read().cannot("read the event's count")?;
            let average = state.delivered.checked_div(state.overflows).unwrap_or(0);
            let period = sampling.rate.period(is_clock).unwrap_or(average).max(1);
            let behind = shortfall(true_count(reading, is_clock), state.delivered, period);
            // What no later sample brought to light cannot be charged to a task, so it all counts.
            let unplaced = behind.wrapping_sub(state.shortfall).cast_signed();
            let idle = if sampling.idle { state.unsampled_idle } else { 0 };
            unsampled += (state.unsampled + idle + unplaced).max(0).cast_unsigned() / period;
        }
        Ok(Losses { ring_full: self.sum(|state| state.ring_full), unsampled, undefined: 0 })
    }

    fn sum(&self, field: impl Fn(CpuState) -> u64) -> u64 {
        self.tables.states().map(field).sum()
    }
}

/// The event's count, had it been counted all along.
fn true_count(reading: Reading, is_clock: bool) -> u64 {
    if is_clock {
        // A clock's own count stands still while the kernel throttles it.
        return reading.enabled;
    }
    let scaled = u128::from(reading.count) * u128::from(reading.enabled);
    scaled.checked_div(reading.running.into()).unwrap_or(0) as u64
}

fn cannot_sample(event: &Event, cpu: Cpu, cause: &io::Error) -> Error {
    let action = format!("sample `{}` on CPU {cpu}", event.name);
    match cause.raw_os_error() {
        Some(libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV | libc::EINVAL) => {
            Error::new(format!("cannot {action}: this machine has no counter that samples it"))
                .hint("virtual machines often lack hardware counters; `-e cpu-clock` needs none")
        }
        Some(libc::EBUSY) => Error::new(format!("cannot {action}: the counters are in use"))
            .hint("`-e cpu-clock` needs no counter"),
        _ => refusal(&action, cause),
    }
}
