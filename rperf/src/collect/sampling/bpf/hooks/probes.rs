//! Puts probes on the functions of programs and of the kernel.

use std::collections::HashSet;
use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::{fs, io};

use log::debug;

use super::attachments::{AttachResult, Hooks};
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::binary::code::CodeFile;
use crate::collect::sampling::bpf::program::Program;
use crate::collect::sampling::refusal::refusal;
use crate::collect::trace::{KernelFunction, Uprobe};
use crate::measure::target::Scope;
use crate::os::descriptors::path_of;
use crate::os::perf_event::{self, Placement};

pub const PROBES: [&str; 2] = ["rperf_probe0", "rperf_probe1"];

impl Hooks {
    pub(super) fn uprobe(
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

    /// It fails only if none can be traced.
    pub(super) fn kernel_functions(
        &mut self,
        program: &mut Program,
        functions: &[KernelFunction],
        with_return: bool,
        place: Placement,
    ) -> Result<()> {
        let attach = |it| self.kernel_function(program, it, functions.len(), with_return, place);
        let mut refused: Vec<Error> =
            functions.iter().map(attach).filter_map(Result::err).collect();
        match refused.len() {
            0 => {}
            count if count == functions.len() => return Err(refused.swap_remove(0)),
            count => diagnostics::note(format_args!(
                "{count} of the functions are left out; {}",
                refused[0].message
            )),
        }
        Ok(())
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
        let [entry, exit] = if count > 1 {
            ["rperf_fentry_each", "rperf_fexit_each"]
        } else {
            ["rperf_fentry", "rperf_fexit"]
        };
        let attach = |id| {
            let own = (entry, with_return.then_some(exit));
            self.trampolines(program, (name, id), own, function.trampoline_site)
        };
        let id = function.id.ok_or_else(|| "the kernel's BTF lacks it".into());
        let Err(cause) = id.and_then(attach) else { return Ok(()) };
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
}

/// The tasks to tie uprobes to, or `None` for system-wide probes.
///
/// An untied probe slows every process that maps its file. A tied one misses the task's children,
/// and ends with the task. It cannot be inherited: the kernel would look for the file's name in the
/// forking task's memory, and fail the fork.
pub fn uprobe_places(scope: &Scope) -> Option<Vec<Placement<'static>>> {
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

pub fn require_source(name: &str, option: &str) -> Result<()> {
    source_type(name).map(drop).map_err(|_| {
        Error::new(format!("this kernel has no {name}s"))
            .hint(format!("boot one that is built with {option}"))
    })
}
