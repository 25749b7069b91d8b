//! A simulated kernel. It writes the records that the real one would, and knows the truth about
//! each sample.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::mem::take;

use bytemuck::{bytes_of, cast_slice, zeroed};
use fastrand::Rng;
use rperf_common::counts::{Count, CountKey};
use rperf_common::record::{SpillRecord, StackHead, TaskInfo, TaskRecord, UserUnwindRecord, kind};

use crate::base::units::{Cpu, Timestamp};
use crate::binary::unwind::NATIVE;
use crate::collect::sampling::mappings::sideband::queue::SidebandQueue;
use crate::os::perf_event::abi;
use crate::os::ring::Record;

const CPUS: usize = 4;
/// No real process has these ids, so `/proc` tells nothing of them. They are few, and so are reused.
const PIDS: std::ops::Range<u32> = 1 << 23..(1 << 23) + 6;
/// Every process maps its files at the same few addresses, each this far from the last.
const SPAN: u64 = 1 << 20;
const SPANS: u64 = 3;
const FILES: u32 = 8;

/// What may go missing.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub loses_stacks: bool,
    pub overflows_sideband: bool,
}

/// What a sample hit.
#[derive(Debug)]
pub struct Truth {
    pub pid: u32,
    /// The path and offset of each user frame, the leaf first.
    pub frames: Vec<(String, u64)>,
    pub samples: u64,
    /// Whether the record of its stack was lost.
    pub is_lost: bool,
}

#[derive(Default)]
struct PerCpu {
    sideband: Vec<(u32, u32, Vec<u8>)>,
    is_sideband_full: bool,
    ring: Vec<Vec<u8>>,
    table: Vec<Count>,
}

#[derive(Clone, Default)]
struct Process {
    generation: u64,
    /// By their first address.
    files: BTreeMap<u64, u32>,
}

pub struct Kernel {
    /// A sample's kernel leaf is its index here plus [`Self::FIRST_LEAF`], so each can be found again.
    pub truths: Vec<Truth>,
    /// The ids whose records have been sent.
    pub known: HashSet<u64>,
    pub rng: Rng,
    faults: Faults,
    cpus: [PerCpu; CPUS],
    processes: BTreeMap<u32, Process>,
    hasher: RandomState,
}

/// A time after all earlier ones, and before all later ones, however coarse the clock is.
fn tick() -> u64 {
    let next = |after| std::iter::repeat_with(Timestamp::now).find(|now| *now > after).unwrap();
    let time = next(Timestamp::now());
    next(time);
    time.0
}

impl Kernel {
    pub const FIRST_LEAF: u64 = 0xFFFF_0000_0000_0000;

    pub fn new(seed: u64, faults: Faults) -> Self {
        let (truths, known, cpus, processes, hasher) = Default::default();
        let mut kernel =
            Self { truths, known, rng: Rng::with_seed(seed), faults, cpus, processes, hasher };
        kernel.exec(PIDS.start);
        kernel
    }

    /// Lets a random process do something, on a random CPU.
    pub fn step(&mut self) {
        let pid = *self.rng.choice(self.processes.keys()).unwrap();
        let child = self.rng.u32(PIDS);
        match self.rng.u8(..16) {
            0 | 1 => self.map(pid),
            2 => self.exec(pid),
            3 | 4 if !self.processes.contains_key(&child) => {
                let process = Process { generation: tick(), ..self.processes[&pid].clone() };
                self.processes.insert(child, process);
                self.report(abi::PERF_RECORD_FORK, 0, cast_slice(&[child, pid, child, pid]));
            }
            5 if self.processes.len() > 1 => {
                self.processes.remove(&pid);
                self.report(abi::PERF_RECORD_EXIT, 0, cast_slice(&[pid; 4]));
            }
            _ => self.sample(pid),
        }
    }

    /// The counts of all tables.
    pub fn take_counts(&mut self) -> Vec<(Cpu, Count)> {
        let tables = self.shuffled_cpus().map(|cpu| (cpu, take(&mut self.cpus[cpu].table)));
        let of_cpu = |(cpu, table): (usize, Vec<Count>)| {
            table.into_iter().map(move |it| (Cpu(cpu as u32), it))
        };
        tables.into_iter().flat_map(of_cpu).collect()
    }

    /// Empties the program's rings, in a random order.
    pub fn read_rings(&mut self, mut consume: impl FnMut(Cpu, &[u8])) {
        for cpu in self.shuffled_cpus() {
            for record in take(&mut self.cpus[cpu].ring) {
                consume(Cpu(cpu as u32), &record);
            }
        }
    }

    /// Empties the sideband's rings, in a random order.
    pub fn read_sideband(&mut self, queue: &mut SidebandQueue) {
        for cpu in self.shuffled_cpus() {
            let cpu = &mut self.cpus[cpu];
            queue.add_ring(|consume| {
                for (kind, misc, body) in take(&mut cpu.sideband) {
                    consume(Record { kind, misc: misc as u16, body: &body });
                }
                if take(&mut cpu.is_sideband_full) { 0 } else { usize::MAX }
            });
        }
    }

    fn shuffled_cpus(&mut self) -> [usize; CPUS] {
        let mut order = std::array::from_fn(|cpu| cpu);
        self.rng.shuffle(&mut order);
        order
    }

    fn exec(&mut self, pid: u32) {
        self.processes.insert(pid, Process { generation: tick(), ..Process::default() });
        self.report(
            abi::PERF_RECORD_COMM,
            abi::PERF_RECORD_MISC_COMM_EXEC,
            cast_slice(&[pid, pid, 0, 0]),
        );
        self.map(pid);
    }

    fn map(&mut self, pid: u32) {
        let (start, file) = (self.rng.u64(1..=SPANS) * SPAN, self.rng.u32(..FILES));
        self.processes.get_mut(&pid).unwrap().files.insert(start, file);
        let words = [start, SPAN, offset_of(file), 0, file.into(), 0, 0];
        let path = format!("{}\0", path_of(file));
        let body = [cast_slice(&[pid, pid]), cast_slice(&words), path.as_bytes()].concat();
        self.report(abi::PERF_RECORD_MMAP2, 0, &body);
    }

    fn report(&mut self, kind: u32, misc: u32, body: &[u8]) {
        let cpu = &mut self.cpus[self.rng.usize(..CPUS)];
        if !cpu.is_sideband_full {
            cpu.sideband.push((kind, misc, [body, &tick().to_ne_bytes()].concat()));
            cpu.is_sideband_full = self.faults.overflows_sideband && self.rng.u8(..16) == 0;
        }
    }

    fn sample(&mut self, pid: u32) {
        let (cpu, time, process) = (self.rng.usize(..CPUS), tick(), self.processes[&pid].clone());
        // Few enough that stacks come again, and are then not sent again.
        let depth = self.rng.usize(1..=3);
        let mut frame = || {
            let (start, file) = self.rng.choice(&process.files).unwrap();
            (start + self.rng.u64(1..=2) * 16, *file)
        };
        let frames: Vec<(u64, u32)> = (0..depth).map(|_| frame()).collect();
        let is_lost = self.faults.loses_stacks && self.rng.u8(..8) == 0;

        let info = TaskInfo { pid, tid: pid, generation: process.generation, ..zeroed() };
        let task = TaskRecord { kind: kind::TASK, id: info.id(0), task: info };
        let no_callers = StackHead { kind: kind::STACK, id: 1, ..zeroed() };
        let (id, leaf) = (self.hasher.hash_one((&frames, is_lost)), frames[0].0);
        let stack = StackHead { id, time, leaf, pid, depth: depth as u16 - 1, ..no_callers };
        let callers: Vec<u64> = frames[1..].iter().map(|(address, _)| *address).collect();
        self.define(cpu, task.id, bytes_of(&task));
        self.define(cpu, no_callers.id, bytes_of(&no_callers));
        if !is_lost {
            self.define(cpu, id, &[bytes_of(&stack), cast_slice(&callers)].concat());
        }

        let key = CountKey {
            task: task.id,
            kernel_leaf: Self::FIRST_LEAF + self.truths.len() as u64,
            kernel_callers: no_callers.id,
            user_leaf: leaf,
            user_callers: id,
            state: 0,
        };
        let samples = self.rng.u64(1..5);
        let count = Count { samples, weight: samples, first: time, last: time, key };
        let cpu = &mut self.cpus[cpu];
        match self.rng.u8(..4) {
            0 => {
                let count = Count { samples: 1, weight: 1, ..count };
                let spill = bytes_of(&SpillRecord { kind: kind::SPILL, count }).to_vec();
                cpu.ring.extend(std::iter::repeat_n(spill, samples as usize));
            }
            1 => {
                let mut record = UserUnwindRecord { kind: kind::USER_UNWIND, count, ..zeroed() };
                record.frame.values[NATIVE.ip] = frames[depth - 1].0;
                record.frame.begin(8);
                cpu.ring.push(bytes_of(&record).to_vec());
            }
            _ => cpu.table.push(count),
        }
        let frames = frames.iter().map(|&(at, file)| (path_of(file), at % SPAN + offset_of(file)));
        self.truths.push(Truth { pid, frames: frames.collect(), samples, is_lost });
    }

    fn define(&mut self, cpu: usize, id: u64, record: &[u8]) {
        if self.known.insert(id) {
            self.cpus[cpu].ring.push(record.to_vec());
        }
    }
}

fn path_of(file: u32) -> String {
    format!("/simulated/{file}")
}

/// Where in the file its code starts.
fn offset_of(file: u32) -> u64 {
    u64::from(file) * 4096
}
