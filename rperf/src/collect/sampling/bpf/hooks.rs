//! Attaches the tracing programs where a plan wants them.

use std::collections::HashSet;
use std::error::Error as StdError;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;

use aya::programs::{FEntry, FExit, Iter, KProbe, RawTracePoint, TracePoint};
use log::debug;
use rperf_common::trace::state::Sleeper;

use super::program::Program;
use crate::base::error::{Error, Result};
use crate::binary::code::CodeFile;
use crate::collect::sampling::refusal::refusal;
use crate::collect::trace::Hook;
use crate::measure::target::{Scope, Target};
use crate::os::descriptors::path_of;
use crate::os::perf_event::{self, PerfEvent, Placement, abi};

type AttachResult<T> = std::result::Result<T, Box<dyn StdError>>;

const POINTS: [&str; 4] = ["rperf_point0", "rperf_point1", "rperf_point2", "rperf_point3"];
const PROBES: [&str; 2] = ["rperf_probe0", "rperf_probe1"];
const SCHEDULER: [(&str, &[&str]); 2] =
    [("rperf_switch", &["sched_switch"]), ("rperf_wakeup", &["sched_wakeup", "sched_wakeup_new"])];

/// The attachments. They last as long as this and the program do.
#[derive(Default)]
pub struct Hooks {
    events: Vec<PerfEvent>,
    programs: Vec<OwnedFd>,
}

impl Hooks {
    pub fn attach(&mut self, hook: &Hook, target: &Target, program: &mut Program) -> Result<()> {
        // The event is never enabled, and its CPU does not matter: the program runs on all.
        let anywhere = Placement::Cpu(target.cpus[0]);
        let (action, attached) = match hook {
            Hook::Tracepoint { probe, name, id, is_probe } => {
                let event = perf_event::attributes(abi::PERF_TYPE_TRACEPOINT, *id);
                let loaded = if *is_probe {
                    self.load_probe(program, *probe)
                } else {
                    self.load_point(program, *probe)
                };
                (format!("trace {name}"), loaded.and_then(|()| self.open(event, anywhere)))
            }
            // `sched_switch` is attached first. Otherwise a wake-up would count as a wait until it
            // was.
            Hook::Scheduler => ("follow the scheduler".to_owned(), self.raw(program, &SCHEDULER)),
            Hook::ThreadExit => (
                "follow exits".to_owned(),
                self.raw(program, &[("rperf_exit", &["sched_process_exit"])]),
            ),
            Hook::Uprobes { file, offsets, has_return_probes } => {
                require_source("uprobe", "CONFIG_UPROBE_EVENTS")?;
                let places = uprobe_places(&target.scope).unwrap_or_else(|| vec![anywhere]);
                (
                    format!("probe {}", file.path.display()),
                    self.uprobes(program, file, offsets, *has_return_probes, &places),
                )
            }
            Hook::KernelFunction { name, with_return } => {
                let Err(cause) = self.trampolines(program, name, *with_return) else {
                    return Ok(());
                };
                debug!("fentry does not serve for {name} ({cause}), so kprobes must");
                require_source("kprobe", "CONFIG_KPROBE_EVENTS").map_err(|error| Error {
                    message: format!("fentry cannot trace `{name}`, and {}", error.message),
                    ..error
                })?;
                (format!("probe {name}"), self.kprobes(program, name, *with_return, anywhere))
            }
        };
        attached.map_err(|cause| refusal(&action, &*cause))
    }

    /// How often the kernel skipped one of the programs because another was running on that CPU.
    pub fn misses(&self) -> u64 {
        let misses = |program: &OwnedFd| {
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

    fn keep(&mut self, program: &Program, name: &str) -> AttachResult<()> {
        self.programs.push(program.loaded(name)?);
        Ok(())
    }

    fn load_point(&mut self, program: &mut Program, probe: usize) -> AttachResult<()> {
        program.get::<TracePoint>(POINTS[probe]).load()?;
        self.keep(program, POINTS[probe])
    }

    fn load_probe(&mut self, program: &mut Program, probe: usize) -> AttachResult<()> {
        program.get::<KProbe>(PROBES[probe]).load()?;
        self.keep(program, PROBES[probe])
    }

    /// Opens an event, and attaches the program that was loaded last.
    fn open(&mut self, attributes: perf_event::Attributes, place: Placement) -> AttachResult<()> {
        let event = PerfEvent::open(attributes, place, None)?;
        event.set_program(self.programs.last().ok_or("no program is loaded")?.as_fd())?;
        self.events.push(event);
        Ok(())
    }

    /// Loads all programs first, so that they are attached at nearly the same moment.
    fn raw(&mut self, program: &mut Program, hooks: &[(&str, &[&str])]) -> AttachResult<()> {
        for (name, _) in hooks {
            program.get::<RawTracePoint>(name).load()?;
            self.keep(program, name)?;
        }
        for (name, points) in hooks {
            let raw = program.get::<RawTracePoint>(name);
            points.iter().try_for_each(|point| raw.attach(point).map(drop))?;
        }
        Ok(())
    }

    fn uprobes(
        &mut self,
        program: &mut Program,
        file: &CodeFile,
        offsets: &[Vec<u64>; 2],
        has_return_probes: bool,
        places: &[Placement],
    ) -> AttachResult<()> {
        let opened = file.opened.as_ref().ok_or("it cannot be opened")?;
        let path = CString::new(path_of(&opened.file).into_os_string().into_vec())?;
        let mut attributes = perf_event::attributes(source_type("uprobe")?, 0);
        if has_return_probes {
            debug!("the function's code is all known, so its ends are seen by return probes");
        }
        attributes.config1 = path.as_ptr().expose_provenance() as u64;
        for (probe, offsets) in offsets.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            // Bit zero of `config` makes it a return probe.
            attributes.config = (probe == 1 && has_return_probes).into();
            self.load_probe(program, probe)?;
            for (&offset, &place) in
                offsets.iter().flat_map(|it| places.iter().map(move |place| (it, place)))
            {
                attributes.config2 = offset;
                self.open(attributes, place)?;
            }
        }
        Ok(())
    }

    fn kprobes(
        &mut self,
        program: &mut Program,
        name: &str,
        with_return: bool,
        place: Placement,
    ) -> AttachResult<()> {
        let name = CString::new(name)?;
        for probe in 0..=usize::from(with_return) {
            // Bit zero of `config` makes it a return probe.
            let mut attributes = perf_event::attributes(source_type("kprobe")?, probe as u64);
            attributes.config1 = name.as_ptr().expose_provenance() as u64;
            self.load_probe(program, probe)?;
            self.open(attributes, place)?;
        }
        Ok(())
    }

    /// Attaches fexit before fentry, so that nothing is counted if either fails.
    fn trampolines(
        &mut self,
        program: &mut Program,
        name: &str,
        with_return: bool,
    ) -> AttachResult<()> {
        let btf = program.attach_btf();
        let entry = program.get::<FEntry>("rperf_fentry");
        entry.load(name, &btf)?;
        if with_return {
            let exit = program.get::<FExit>("rperf_fexit");
            exit.load(name, &btf).and_then(|()| exit.attach())?;
            self.keep(program, "rperf_fexit")?;
        }
        program.get::<FEntry>("rperf_fentry").attach()?;
        self.keep(program, "rperf_fentry")
    }
}

/// The tasks to tie uprobes to, or `None` for system-wide probes.
///
/// An untied probe slows every process that maps its file. A tied one misses the task's children,
/// and ends with the task. It cannot be inherited: the kernel would look for the file's name in the
/// forking task's memory, and fail the fork.
fn uprobe_places(scope: &Scope) -> Option<Vec<Placement<'static>>> {
    let Scope::Threads(threads) = scope else { return None };
    let processes: HashSet<_> = threads.iter().map(|thread| thread.process).collect();
    // Each of two probes in one process would count the hits of both threads.
    (processes.len() == threads.len())
        .then(|| threads.iter().map(|it| Placement::Task(it.id)).collect())
}

fn source_type(name: &str) -> io::Result<u32> {
    let text = fs::read_to_string(format!("/sys/bus/event_source/devices/{name}/type"))?;
    text.trim().parse().map_err(io::Error::other)
}

fn require_source(name: &str, option: &str) -> Result<()> {
    source_type(name).map(drop).map_err(|_| {
        Error::new(format!("this kernel has no {name}s"))
            .hint(format!("boot one that is built with {option}"))
    })
}

/// The target's threads that are blocked now. The scheduler's programs must be attached already.
pub fn sleepers(program: &mut Program) -> Result<Vec<Sleeper>> {
    let btf = program.attach_btf();
    let iterator = program.get::<Iter>("rperf_sleepers");
    let mut open = || -> AttachResult<File> {
        iterator.load("task", &btf)?;
        let link = iterator.attach()?;
        Ok(iterator.take_link(link)?.into_file()?)
    };
    let mut file = open().map_err(|cause| refusal("list the threads that are asleep", &*cause))?;
    let mut bytes = Vec::new();
    // `EAGAIN` means that the iterator has skipped very many tasks, and should be read again.
    while let Err(cause) = file.read_to_end(&mut bytes) {
        if cause.kind() != io::ErrorKind::WouldBlock {
            return Err(refusal("list the threads that are asleep", &cause));
        }
    }
    Ok(bytes.chunks_exact(size_of::<Sleeper>()).map(bytemuck::pod_read_unaligned).collect())
}
