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
use crate::measure::event::{self, Fallbacks};
use crate::measure::target::Scope;
use crate::model::profile::rate::Rate;
use crate::os::perf_event::{Attributes, PerfEvent, Placement};
use crate::os::proc;

/// How long to retry while the target keeps starting threads.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct OpenEvents {
    pub sampling: Vec<PerfEvent>,
    pub of_mappings: Vec<PerfEvent>,
    pub precision: u64,
}

pub struct Attachment<'a> {
    pub scope: &'a Scope,
    /// The target's processes. Empty if it is whole CPUs or cgroups.
    pub processes: &'a [Pid],
    pub rings: &'a Rings,
    pub sideband: &'a Sideband,
    pub stack_bytes: usize,
}

impl Attachment<'_> {
    /// Opens the events. A thread born meanwhile may inherit only some of them, so then it starts
    /// again.
    pub fn open(&self, overflow: &Overflow) -> io::Result<OpenEvents> {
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

    fn open_on(&self, threads: &BTreeSet<Pid>, overflow: &Overflow) -> io::Result<OpenEvents> {
        let mut events = OpenEvents::default();
        let mut attributes = sideband::attributes();
        attributes.set_inherit(1);
        attributes.set_disabled(0);
        for (cpu, ring) in self.sideband.rings() {
            for &thread in threads {
                let place = Placement::TaskOnCpu(thread, *cpu);
                events.of_mappings.extend(open_into(
                    &mut attributes,
                    place,
                    ring.as_raw_fd(),
                    Fallbacks::default(),
                )?);
            }
        }
        let event = &overflow.event;
        for (cpu, ring) in self.rings {
            let Some(encoding) = event.encodings.iter().find(|it| it.serves(*cpu)) else {
                continue;
            };
            let mut attributes = event.attributes(encoding);
            streams::set_rate(
                &mut attributes,
                overflow.clock_period().map_or(overflow.rate, Rate::Period),
            );
            sample::ask(&mut attributes, self.stack_bytes);
            let on = |thread: Pid| Placement::TaskOnCpu(thread, *cpu);
            let places: Vec<Placement> = match self.scope {
                Scope::Everything => vec![Placement::Cpu(*cpu)],
                Scope::Cgroups(all) => {
                    all.iter().map(|it| Placement::Cgroup(it.folder.as_fd(), *cpu)).collect()
                }
                Scope::Threads(own) => own.iter().map(|thread| on(thread.id)).collect(),
                Scope::Processes { .. } | Scope::Command => {
                    attributes.set_inherit(1);
                    threads.iter().copied().map(on).collect()
                }
            };
            for place in places {
                let mut fallbacks = Fallbacks::of(&event.modifiers);
                fallbacks.any_precision &= attributes.precise_ip() == 0;
                events.sampling.extend(open_into(
                    &mut attributes,
                    place,
                    ring.as_raw_fd(),
                    fallbacks,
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
    place: Placement,
    ring: RawFd,
    fallbacks: Fallbacks,
) -> io::Result<Option<PerfEvent>> {
    match event::open(attributes, place, None, fallbacks) {
        Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => Ok(None),
        opened => opened.and_then(|event| event.write_to(ring).map(|()| Some(event))),
    }
}
