//! Opens an event, falling back as perf does when a PMU lacks a feature.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::libc;

use super::modifiers::{HIGHEST_PRECISION, Modifiers};
use crate::base::diagnostics;
use crate::os::perf_event::{Attributes, PerfEvent, Placement, abi};

static PRINT_ATTEMPTS: AtomicBool = AtomicBool::new(false);

/// From now on, the attributes of every attempt are printed, as by `perf stat -vv`.
pub fn print_attempts() {
    PRINT_ATTEMPTS.store(true, Relaxed);
}

/// Whether the kernel's answer means that this machine cannot count the event.
pub fn is_unsupported(cause: &io::Error) -> bool {
    let answers =
        [libc::ENOENT, libc::EINVAL, libc::EOPNOTSUPP, libc::ENODEV, libc::ENXIO, libc::E2BIG];
    cause.raw_os_error().is_some_and(|answer| answers.contains(&answer))
}

pub fn is_forbidden(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::PermissionDenied
}

/// The cause and the remedy for `EACCES`, where `needed` is the highest `perf_event_paranoid` that
/// allows the event.
pub fn why_forbidden(level: i32, needed: i32) -> (String, String) {
    if level > needed {
        let setting = format!("`sudo sysctl kernel.perf_event_paranoid={needed}`");
        (
            format!(
                "perf_event_paranoid is {level}, and that needs {needed} or less, or root or \
                 CAP_PERFMON"
            ),
            format!("run rperf with sudo or in a privileged container, or {setting}"),
        )
    } else {
        (
            format!(
                "perf_event_paranoid is {level}, which allows it, so the task is another user's \
                 or a security policy forbids it"
            ),
            "run rperf with sudo; in a container, it needs CAP_PERFMON".to_owned(),
        )
    }
}

/// The fallbacks that opening an event may use.
#[derive(Clone, Copy, Default)]
pub struct Fallbacks {
    /// Each precision is tried, from the highest down.
    pub any_precision: bool,
    /// `exclude_guest` was only a default, so it may be dropped.
    pub with_guests: bool,
}

impl Fallbacks {
    /// As in perf, only what the modifiers leave open may change.
    pub fn of(modifiers: &Modifiers) -> Self {
        Self {
            any_precision: modifiers.wants_highest_precision(),
            with_guests: !modifiers.has_guest_modifier(),
        }
    }
}

/// Opens the event, and leaves in `attributes` what the kernel accepted.
pub fn open(
    attributes: &mut Attributes,
    place: Placement,
    leader: Option<&PerfEvent>,
    fallbacks: Fallbacks,
) -> io::Result<PerfEvent> {
    negotiate(attributes, place, fallbacks, |attributes| {
        let result = PerfEvent::open(*attributes, place, leader);
        if PRINT_ATTEMPTS.load(Relaxed) {
            diagnostics::dump(&describe(attributes, place, &result));
        }
        result
    })
}

fn negotiate<T>(
    attributes: &mut Attributes,
    place: Placement,
    fallbacks: Fallbacks,
    attempt: impl Fn(&Attributes) -> io::Result<T>,
) -> io::Result<T> {
    let mut asked = *attributes;
    let highest = if fallbacks.any_precision { HIGHEST_PRECISION } else { asked.precise_ip() };
    let (mut precision, mut with_guests) = (highest, false);
    loop {
        *attributes = asked;
        attributes.set_precise_ip(precision);
        if with_guests {
            attributes.set_exclude_guest(0);
        }
        // A program can read a precise sample's kernel stack only from this call chain.
        if precision > 0 && asked.sample_period != 0 {
            attributes.sample_type |= u64::from(abi::PERF_SAMPLE_CALLCHAIN);
        }
        match attempt(attributes) {
            // Many PMUs cannot tell guests from the host, and refuse to be asked.
            Err(cause)
                if is_unsupported(&cause)
                    && attributes.exclude_guest() != 0
                    && fallbacks.with_guests =>
            {
                with_guests = true;
            }
            Err(_) if precision > asked.precise_ip() => {
                (precision, with_guests) = (precision - 1, false);
            }
            // Before Linux 6.6, a generic event cannot name an Arm PMU. The CPU then selects it.
            Err(cause)
                if is_unsupported(&cause)
                    && names_its_pmu(&asked)
                    && !matches!(place, Placement::Task(_)) =>
            {
                asked.config = (asked.config as u32).into();
                (precision, with_guests) = (highest, false);
            }
            result => return result,
        }
    }
}

fn names_its_pmu(attributes: &Attributes) -> bool {
    cfg!(target_arch = "aarch64")
        && [abi::PERF_TYPE_HARDWARE, abi::PERF_TYPE_HW_CACHE].contains(&attributes.type_)
        && attributes.config >> abi::PERF_PMU_TYPE_SHIFT != 0
}

fn describe(attributes: &Attributes, place: Placement, result: &io::Result<PerfEvent>) -> String {
    let number = |value: u64| if value == 0 { String::new() } else { value.to_string() };
    let hex = |value: u64| if value == 0 { String::new() } else { format!("{value:#x}") };
    let flags = |value: u64, names: &[(u32, &str)]| {
        let set = names.iter().filter(|(bit, _)| value & u64::from(*bit) != 0);
        set.map(|(_, name)| *name).collect::<Vec<_>>().join("|")
    };
    let sample_types =
        [(abi::PERF_SAMPLE_CALLCHAIN, "CALLCHAIN"), (abi::PERF_SAMPLE_IDENTIFIER, "IDENTIFIER")];
    let read_formats = [
        (abi::PERF_FORMAT_TOTAL_TIME_ENABLED, "TOTAL_TIME_ENABLED"),
        (abi::PERF_FORMAT_TOTAL_TIME_RUNNING, "TOTAL_TIME_RUNNING"),
        (abi::PERF_FORMAT_ID, "ID"),
        (abi::PERF_FORMAT_GROUP, "GROUP"),
    ];
    let fields = [
        ("type", number(attributes.type_.into())),
        ("size", number(attributes.size.into())),
        ("config", hex(attributes.config)),
        ("{ sample_period, sample_freq }", number(attributes.sample_period)),
        ("sample_type", flags(attributes.sample_type, &sample_types)),
        ("read_format", flags(attributes.read_format, &read_formats)),
        ("disabled", number(attributes.disabled())),
        ("inherit", number(attributes.inherit())),
        ("pinned", number(attributes.pinned())),
        ("exclusive", number(attributes.exclusive())),
        ("exclude_user", number(attributes.exclude_user())),
        ("exclude_kernel", number(attributes.exclude_kernel())),
        ("exclude_hv", number(attributes.exclude_hv())),
        ("exclude_idle", number(attributes.exclude_idle())),
        ("freq", number(attributes.freq())),
        ("enable_on_exec", number(attributes.enable_on_exec())),
        ("precise_ip", number(attributes.precise_ip())),
        ("exclude_host", number(attributes.exclude_host())),
        ("exclude_guest", number(attributes.exclude_guest())),
        ("bp_type", number(attributes.bp_type.into())),
        ("{ bp_addr, config1 }", hex(attributes.config1)),
        ("{ bp_len, config2 }", hex(attributes.config2)),
        ("config3", hex(attributes.config3)),
    ];
    let rule = "-".repeat(60);
    let set = fields.iter().filter(|(_, value)| !value.is_empty());
    let lines: Vec<String> = set.map(|(name, value)| format!("  {name:32} {value}\n")).collect();
    let (pid, cpu) = place.pid_and_cpu();
    let outcome =
        result.as_ref().map_or_else(|cause| format!("failed: {cause}"), |_| "opened".to_owned());
    format!(
        "{rule}\nperf_event_attr:\n{}{rule}\nsys_perf_event_open: pid {pid}  cpu {cpu}  \
         {outcome}\n",
        lines.concat()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Cpu;
    use crate::measure::event::Machine;

    /// AMD's, where a precise event goes to IBS, which has two precisions and cannot leave guests out.
    fn amd(attributes: &Attributes) -> io::Result<()> {
        match (attributes.precise_ip(), attributes.exclude_guest()) {
            (0, _) | (1 | 2, 0) => Ok(()),
            _ => Err(io::Error::from_raw_os_error(libc::EINVAL)),
        }
    }

    #[test]
    fn an_event_opens_with_the_precision_and_the_guests_that_were_asked_for() {
        for (name, expected) in [
            ("cycles", Some((0, 1))),
            ("cycles:H", Some((0, 1))),
            ("cycles:pp", Some((2, 0))),
            ("cycles:P", Some((2, 0))),
            ("cycles:PH", Some((0, 1))),
            ("cycles:ppH", None),
        ] {
            let event = Machine::default().parse(name).unwrap().remove(0).remove(0);
            let (mut attributes, fallbacks) =
                (event.attributes(&event.encodings[0]), Fallbacks::of(&event.modifiers));
            let opened = negotiate(&mut attributes, Placement::Cpu(Cpu(0)), fallbacks, amd).ok();
            let opened = opened.map(|()| (attributes.precise_ip(), attributes.exclude_guest()));
            assert_eq!(opened, expected, "{name}");
        }
    }
}
