//! Loads programs and attaches them to events and raw tracepoints.

use std::error::Error;
use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use aya::programs::{FEntry, FExit, RawTracePoint};

use crate::base::{diagnostics, threads};
use crate::collect::sampling::bpf::program::Program;
use crate::os::bpf_link::{self, LinkTarget};
use crate::os::btf;
use crate::os::descriptors::path_of;
use crate::os::perf_event::{self, PerfEvent, Placement};

pub type AttachResult<T> = Result<T, Box<dyn Error>>;

/// The attachments. They last as long as this and the program do.
#[derive(Default)]
pub struct Hooks {
    links: Vec<OwnedFd>,
    events: Vec<PerfEvent>,
    programs: Vec<(&'static str, OwnedFd)>,
}

/// The kernel takes a second or more to remove this many probes.
const MANY_EVENTS: usize = 32;
const CLOSING_THREADS: usize = 64;

impl Drop for Hooks {
    fn drop(&mut self) {
        if self.events.len() >= MANY_EVENTS {
            diagnostics::progress(&format!("Removing {} probes", self.events.len()));
            close_at_once(std::mem::take(&mut self.links));
            self.events.clear();
            diagnostics::clear_progress();
        }
    }
}

/// Each link waits for a grace period as it closes, and threads can wait for the same one.
fn close_at_once(mut links: Vec<OwnedFd>) {
    let share = links.len().div_ceil(CLOSING_THREADS);
    let mut closing = Vec::new();
    while !links.is_empty() {
        let part = links.split_off(links.len().saturating_sub(share));
        // If no thread starts, its part is closed here.
        closing.extend(threads::spawn("rperf-probes", || drop(part)));
    }
    for thread in closing {
        drop(thread.join());
    }
}

impl Hooks {
    /// Starts to remove the probes, in the order of their attachment. rperf's exit waits for the rest.
    pub fn remove_in_background(&mut self) {
        let probes: Vec<_> = self.links.drain(..).zip(self.events.drain(..)).collect();
        if probes.len() >= MANY_EVENTS {
            let count = probes.len();
            diagnostics::note(format_args!(
                "the kernel takes some seconds to remove {count} probes, and rperf's exit waits for that"
            ));
        }
        // If no thread starts, they are removed here.
        drop(threads::spawn("rperf-probes", || drop(probes)));
    }

    /// How often the kernel skipped one of the programs because another was running on that CPU.
    pub fn misses(&self) -> u64 {
        let misses = |(_, program): &(&str, OwnedFd)| {
            let info =
                fs::read_to_string(path_of(program).to_str()?.replace("/fd/", "/fdinfo/")).ok()?;
            info.lines()
                .find_map(|line| line.strip_prefix("recursion_misses:"))?
                .trim()
                .parse::<u64>()
                .ok()
        };
        self.programs.iter().filter_map(misses).sum()
    }

    /// Loads a program, unless it is loaded, and gives its index.
    fn load(&mut self, program: &mut Program, name: &'static str) -> AttachResult<usize> {
        if let Some(index) = self.programs.iter().position(|(own, _)| *own == name) {
            return Ok(index);
        }
        program.load_by_name(name)?;
        self.programs.push((name, program.loaded(name)?));
        Ok(self.programs.len() - 1)
    }

    /// Opens an event, and attaches a program to it.
    pub(super) fn open(
        &mut self,
        program: &mut Program,
        name: &'static str,
        attributes: perf_event::Attributes,
        place: Placement,
        site: u64,
    ) -> AttachResult<()> {
        let (index, event) = (self.load(program, name)?, PerfEvent::open(attributes, place, None)?);
        let target = LinkTarget::Event(event.as_fd());
        self.links.push(bpf_link::create(self.programs[index].1.as_fd(), target, site)?);
        self.events.push(event);
        Ok(())
    }

    /// Loads all programs first, so that they are attached at nearly the same moment.
    pub(super) fn raw(
        &mut self,
        program: &mut Program,
        hooks: &[(&'static str, &[&str])],
    ) -> AttachResult<()> {
        hooks.iter().try_for_each(|(name, _)| self.load(program, name).map(drop))?;
        for (name, points) in hooks {
            let raw = program.get::<RawTracePoint>(name);
            points.iter().try_for_each(|point| raw.attach(point).map(drop))?;
        }
        Ok(())
    }

    /// Attaches to a kernel function, which is given with its BTF id. It keeps neither attachment unless both succeed.
    pub(super) fn trampolines(
        &mut self,
        program: &mut Program,
        (function, id): (&str, u32),
        (entry, exit): (&'static str, Option<&'static str>),
        site: u64,
    ) -> AttachResult<()> {
        let (btf, mut loaded) = (btf::with_one_function(function, id), Vec::new());
        if let Some(exit) = exit {
            let own = program.get::<FExit>(exit);
            own.unload().ok();
            own.load(function, &btf)?;
            loaded.push((exit, program.loaded(exit)?, LinkTarget::Exit));
        }
        let own = program.get::<FEntry>(entry);
        own.unload().ok();
        own.load(function, &btf)?;
        loaded.push((entry, program.loaded(entry)?, LinkTarget::Entry));
        let links =
            loaded.iter().map(|(_, own, target)| bpf_link::create(own.as_fd(), *target, site));
        self.links.extend(links.collect::<io::Result<Vec<OwnedFd>>>()?);
        self.programs.extend(loaded.into_iter().map(|(name, own, _)| (name, own)));
        Ok(())
    }
}
