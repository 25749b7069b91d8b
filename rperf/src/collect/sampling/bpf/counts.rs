//! User space's half of the tables of counts. It makes no system call.

use std::mem::offset_of;
use std::sync::atomic::Ordering::{Release, SeqCst};

use rperf_common::counts::{Count, CpuState, table_start};

use super::program::Program;
use crate::base::error::Result;
use crate::base::units::Cpu;
use crate::collect::sampling::cpu_states::CpuStates;
use crate::os::shared_array::SharedArray;

pub struct CountTables {
    pub cpus: CpuStates,
    counts: SharedArray<Count>,
    slots: u32,
    epoch: u64,
}

impl CountTables {
    pub fn map(program: &Program, cpus: &[Cpu]) -> Result<Self> {
        Ok(Self {
            cpus: program.cpu_states(cpus)?,
            counts: program.shared("COUNTS", program.cpus * 2 * program.slots)?,

            slots: program.slots,
            epoch: 0,
        })
    }

    /// Switches each CPU to its other table, and waits for any sample that is still using the old
    /// one.
    pub fn flip(&mut self) {
        self.epoch += 1;
        for cpu in &self.cpus.cpus {
            let epoch = self.cpus.states.field(cpu.0 as usize, offset_of!(CpuState, epoch));
            epoch.store(self.epoch, SeqCst);
        }
        self.cpus.wait_for_samples();
    }

    /// Empties the tables that were in use before the last flip.
    pub fn take_previous(&self) -> impl Iterator<Item = (Cpu, Count)> {
        self.cpus.cpus.iter().flat_map(move |&cpu| {
            let start = table_start(cpu.0, self.epoch - 1, self.slots) as usize;
            (start..start + self.slots as usize).filter_map(move |slot| {
                let samples = self.counts.field(slot, offset_of!(Count, samples));
                let count = (samples.load(SeqCst) != 0).then(|| self.counts.get(slot))?;
                samples.store(0, Release);
                Some((cpu, count))
            })
        })
    }
}
