//! User space's half of the tables of counts. It makes no system call.

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Release, SeqCst};

use rperf_common::counts::{Count, CpuState, table_start};
use rperf_common::stream::Stream;

use super::program::Program;
use crate::base::error::Result;
use crate::base::units::Cpu;
use crate::collect::sampling::Sampling;
use crate::os::shared_array::SharedArray;

const FEWEST_SLOTS: u32 = 256;
const MOST_SLOTS: u32 = 4096;

/// Room for a slice in which every sample differs, within the bounds.
pub fn slots_for(sampling: &Sampling) -> u32 {
    sampling.hertz().map_or(MOST_SLOTS, |hertz| {
        let samples = u128::from(hertz) * sampling.slice.as_millis() / 1000;
        ((samples * 3 / 2).min(MOST_SLOTS.into()) as u32).next_power_of_two().max(FEWEST_SLOTS)
    })
}

pub struct Tables {
    states: SharedArray<CpuState>,
    counts: SharedArray<Count>,
    cpus: Vec<Cpu>,
    slots: u32,
    epoch: u64,
}

impl Tables {
    pub fn map(program: &Program, cpus: &[Cpu]) -> Result<Self> {
        Ok(Self {
            states: program.shared("CPUS", program.cpus)?,
            counts: program.shared("COUNTS", program.cpus * 2 * program.slots)?,
            cpus: cpus.to_vec(),
            slots: program.slots,
            epoch: 0,
        })
    }

    /// Turns each CPU to its other table, and waits out any sample that is in the old one.
    pub fn flip(&mut self) {
        self.epoch += 1;
        for cpu in &self.cpus {
            let epoch = self.states.field(cpu.0 as usize, offset_of!(CpuState, epoch));
            epoch.store(self.epoch, SeqCst);
        }
        self.wait_for_samples();
    }

    /// Waits out the samples that are being taken. Later ones see all that was written before.
    pub fn wait_for_samples(&self) {
        for cpu in &self.cpus {
            let sequence = self.states.field(cpu.0 as usize, offset_of!(CpuState, sequence));
            let seen = sequence.load(SeqCst);
            while seen % 2 == 1 && sequence.load(SeqCst) == seen {
                // A program on a probe may have been preempted, even by this thread.
                std::thread::yield_now();
            }
        }
    }

    /// Empties the tables that were in use before the last flip.
    pub fn take_previous(&self) -> impl Iterator<Item = (Cpu, Count)> {
        self.cpus.iter().flat_map(move |&cpu| {
            let start = table_start(cpu.0, self.epoch - 1, self.slots) as usize;
            (start..start + self.slots as usize).filter_map(move |slot| {
                let samples = self.counts.field(slot, offset_of!(Count, samples));
                let count = (samples.load(SeqCst) != 0).then(|| self.counts.get(slot))?;
                samples.store(0, Release);
                Some((cpu, count))
            })
        })
    }

    /// The program must not be running yet.
    pub fn set_stream(&self, cpu: Cpu, index: usize, stream: Stream) {
        let start = offset_of!(CpuState, streams) + index * size_of::<Stream>();
        let words: &[u64] = bytemuck::cast_slice(std::slice::from_ref(&stream));
        for (offset, &word) in (start..).step_by(size_of::<u64>()).zip(words) {
            self.states.field(cpu.0 as usize, offset).store(word, SeqCst);
        }
    }

    pub fn states(&self) -> impl Iterator<Item = CpuState> {
        self.cpus.iter().map(|&cpu| self.state(cpu))
    }

    pub fn state(&self, cpu: Cpu) -> CpuState {
        self.states.get(cpu.0 as usize)
    }
}
