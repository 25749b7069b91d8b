//! Attaches the tracing programs where a plan wants them.

use std::collections::HashSet;
use std::error::Error as StdError;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;

use aya::programs::{FEntry, FExit, Iter, KProbe, RawTracePoint, TracePoint, UProbe};
use log::debug;
use rperf_common::trace::state::Sleeper;

use super::program::Program;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::binary::code::CodeFile;
use crate::collect::sampling::refusal::refusal;
use crate::collect::trace::{Hook, KernelFunction, Trace, Uprobe};
use crate::measure::target::{Scope, Target};
use crate::os::bpf_link::{self, LinkTarget};
use crate::os::btf;
use crate::os::descriptors::path_of;
use crate::os::perf_event::{self, PerfEvent, Placement, abi};

type AttachResult<T> = std::result::Result<T, Box<dyn StdError>>;

const POINTS: [&str; 4] = ["rperf_point0", "rperf_point1", "rperf_point2", "rperf_point3"];
const PROBES: [&str; 2] = ["rperf_probe0", "rperf_probe1"];
const SCHEDULER: [(&str, &[&str]); 2] =
    [("rperf_switch", &["sched_switch"]), ("rperf_wakeup", &["sched_wakeup", "sched_wakeup_new"])];
const WAKERS: [(&str, &[&str]); 1] = [("rperf_waking", &["sched_waking"])];
const EXITS: [(&str, &[&str]); 1] = [("rperf_exit", &["sched_process_exit"])];
const SYSTEM_CALLS: [(&str, &[&str]); 2] =
    [("rperf_call_end", &["sys_exit"]), ("rperf_call", &["sys_enter"])];
const KERNEL_LOCKS: [(&str, &[&str]); 2] =
    [("rperf_contention_end", &["contention_end"]), ("rperf_contention", &["contention_begin"])];
const FUTEXES: [&str; 2] = ["rperf_futex", "rperf_futex_end"];
const TOUCH: &str = "rperf_touch";

/// The attachments. They last as long as this and the program do.
#[derive(Default)]
pub struct Hooks {
    links: Vec<OwnedFd>,
    events: Vec<PerfEvent>,
    programs: Vec<(&'static str, OwnedFd)>,
}

/// The kernel takes a second or more to remove this many probes.
const MANY_EVENTS: usize = 32;

impl Drop for Hooks {
    fn drop(&mut self) {
        if self.events.len() >= MANY_EVENTS {
            diagnostics::progress(&format!("Removing {} probes", self.events.len()));
            self.links.clear();
            self.events.clear();
            diagnostics::clear_progress();
        }
    }
}

impl Hooks {
    pub fn attach(
        &mut self,
        hook: &Hook,
        trace: &Trace,
        target: &Target,
        program: &mut Program,
    ) -> Result<()> {
        // The event is never enabled, and its CPU does not matter: the program runs on all.
        let anywhere = Placement::Cpu(target.cpus[0]);
        let point = |id: u64| perf_event::attributes(abi::PERF_TYPE_TRACEPOINT, id);
        let (action, attached) = match hook {
            Hook::Tracepoint { probe, name, id, is_probe, site } => {
                let own = if *is_probe { PROBES[*probe] } else { POINTS[*probe] };
                (format!("trace {name}"), self.open(program, own, point(*id), anywhere, *site))
            }
            // `sched_switch` is attached first. Otherwise a wake-up would count as a wait until it
            // was.
            Hook::Scheduler => ("follow the scheduler".into(), self.raw(program, &SCHEDULER)),
            Hook::Wakers => ("follow wake-ups".into(), self.raw(program, &WAKERS)),
            Hook::ThreadExit => ("follow exits".into(), self.raw(program, &EXITS)),
            Hook::SystemCalls(rules) => {
                let shared = program.shared::<u64>("CALL_RULES", rules.len() as u32)?;
                (0..).zip(rules).for_each(|(at, &rule)| shared.set(at, &bytemuck::cast(rule)));
                ("trace system calls".into(), self.raw(program, &SYSTEM_CALLS))
            }
            Hook::Futexes(ids) => {
                let mut both = FUTEXES.into_iter().zip(ids).rev();
                let open = |(own, &id)| self.open(program, own, point(id), anywhere, 0);
                ("trace futexes".into(), both.try_for_each(open))
            }
            Hook::KernelLocks => {
                ("trace the kernel's locks".into(), self.raw(program, &KERNEL_LOCKS))
            }
            Hook::Uprobes { probe, file, uprobes, is_return } => {
                require_source("uprobe", "CONFIG_UPROBE_EVENTS")?;
                let places = uprobe_places(&target.scope).unwrap_or_else(|| vec![anywhere]);
                let mut each = uprobes.iter().flat_map(|it| places.iter().map(move |at| (it, *at)));
                let attached = each.try_for_each(|(uprobe, place)| {
                    let has_strings = trace.sites.all[uprobe.site as usize].shape.strings != 0;
                    self.uprobe(program, PROBES[*probe], (file, uprobe, *is_return), place)?;
                    // The kernel runs the probe that was added last first.
                    if has_strings
                        && !is_return
                        && let Err(cause) =
                            self.uprobe(program, TOUCH, (file, uprobe, false), place)
                    {
                        debug!("a string on a page that is not present cannot be read: {cause}");
                    }
                    Ok(())
                });
                if *is_return {
                    debug!(
                        "the function's code is all known, so its ends are seen by return probes"
                    );
                }
                (format!("probe {}", file.path.display()), attached)
            }
            Hook::KernelFunctions { functions, with_return } => {
                let attach =
                    |it| self.kernel_function(program, it, functions.len(), *with_return, anywhere);
                let refused: Vec<Error> =
                    functions.iter().map(attach).filter_map(Result::err).collect();
                let (count, first) = (refused.len(), refused.into_iter().next());
                return first.map_or(Ok(()), |first| {
                    if count == functions.len() {
                        return Err(first);
                    }
                    diagnostics::note(format_args!(
                        "{count} of the functions are left out; {}",
                        first.message
                    ));
                    Ok(())
                });
            }
        };
        attached.map_err(|cause| refusal(&action, &*cause))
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
        match name {
            TOUCH => program.get::<UProbe>(name).load(),
            _ if PROBES.contains(&name) => program.get::<KProbe>(name).load(),
            _ if POINTS.contains(&name) || FUTEXES.contains(&name) => {
                program.get::<TracePoint>(name).load()
            }
            _ => program.get::<RawTracePoint>(name).load(),
        }?;
        self.programs.push((name, program.loaded(name)?));
        Ok(self.programs.len() - 1)
    }

    /// Opens an event, and attaches a program to it.
    fn open(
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
    fn raw(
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

    fn uprobe(
        &mut self,
        program: &mut Program,
        name: &'static str,
        (file, uprobe, is_return): (&CodeFile, &Uprobe, bool),
        place: Placement,
    ) -> AttachResult<()> {
        let opened = file.opened.as_ref().ok_or("it cannot be opened")?;
        let path = CString::new(path_of(&opened.file).into_os_string().into_vec())?;
        // Bit zero of `config` makes it a return probe.
        let config = u64::from(uprobe.semaphore) << 32 | u64::from(is_return);
        let mut attributes = perf_event::attributes(source_type("uprobe")?, config);
        attributes.config1 = path.as_ptr().expose_provenance() as u64;
        attributes.config2 = uprobe.offset;
        self.open(program, name, attributes, place, uprobe.site)
    }

    /// `function` is one of `count`.
    fn kernel_function(
        &mut self,
        program: &mut Program,
        function: &KernelFunction,
        count: usize,
        with_return: bool,
        place: Placement,
    ) -> Result<()> {
        let name = &function.name;
        let Err(cause) = self.trampolines(program, function, count > 1, with_return) else {
            return Ok(());
        };
        debug!("fentry does not serve for {name} ({cause}), so kprobes must");
        require_source("kprobe", "CONFIG_KPROBE_EVENTS").map_err(|error| Error {
            message: format!("fentry cannot trace `{name}`, and {}", error.message),
            ..error
        })?;
        let mut probes = PROBES.into_iter().zip(0..=u64::from(with_return));
        let attached = probes.try_for_each(|(own, is_return)| {
            let symbol = CString::new(name.as_str())?;
            let mut attributes = perf_event::attributes(source_type("kprobe")?, is_return);
            attributes.config1 = symbol.as_ptr().expose_provenance() as u64;
            self.open(program, own, attributes, place, function.kprobe_site)
        });
        attached.map_err(|cause| refusal(&format!("probe {name}"), &*cause))
    }

    /// Keeps neither attachment unless both succeed.
    fn trampolines(
        &mut self,
        program: &mut Program,
        function: &KernelFunction,
        is_one_of_several: bool,
        with_return: bool,
    ) -> AttachResult<()> {
        let id = function.id.ok_or("the kernel's BTF lacks it")?;
        let (name, btf) = (&function.name, btf::with_one_function(&function.name, id));
        let [entry, exit] = if is_one_of_several {
            ["rperf_fentry_each", "rperf_fexit_each"]
        } else {
            ["rperf_fentry", "rperf_fexit"]
        };
        let mut loaded = Vec::new();
        if with_return {
            let own = program.get::<FExit>(exit);
            own.unload().ok();
            own.load(name, &btf)?;
            loaded.push((exit, program.loaded(exit)?, LinkTarget::Exit));
        }
        let own = program.get::<FEntry>(entry);
        own.unload().ok();
        own.load(name, &btf)?;
        loaded.push((entry, program.loaded(entry)?, LinkTarget::Entry));
        let links = loaded.iter().map(|(_, own, target)| {
            bpf_link::create(own.as_fd(), *target, function.trampoline_site)
        });
        self.links.extend(links.collect::<io::Result<Vec<OwnedFd>>>()?);
        self.programs.extend(loaded.into_iter().map(|(name, own, _)| (name, own)));
        Ok(())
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
    let btf = program.iterator_btf();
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
