//! Replays records through a capture in seeded orders, with no kernel.

mod kernel;

use std::mem::take;

use self::kernel::{Faults, Kernel};
use super::Capture;
use crate::base::error::Result;
use crate::base::units::{Pid, Timestamp};
use crate::binary::code::Code;
use crate::binary::stacks::Captured;
use crate::collect::sampling::account::EngineTotals;
use crate::collect::sampling::bpf::resolver::Resolver;
use crate::collect::sampling::collector::Collector;
use crate::collect::sampling::engine::{Drain, Engine, EngineParts};
use crate::collect::sampling::mappings::processes::Processes;
use crate::collect::sampling::mappings::sideband::Sideband;
use crate::collect::sampling::options::Sampling;
use crate::collect::sampling::rings::{Rings, Scale};
use crate::collect::sampling::sample::{Located, Unfinished};
use crate::collect::sampling::unwind::runtimes::RuntimeDirectory;
use crate::measure::target::{Scope, Target};
use crate::symbol::prefetch::SymbolPrefetch;

const SEEDS: u64 = 100;
const STEPS: usize = 300;

/// The eBPF engine's user-space half, fed by a simulated kernel.
struct Replay {
    kernel: Kernel,
    resolver: Resolver,
    no_rings: Rings,
    is_renewing: bool,
}

impl Engine for Replay {
    fn start(&mut self, _: Timestamp) -> Result<()> {
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    fn rings(&self) -> &Rings {
        &self.no_rings
    }

    fn read(&mut self, drain: Drain) -> Vec<Pid> {
        let records = &mut self.resolver.records;
        self.kernel.read_rings(|cpu, record| records.receive(cpu, record, None).unwrap());
        let mut pids: Vec<Pid> = records.processes().collect();
        if drain == Drain::RingsAndCounts {
            pids.extend(self.resolver.receive_counts(self.kernel.take_counts().into_iter()));
        }
        pids
    }

    fn take_walks(&mut self, processes: &mut Processes, _: &mut Collector) -> Vec<Unfinished> {
        self.resolver.take_walks(processes)
    }

    fn add_walked(&mut self, sample: Located, collector: &mut Collector) {
        self.resolver.add_walked(sample, collector);
    }

    fn add_counts(&mut self, processes: &Processes, collector: &mut Collector) {
        self.resolver.add_counts(processes, collector);
    }

    fn finish(&mut self, processes: &Processes, collector: &mut Collector) -> Result<()> {
        self.resolver.finish(processes, collector);
        Ok(())
    }

    fn totals(&mut self) -> EngineTotals {
        let mut totals = EngineTotals::default();
        totals.lost.undefined = self.resolver.undefined;
        totals
    }

    fn forget_before(&mut self, now: Timestamp) {
        self.resolver.forget_before(now);
        if take(&mut self.is_renewing) {
            self.resolver.drop_stale();
        } else if self.kernel.rng.bool() {
            self.resolver.make_stale();
            self.kernel.known.clear();
            self.is_renewing = true;
        }
    }
}

fn start(kernel: Kernel) -> Capture<Replay> {
    let target = Target { cpus: Vec::new(), scope: Scope::Command, description: String::new() };
    let sampling = Sampling::named("replay".to_owned());
    let engine = Replay {
        kernel,
        resolver: Resolver::new(&sampling, true),
        no_rings: Vec::new(),
        is_renewing: false,
    };
    let parts = EngineParts {
        sideband: Sideband::of_tasks(&[], Scale(0)).unwrap(),
        arena: None,
        runtimes: RuntimeDirectory::Absent,
        followed: Box::new(|_| true),
        running: Vec::new(),
        descriptors: 0,
        precision: 0,
    };
    let prefetch = SymbolPrefetch::default();
    let capture =
        Capture::prepare(target, None, sampling, prefetch, |_, _, _| Ok((Box::new(engine), parts)));
    let mut capture = capture.unwrap();
    capture.start().unwrap();
    capture
}

/// Runs a capture with reads, slices, checkpoints and periods at random steps. Gives its periods.
fn run(seed: u64, faults: Faults) -> (Vec<Captured>, Kernel) {
    let (mut capture, mut periods) = (start(Kernel::new(seed, faults)), Vec::new());
    // Some runs read nearly every record as it comes, and some read all of them late.
    let rarity = 4 << (seed % 6);
    for _ in 0..STEPS {
        let kernel = &mut capture.engine.kernel;
        kernel.step();
        let action = kernel.rng.u32(..rarity);
        if action < 4 {
            kernel.read_sideband(&mut capture.sideband.queue);
        }
        match action {
            0 => capture.read(Drain::Rings),
            1 => capture.end_slice(Timestamp::now()),
            2 => drop(capture.take_checkpoint(true).unwrap()),
            3 => periods.push(capture.take_period().unwrap()),
            _ => {}
        }
    }
    capture.engine.kernel.read_sideband(&mut capture.sideband.queue);
    capture.stop().unwrap();
    let (last, engine) = capture.finish().unwrap();
    periods.push(last);
    (periods, engine.kernel)
}

/// How many frames were named, how many were not, and how many samples were counted as lost.
#[derive(Debug, Default)]
struct Outcome {
    named: usize,
    unnamed: usize,
    lost: u64,
}

/// Checks that each sample is in one row or counted as lost, and that no frame has a wrong name.
fn replay(faults: Faults) -> Outcome {
    let mut outcome = Outcome::default();
    for seed in 0..SEEDS {
        let (periods, kernel) = run(seed, faults);
        let mut found = vec![0; kernel.truths.len()];
        for Captured { stacks, .. } in &periods {
            for sample in stacks.slices.iter().flat_map(|slice| &slice.samples) {
                let path = stacks.paths[sample.stack.0 as usize].iter();
                let mut frames = path.map(|&at| stacks.addresses.get(at));
                let index = (frames.next().unwrap().1 - Kernel::FIRST_LEAF) as usize;
                let truth = &kernel.truths[index];
                found[index] += sample.count;
                assert_eq!(
                    stacks.threads[sample.thread.0 as usize].pid.0, truth.pid,
                    "seed {seed}"
                );
                let frames: Vec<_> =
                    frames.filter(|(code, _)| !matches!(code, Code::Truncated(_))).collect();
                assert_eq!(frames.len(), truth.frames.len(), "seed {seed}: {frames:?} {truth:?}");
                for ((code, offset), expected) in frames.into_iter().zip(&truth.frames) {
                    if let Code::File(file) = code {
                        let name = (file.path.display().to_string(), offset);
                        assert_eq!(name, *expected, "seed {seed}");
                        outcome.named += 1;
                    } else {
                        assert_eq!(*code, Code::Unknown, "seed {seed}");
                        outcome.unnamed += 1;
                    }
                }
            }
        }
        let kept = kernel.truths.iter().map(|it| if it.is_lost { 0 } else { it.samples });
        assert_eq!(found, kept.collect::<Vec<_>>(), "seed {seed}");
        let lost: u64 = periods.iter().map(|it| it.events[0].lost.unwrap().undefined).sum();
        let all: u64 = kernel.truths.iter().map(|it| it.samples).sum();
        assert_eq!(found.iter().sum::<u64>() + lost, all, "seed {seed}");
        outcome.lost += lost;
    }
    assert!(outcome.named > 10_000, "{outcome:?}");
    outcome
}

#[test]
fn late_and_reordered_records_cost_no_sample_and_no_name() {
    let Outcome { unnamed, lost, .. } = replay(Faults::default());
    assert_eq!((unnamed, lost), (0, 0));
}

#[test]
fn a_sample_whose_stack_was_lost_is_counted_as_lost() {
    let outcome = replay(Faults { loses_stacks: true, ..Faults::default() });
    assert!(outcome.lost > 0 && outcome.unnamed == 0, "{outcome:?}");
}

#[test]
fn a_gap_in_the_sideband_costs_names_but_gives_no_wrong_one() {
    let outcome = replay(Faults { overflows_sideband: true, ..Faults::default() });
    assert!(outcome.unnamed > 0 && outcome.lost == 0, "{outcome:?}");
}
