//! Finds out what works on this machine for this user, by trying it.

use std::fs;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use super::sampling::{self, Sampling};
use super::trace;
use crate::base::error::{Error, Result};
use crate::base::text::bytes;
use crate::measure::event::Machine;
use crate::measure::target::{Scope, Target, TargetTask, cpus};
use crate::model::doctor::Finding;
use crate::os::lockdown;
use crate::os::perf_event::paranoia;
use crate::symbol::table::kernel::KernelSymbols;

impl Finding {
    fn new(name: &'static str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(found) => Self { name, works: true, found, remedy: None },
            Err(error) => Self { name, works: false, found: error.message, remedy: error.hint },
        }
    }
}

/// Gives the findings, and whether any profile can be taken.
pub fn examine() -> Result<(Vec<Finding>, bool)> {
    let machine = Machine::default();
    let clock = || Sampling::of_event(&machine, "cpu-clock");
    let in_kernel = try_out(clock()?);
    let plain = try_out(Sampling { may_use_bpf: false, ..clock()? });
    let can_profile = in_kernel.is_ok() || plain.is_ok();
    let waits = trace::of_waits(trace::WaitOptions::default());
    let tracing = waits.and_then(|waits| {
        try_out(Sampling { trace: Some(waits), ..Sampling::named(String::new()) })
    });
    let say = |text: &'static str| move |()| text.to_owned();
    let findings = [
        ("kernel", kernel()),
        ("privilege", privilege()),
        ("BTF", sampling::check_btf().map(say("it has every field that the eBPF programs read"))),
        ("eBPF", in_kernel.map(say("the sampling program loads"))),
        ("unwinding", unwinding()),
        ("languages", languages()),
        ("tracing", tracing.map(say("`hist`, `--off-cpu` and `--wall` work"))),
        ("plain events", plain.map(say("`stat` and `--no-bpf` work"))),
        ("paranoid level", paranoid_level()),
        ("PMU", pmu(&machine)),
        ("tracefs", tracefs(&machine)),
        ("kptr_restrict", kernel_names()),
        ("lockdown", lockdown()),
        ("locked memory", locked_memory()),
    ];
    Ok((
        findings.into_iter().map(|(name, outcome)| Finding::new(name, outcome)).collect(),
        can_profile,
    ))
}

fn languages() -> Result<String> {
    let known = crate::runtime::recognition::known_versions().join("; ");
    unwinding().map(|_| known)
}

/// Opens a capture of rperf itself.
fn try_out(sampling: Sampling) -> Result<()> {
    let processes = TargetTask::processes(&std::process::id().to_string())?;
    let scope = Scope::Processes { processes, tree: false };
    let description = "one's own process".to_owned();
    sampling::try_out(Target { cpus: cpus::online()?, scope, description }, sampling)
}

fn setting(path: &str) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

fn has(wanted: CapabilitySet) -> bool {
    capabilities(None).is_ok_and(|own| own.effective.contains(wanted))
}

/// In a user namespace, capabilities allow nothing that rperf needs.
fn is_in_user_namespace() -> bool {
    setting("/proc/self/uid_map")
        .is_some_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
}

fn may_watch_all() -> bool {
    !is_in_user_namespace() && (has(CapabilitySet::SYS_ADMIN) || has(CapabilitySet::PERFMON))
}

fn kernel() -> Result<String> {
    let release = setting("/proc/sys/kernel/osrelease").unwrap_or_default();
    let found = format!("Linux {release} on {}", std::env::consts::ARCH);
    paranoia().and(Some(found.clone())).ok_or_else(|| {
        Error::new(format!("{found} has no perf events")).hint("boot one with CONFIG_PERF_EVENTS=y")
    })
}

fn unwinding() -> Result<String> {
    if sampling::reads_stacks()? {
        return Ok("stacks are unwound and added up in the kernel".to_owned());
    }
    Err(Error::new(
        "the safe way is taken: up to 64 KiB of each stack are copied, and unwound in rperf",
    )
    .hint(
        "reading stacks in eBPF can freeze Linux 5.19 to 6.3, and this kernel is not known to \
         have the fix; 6.1.36, 6.3.10 and 6.4 have it",
    ))
}

fn privilege() -> Result<String> {
    if is_in_user_namespace() {
        Err(Error::new("this is a user namespace: only one's own processes, without eBPF")
            .hint("run rperf on the host, or in a container with `--privileged --userns=host`"))
    } else if has(CapabilitySet::SYS_ADMIN) {
        Ok("root".to_owned())
    } else if has(CapabilitySet::BPF | CapabilitySet::PERFMON) {
        Ok("CAP_BPF and CAP_PERFMON; other users' programs have names if you may read them"
            .to_owned())
    } else {
        let program = std::env::current_exe().unwrap_or_else(|_| "rperf".into());
        Err(Error::new("neither root's, nor CAP_BPF and CAP_PERFMON").hint(format!(
            "run it with sudo, or `sudo setcap cap_bpf,cap_perfmon,cap_syslog=ep {}`",
            program.display()
        )))
    }
}

fn paranoid_level() -> Result<String> {
    let lower = |level: i32| format!("`sudo sysctl kernel.perf_event_paranoid={level}`");
    match paranoia() {
        None => Err(Error::new("there is no such setting")),
        Some(level) if may_watch_all() => Ok(format!("{level}, which does not restrict this user")),
        Some(level @ ..=0) => Ok(format!("{level}: the whole machine, and the kernel too")),
        Some(1) => Err(Error::new("1: only one's own processes").hint(lower(0))),
        Some(2) => {
            Err(Error::new("2: only one's own processes, and not the kernel").hint(lower(1)))
        }
        Some(level) => {
            Err(Error::new(format!("{level}: most kernels then allow nothing")).hint(lower(2)))
        }
    }
}

fn pmu(machine: &Machine) -> Result<String> {
    if machine.has_core_pmu() {
        return Ok("`cycles` and the other hardware events are there".to_owned());
    }
    Err(Error::new("no hardware events; the usual `cpu-clock` needs none")
        .hint("give the virtual machine one, as with QEMU's `-cpu host,pmu=on`"))
}

fn tracefs(machine: &Machine) -> Result<String> {
    let tracefs = machine.tracefs().map_err(|cause| {
        Error::new(format!("no tracepoints by name: {cause}")).hint(
            "run rperf with sudo, or `sudo mount -t tracefs -o mode=755 none /sys/kernel/tracing`",
        )
    })?;
    Ok(format!("{} tracepoints", tracefs.names().len()))
}

fn kernel_names() -> Result<String> {
    let level = setting("/proc/sys/kernel/kptr_restrict").unwrap_or_default();
    if !KernelSymbols::read().is_hidden() {
        return Ok(format!("{level}: the kernel's frames have names"));
    }
    Err(Error::new(format!("{level}: this user sees no names in the kernel")).hint(
        if has(CapabilitySet::SYSLOG) && !is_in_user_namespace() {
            "`sudo sysctl kernel.kptr_restrict=1`"
        } else {
            "run rperf with sudo, or `sudo sysctl kernel.kptr_restrict=0 \
             kernel.perf_event_paranoid=1`"
        },
    ))
}

fn lockdown() -> Result<String> {
    if lockdown::hides_kernel() {
        return Err(
            Error::new("confidentiality: no eBPF that reads the kernel").hint(lockdown::REMEDY)
        );
    }
    Ok(lockdown::mode().unwrap_or_else(|| "not reported by this kernel".to_owned()))
}

fn locked_memory() -> Result<String> {
    const USUAL: u64 = 8 << 20;
    let limit = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft);
    if limit == RLIM_INFINITY || has(CapabilitySet::IPC_LOCK) && !is_in_user_namespace() {
        Ok("unlimited for this user".to_owned())
    } else if limit >= USUAL {
        Ok(bytes(limit))
    } else {
        Err(Error::new(format!("{}: the rings are small, and may lose samples", bytes(limit)))
            .hint("`sudo prlimit --memlock=8388608 --pid $$`"))
    }
}
