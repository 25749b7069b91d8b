//! Opens plain events on all of a target.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::{Duration, Instant};

use nix::libc;

use super::sample;
use crate::base::diagnostics::warn_once;
use crate::base::units::Pid;
use crate::collect::sampling::mappings::sideband::{self, Sideband};
use crate::collect::sampling::rings::Rings;
use crate::collect::sampling::{Overflow, streams};
use crate::measure::event::{self, Leeway};
use crate::measure::target::Scope;
use crate::model::profile::rate::Rate;
use crate::os::perf_event::{Attributes, PerfEvent, Place};
use crate::os::proc;

/// How long it tries to open a process's events between two births of threads.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Events {
    pub sampling: Vec<PerfEvent>,
    pub of_mappings: Vec<PerfEvent>,
    pub precision: u64,
}

pub struct Attachment<'a> {
    pub scope: &'a Scope,
    /// Those of the target, unless it is whole CPUs or cgroups.
    pub processes: &'a [Pid],
    pub rings: &'a Rings,
    pub sideband: &'a Sideband,
    pub stack_bytes: usize,
}

impl Attachment<'_> {
    /// A thread that is born meanwhile may inherit some of the events, so then it starts afresh.
    pub fn open(&self, overflow: &Overflow) -> io::Result<Events> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let threads = self.threads();
            let events = self.open_on(&threads, overflow)?;
            if self.threads().is_subset(&threads) {
                return Ok(events);
            } else if Instant::now() > deadline {
                warn_once(
                    "the target starts threads without pause, so a few may go unsampled".into(),
                );
                return Ok(events);
            }
        }
    }

    pub fn threads(&self) -> BTreeSet<Pid> {
        self.processes.iter().flat_map(|&pid| proc::threads_of(pid)).collect()
    }

    fn open_on(&self, threads: &BTreeSet<Pid>, overflow: &Overflow) -> io::Result<Events> {
        let mut events = Events::default();
        let mut attributes = sideband::attributes();
        attributes.set_inherit(1);
        attributes.set_disabled(0);
        for (cpu, ring) in self.sideband.rings() {
            for &thread in threads {
                let place = Place::TaskOnCpu(thread, *cpu);
                events.of_mappings.extend(open_into(
                    &mut attributes,
                    place,
                    ring.as_raw_fd(),
                    Leeway::default(),
                )?);
            }
        }
        let event = &overflow.event;
        for (cpu, ring) in self.rings {
            let Some(source) = event.sources.iter().find(|it| it.serves(*cpu)) else { continue };
            let mut attributes = event.attributes(source);
            streams::set_rate(
                &mut attributes,
                overflow.clock_period().map_or(overflow.rate, Rate::Period),
            );
            sample::ask(&mut attributes, self.stack_bytes);
            let on = |thread: Pid| Place::TaskOnCpu(thread, *cpu);
            let places: Vec<Place> = match self.scope {
                Scope::Everything => vec![Place::Cpu(*cpu)],
                Scope::Cgroups(all) => {
                    all.iter().map(|it| Place::Cgroup(it.folder.as_fd(), *cpu)).collect()
                }
                Scope::Threads(own) => own.iter().map(|thread| on(thread.id)).collect(),
                Scope::Processes { .. } | Scope::Command => {
                    attributes.set_inherit(1);
                    threads.iter().copied().map(on).collect()
                }
            };
            for place in places {
                let mut leeway = Leeway::of(&event.modifiers);
                leeway.any_precision &= attributes.precise_ip() == 0;
                events.sampling.extend(open_into(
                    &mut attributes,
                    place,
                    ring.as_raw_fd(),
                    leeway,
                )?);
                events.precision = attributes.precise_ip();
            }
        }
        Ok(events)
    }
}

/// Gives `None` if the thread has exited.
fn open_into(
    attributes: &mut Attributes,
    place: Place,
    ring: RawFd,
    leeway: Leeway,
) -> io::Result<Option<PerfEvent>> {
    match event::open(attributes, place, None, leeway) {
        Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => Ok(None),
        opened => opened.and_then(|event| event.write_to(ring).map(|()| Some(event))),
    }
}
