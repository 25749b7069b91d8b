//! The errors for when the kernel refuses to sample.

use std::error::Error as StdError;
use std::io;

use aya::programs::ProgramError;
use log::debug;
use nix::libc;

use crate::base::diagnostics::warn_once;
use crate::base::error::Error;
use crate::base::units::Cpu;
use crate::measure::event::{self, EventSpec};
use crate::os::lockdown;

pub const NEWER_KERNEL: &str =
    "this needs Linux 5.18 or later; `rperf doctor` tells what works here";

/// Explains why the kernel would not do `action`, which completes the words "cannot ...".
pub fn refusal(action: &str, error: &(dyn StdError + 'static)) -> Error {
    let causes = || std::iter::successors(Some(error), |&error| error.source());
    let cause = causes().last().unwrap_or(error);
    let refuse = |cause: &dyn std::fmt::Display| Error::new(format!("cannot {action}: {cause}"));
    let verifier_log = causes().find_map(|error| match error.downcast_ref() {
        Some(ProgramError::LoadError { verifier_log, .. }) => Some(verifier_log.to_string()),
        _ => None,
    });
    let log = verifier_log.unwrap_or_default();
    log.lines().for_each(|line| debug!("verifier: {line}"));
    let number = cause.downcast_ref().and_then(io::Error::raw_os_error);
    let may_be_lockdown = !log.is_empty() || number == Some(libc::EPERM);
    if lacks_kernel_reads(&log) || may_be_lockdown && lockdown::hides_kernel() {
        return refuse(&"the kernel's lockdown forbids it").hint(lockdown::REMEDY);
    }
    if !log.is_empty() {
        return refuse(&"the kernel's verifier refused it")
            .hint("`-v` prints the verifier's reasons");
    }
    let refused = refuse(cause);
    match number {
        Some(libc::EPERM | libc::EACCES) if nix::unistd::geteuid().is_root() => refused.hint(
            "this root lacks CAP_BPF and CAP_PERFMON, or a policy denies them; run rperf with \
             sudo on the host, or in a privileged container",
        ),
        Some(libc::EPERM | libc::EACCES) => {
            refused.hint("this needs root, or CAP_BPF and CAP_PERFMON: run rperf with sudo")
        }
        Some(libc::ENOSYS) => {
            refused.hint("boot a kernel with CONFIG_BPF_SYSCALL and CONFIG_PERF_EVENTS")
        }
        Some(libc::EMFILE) => refused.hint("raise the limit on open files with `ulimit -n`"),
        Some(libc::ENOMEM) => refused.hint("free some memory, or lower the rate with `-F`"),
        Some(libc::ESRCH) => refused.hint("a task of the target has ended meanwhile; try again"),
        _ => refused.hint(NEWER_KERNEL),
    }
}

/// Every supported kernel has this helper unless it is locked down. The lockdown file itself is
/// often not mounted.
fn lacks_kernel_reads(verifier_log: &str) -> bool {
    verifier_log.lines().any(|line| {
        (line.starts_with("unknown func") || line.contains("cannot use helper"))
            && line.contains("bpf_probe_read_kernel")
    })
}

/// A throttled counter stops, so the number of missed events is unknown.
pub fn warn_of_throttle() {
    let text = "the kernel throttled the event and did not count it meanwhile, so the totals are \
                too low; lower `-F` or raise `-c`";
    warn_once(text.to_owned());
}

pub fn cannot_sample(event: &EventSpec, cpu: Cpu, cause: &io::Error) -> Error {
    let action = format!("sample `{}` on CPU {cpu}", event.name);
    match cause.raw_os_error() {
        _ if event::is_unsupported(cause) => {
            Error::new(format!("cannot {action}: this machine has no counter that samples it"))
                .hint("virtual machines often lack hardware counters; `-e cpu-clock` needs none")
        }
        Some(libc::EBUSY) => Error::new(format!("cannot {action}: the counters are in use"))
            .hint("`-e cpu-clock` needs no counter"),
        _ => refusal(&action, cause),
    }
}
