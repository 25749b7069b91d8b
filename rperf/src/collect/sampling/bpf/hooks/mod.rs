//! Attaches the tracing programs where a plan wants them.

mod attachments;
mod probes;

use log::debug;

pub use self::attachments::Hooks;
use self::probes::{PROBES, require_source, uprobe_places};
use super::program::Program;
use crate::base::error::Result;
use crate::base::units::Cpu;
use crate::collect::sampling::refusal::refusal;
use crate::collect::trace::memory::HeapProbe;
use crate::collect::trace::{Hook, Trace, Uprobe};
use crate::measure::target::Target;
use crate::os::perf_event::{self, Placement, abi};

const POINTS: [&str; 4] = ["rperf_point0", "rperf_point1", "rperf_point2", "rperf_point3"];
const SCHEDULER: [(&str, &[&str]); 2] =
    [("rperf_switch", &["sched_switch"]), ("rperf_wakeup", &["sched_wakeup", "sched_wakeup_new"])];
const WAKERS: [(&str, &[&str]); 1] = [("rperf_waking", &["sched_waking"])];
const EXITS: [(&str, &[&str]); 1] = [("rperf_exit", &["sched_process_exit"])];
const SYSTEM_CALLS: [(&str, &[&str]); 2] =
    [("rperf_call_end", &["sys_exit"]), ("rperf_call", &["sys_enter"])];
const KERNEL_LOCKS: [(&str, &[&str]); 2] =
    [("rperf_contention_end", &["contention_end"]), ("rperf_contention", &["contention_begin"])];
const MEMORY: [(&str, &[&str]); 5] = [
    ("rperf_memory_exit", &["sched_process_exit"]),
    ("rperf_memory_exec", &["sched_process_exec"]),
    ("rperf_page_free", &["mm_page_free"]),
    ("rperf_page_cached", &["mm_filemap_add_to_page_cache"]),
    ("rperf_page", &["mm_page_alloc"]),
];
const FUTEXES: [&str; 2] = ["rperf_futex", "rperf_futex_end"];
const FUTEX_FUNCTION: (&str, Option<&str>) = ("rperf_futex_entry", Some("rperf_futex_exit"));
const FAULT: &str = "rperf_fault";
const TOUCH: &str = "rperf_touch";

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
            Hook::PageFaults { event, site } => {
                let mut attributes =
                    perf_event::attributes(abi::PERF_TYPE_SOFTWARE, (*event).into());
                attributes.sample_period = 1;
                attributes.set_disabled(0);
                let open = |&cpu| self.open(program, FAULT, attributes, Placement::Cpu(cpu), *site);
                ("trace page faults".into(), target.cpus.iter().try_for_each(open))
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
            // While one system call's tracepoint is in use, all calls on the machine are slower.
            Hook::Futexes { function, tracepoints } => {
                if let Some((name, id)) = function
                    && self.trampolines(program, (name, *id), FUTEX_FUNCTION, 0).is_ok()
                {
                    return Ok(());
                }
                debug!("fentry does not serve for futexes, so tracepoints must");
                let mut both = FUTEXES.into_iter().zip(tracepoints).rev();
                let open = |(own, &id)| self.open(program, own, point(id), anywhere, 0);
                ("trace futexes".into(), both.try_for_each(open))
            }
            Hook::Memory(_) => ("follow pages".into(), self.raw(program, &MEMORY)),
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
                return self.kernel_functions(program, functions, *with_return, anywhere);
            }
        };
        attached.map_err(|cause| refusal(&action, &*cause))
    }

    pub fn attach_to_heap(
        &mut self,
        probe: &HeapProbe,
        anywhere: Cpu,
        program: &mut Program,
    ) -> Result<()> {
        require_source("uprobe", "CONFIG_UPROBE_EVENTS")?;
        let place = probe.process.map_or(Placement::Cpu(anywhere), Placement::Task);
        let uprobe = Uprobe { offset: probe.offset, semaphore: 0, site: probe.cookie };
        self.uprobe(program, "rperf_heap", (&probe.file, &uprobe, false), place)
            .map_err(|cause| refusal(&format!("probe {}", probe.file.path.display()), &*cause))
    }
}
