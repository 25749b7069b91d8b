//! Each CPU's state in the sampling program, which this process maps.

use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;

use rperf_common::counts::CpuState;
use rperf_common::stream::StreamState;

use crate::base::units::Cpu;
use crate::os::shared_array::SharedArray;

pub struct CpuStates {
    pub states: SharedArray<CpuState>,
    /// The CPUs that are sampled.
    pub cpus: Vec<Cpu>,
}

impl CpuStates {
    /// Waits for the samples that are being taken. Later samples see all earlier writes.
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

    /// The program must not be running yet.
    pub fn set_stream(&self, cpu: Cpu, index: usize, stream: StreamState) {
        let start = offset_of!(CpuState, streams) + index * size_of::<StreamState>();
        let words: &[u64] = bytemuck::cast_slice(std::slice::from_ref(&stream));
        for (offset, &word) in (start..).step_by(size_of::<u64>()).zip(words) {
            self.states.field(cpu.0 as usize, offset).store(word, SeqCst);
        }
    }

    pub fn set_standby(&self, cpu: Cpu, is_on: bool) {
        self.states
            .field(cpu.0 as usize, offset_of!(CpuState, is_on_standby))
            .store(is_on.into(), SeqCst);
    }

    /// The program must not be running yet.
    pub fn set_standby_times(&self, time: impl Fn() -> u64) {
        for cpu in &self.cpus {
            self.states
                .field(cpu.0 as usize, offset_of!(CpuState, standby_time))
                .store(time(), SeqCst);
        }
    }

    pub fn all(&self) -> impl Iterator<Item = CpuState> {
        self.cpus.iter().map(|&cpu| self.of(cpu))
    }

    pub fn of(&self, cpu: Cpu) -> CpuState {
        self.states.get(cpu.0 as usize)
    }
}
