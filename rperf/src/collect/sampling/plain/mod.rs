//! Samples with `perf_event_open` alone: the kernel copies each stack, and rperf unwinds it.

mod attachment;
mod names;
pub mod sample;

use std::io;

use procfs::process::StatFlags;
use rperf_common::unwind::{Frame, WalkEnd};

use self::attachment::{Attachment, OpenEvents};
use self::names::ThreadNames;
use self::sample::RawSample;
use super::account::EngineTotals;
use super::collector::Collector;
use super::engine::{Drain, Engine, EngineParts};
use super::mappings::processes::Processes;
use super::mappings::sideband::{self, Sideband, SidebandEvent};
use super::rings::{self, FEWEST_IN_RING, LARGEST_COPY, RingOwner, Rings};
use super::sample::{Located, Unfinished};
use super::unwind::runtimes::RuntimeDirectory;
use super::{Overflow, Sampling, refusal, scope};
use crate::base::diagnostics::warn_once;
use crate::base::error::{Context, Error, Result};
use crate::base::units::{Cpu, Pid, Timestamp};
use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::binary::unwind::{NATIVE, StackCopy, marker};
use crate::collect::lineage::ThreadChange;
use crate::measure::event;
use crate::measure::target::{Scope, Target, cpus};
use crate::model::profile::{CallGraph, Losses, Thread};
use crate::os::perf_event::{PerfEvent, abi, most_frames, paranoia};
use crate::os::ring::{Record, split};

const RING_SIZE: usize = 4 << 20;

/// How often the default limit on locked memory halves the rings, on all but a small machine.
const USUAL_HALVINGS: u32 = 4;

pub struct Plain {
    events: OpenEvents,
    rings: Rings,
    period: Option<u64>,
    is_clock: bool,
    /// The most frames of a kernel stack.
    kernel_frames: usize,
    /// Whether the events count exactly what should be sampled, so that their counts reveal missing
    /// samples.
    count_is_targets: bool,
    names: ThreadNames,
    /// The launched command, and the time of its `exec`.
    launched: Option<(Pid, Timestamp)>,
    arrived: Vec<(Cpu, RawSample)>,
    /// The samples that arrived, plus those that the kernel reported lost.
    accounted: u64,
    lost: Losses,
}

impl Plain {
    /// Opens the events. Also gives a sentence on what the samples will lack.
    pub fn open(
        target: &mut Target,
        launched: Option<Pid>,
        sampling: &mut Sampling,
    ) -> Result<(Box<Self>, EngineParts, String)> {
        let running = scope::running_processes(&mut target.scope, launched);
        let is_of_tasks = !target.scope.is_of_cpus();
        let overflow = sampling.overflow.as_mut().expect("without a trace, it has one");
        let online = cpus::online()?;
        let refuse = |cause: &io::Error| cannot_sample(&overflow.event, target, cause);
        let probe = if is_of_tasks { RingOwner::Rperf } else { RingOwner::Cpu };
        PerfEvent::open(sideband::dummy(), probe.place(target.cpus[0]), None)
            .map_err(|it| refuse(&it))?;
        let (rings, size, mut sideband) = rings::within_limit(USUAL_HALVINGS, |scale| {
            let size = scale.of(RING_SIZE);
            let rings =
                rings::open(sideband::dummy(), RingOwner::Rperf, &target.cpus, size, size / 8)?;
            let open = if is_of_tasks { Sideband::of_tasks } else { Sideband::of_machine };
            Ok((rings, size, open(&online, scale)?))
        })?;
        sideband.queue.has_names = true;
        let stack_bytes = match sampling.call_graph {
            CallGraph::None => 0,
            _ => LARGEST_COPY.min(size / FEWEST_IN_RING),
        };
        let processes = if is_of_tasks { &running[..] } else { &[] };
        let attachment = Attachment {
            scope: &target.scope,
            processes,
            rings: &rings,
            sideband: &sideband,
            stack_bytes,
        };
        let modifiers = &overflow.event.modifiers;
        let wants_all = modifiers.counts_user() && modifiers.counts_kernel();
        let mut manner =
            format!("stacks are copied, up to {} KiB each", stack_bytes.div_ceil(1024));
        let mut events = attachment.open(overflow);
        if wants_all && events.as_ref().is_err_and(event::is_forbidden) {
            let narrowed =
                Overflow { event: overflow.event.restricted_to('u'), rate: overflow.rate };
            events = attachment.open(&narrowed);
            sampling.name.clone_from(&narrowed.event.name);
            manner.push_str(", and time in the kernel is counted as lost");
        }
        let events = events.map_err(|cause| refuse(&cause))?;
        let mut names = ThreadNames::new(sampling.keeps_arguments);
        attachment.threads().into_iter().for_each(|tid| drop(names.name(tid, Timestamp::ALWAYS)));
        let descriptors = events.sampling.len() + events.of_mappings.len() + rings.len();
        let precision = events.precision;
        let engine = Box::new(Self {
            events,
            rings,
            period: overflow.rate.period(overflow.event.is_clock()),
            is_clock: overflow.event.is_clock(),
            kernel_frames: most_frames() as usize,
            count_is_targets: !overflow.event.is_clock()
                || wants_all && !matches!(target.scope, Scope::Everything),
            names,
            launched: launched.map(|pid| (pid, Timestamp::NEVER)),
            arrived: Vec::new(),
            accounted: 0,
            lost: Losses::default(),
        });
        let followed = Box::new(|_| true);
        Ok((
            engine,
            EngineParts {
                sideband,
                arena: None,
                runtimes: RuntimeDirectory::Absent,
                followed,
                running,
                descriptors,
                precision,
            },
            manner,
        ))
    }

    fn locate(
        &mut self,
        cpu: Cpu,
        sample: RawSample,
        processes: &Processes,
    ) -> (Located, Option<(Frame, StackCopy)>) {
        let RawSample { ip, pid, tid, time, weight, mut kernel, user, is_in_guest } = sample;
        // A precise event's `ip` is earlier than the interrupted instruction.
        if let Some(leaf) = kernel.first_mut().filter(|_| ip.cast_signed() < 0) {
            *leaf = ip;
        }
        let thread = if tid.0 == 0 && user.is_none() {
            Thread { is_idle: true, ..Thread::new(pid, tid, "swapper".into()) }
        } else {
            self.names.thread(pid, tid, time)
        };
        // A return address points after its call, which may be the next function's first byte.
        let sites = (0..).zip(kernel).map(|(depth, it): (u64, u64)| it.wrapping_sub(depth.min(1)));
        let mut frames: CallChain =
            sites.map(|it| processes.kernel_address(it, &(time..=time))).collect();
        if frames.len() >= self.kernel_frames.max(1) {
            frames.extend(marker(WalkEnd::TooDeep));
        }
        if is_in_guest {
            frames = CallChain::from_iter([Address::of(Code::Guest)]);
        }
        if let Some((frame, _)) = &user {
            let leaf = if frames.is_empty() { ip } else { frame.values[NATIVE.ip] };
            processes.add_user_frames(pid, time, &[leaf], &mut frames);
        }
        (Located::one(frames, time, thread, cpu, weight), user)
    }
}

impl Engine for Plain {
    fn start(&mut self, _: Timestamp) -> Result<()> {
        self.events.sampling.iter().try_for_each(PerfEvent::enable).cannot("start sampling")
    }

    fn stop(&mut self) -> Result<()> {
        self.events.sampling.iter().try_for_each(PerfEvent::disable).cannot("stop sampling")
    }

    fn rings(&self) -> &Rings {
        &self.rings
    }

    fn read(&mut self, _: Drain) -> Vec<Pid> {
        for (cpu, ring) in &mut self.rings {
            ring.get_mut().read(|Record { kind, misc, body }| match kind {
                abi::PERF_RECORD_SAMPLE => {
                    self.accounted += 1;
                    self.arrived
                        .extend(sample::parse(misc, body, self.period).map(|it| (*cpu, it)));
                }
                abi::PERF_RECORD_LOST => {
                    let lost = split::<[u64; 2]>(body).map_or(0, |([_, count], _)| count);
                    self.accounted += lost;
                    self.lost.ring_full += lost;
                }
                // Samples that the PMU dropped. With a fixed period, `totals` finds these from the
                // counts too.
                abi::PERF_RECORD_LOST_SAMPLES => {
                    self.lost.unsampled += split::<u64>(body).map_or(0, |(count, _)| count);
                }
                abi::PERF_RECORD_THROTTLE if !self.is_clock => refusal::warn_of_throttle(),
                _ => {}
            });
        }
        self.arrived.iter().filter(|(_, it)| it.user.is_some()).map(|(_, it)| it.pid).collect()
    }

    fn take_walks(
        &mut self,
        processes: &mut Processes,
        collector: &mut Collector,
    ) -> Vec<Unfinished> {
        let mut walks = Vec::new();
        for (cpu, sample) in std::mem::take(&mut self.arrived) {
            let (pid, time) = (sample.pid, sample.time);
            if self.launched.is_some_and(|(launched, since)| pid == launched && time < since) {
                continue;
            }
            let (sample, user) = self.locate(cpu, sample, processes);
            let space = processes.space(pid, time).cloned().unwrap_or_default();
            match user {
                Some((frame, stack)) => {
                    walks.push(Unfinished {
                        sample,
                        frame,
                        mapping: bytemuck::zeroed(),
                        stack,
                        space,
                        program: pid.0.into(),
                        sleep: None,
                    });
                }
                None => collector.add(sample.ended(WalkEnd::Whole)),
            }
        }
        walks
    }

    /// Finds the missing samples from the events' own counts. These include throttled time, hidden
    /// kernel time, and the end of each task.
    fn totals(&mut self) -> EngineTotals {
        if let Some(period) = self.period.filter(|_| self.count_is_targets) {
            let counts = self.events.sampling.iter().filter_map(|event| event.read().ok());
            // A clock's count stands still while it is throttled, and its time does not.
            let due = counts.map(|it| if self.is_clock { it.running } else { it.count });
            let due = due.sum::<u64>() / period;
            self.lost.unsampled = due.saturating_sub(self.accounted);
        }
        EngineTotals { lost: self.lost, ..EngineTotals::default() }
    }

    fn see(&mut self, time: Timestamp, event: &SidebandEvent) {
        match (event, &mut self.launched) {
            (SidebandEvent::Thread { tid, change, .. }, _) => {
                if matches!(change, ThreadChange::Ended { .. }) && self.count_is_targets {
                    warn_if_detached(*tid);
                }
                self.names.apply(*tid, time, change);
            }
            (SidebandEvent::Exec { pid }, Some((launched, since))) if pid == launched => {
                *since = time.min(*since);
            }
            (SidebandEvent::Gap { .. }, _) => {
                self.names.clear();
                self.launched = None;
            }
            _ => {}
        }
    }

    fn forget_before(&mut self, now: Timestamp) {
        self.names.forget_before(now);
    }
}

/// The kernel detaches a task's events, with an exit record, when it runs a program that its user
/// may not watch.
fn warn_if_detached(tid: Pid) {
    let task = procfs::process::Process::new(tid.0.cast_signed()).and_then(|it| it.stat());
    if let Some(task) = task.ok().filter(|task| task.flags & StatFlags::PF_EXITING.bits() == 0) {
        warn_once(format!(
            "the kernel stopped sampling `{}`, which is setuid or unreadable, so its time is \
             missing; that needs root and eBPF",
            task.comm
        ));
    }
}

fn cannot_sample(event: &event::EventSpec, target: &Target, cause: &io::Error) -> Error {
    let needed = match target.scope {
        Scope::Everything | Scope::Cgroups(_) => 0,
        _ if !event.modifiers.counts_user() => 1,
        _ => 2,
    };
    let Some(level) = paranoia().filter(|_| event::is_forbidden(cause)) else {
        return refusal::cannot_sample(event, target.cpus[0], cause);
    };
    let (cause, hint) = event::why_forbidden(level, needed);
    Error::new(format!("cannot sample {}: {cause}", target.description)).hint(hint)
}
