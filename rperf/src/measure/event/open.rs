//! Opens an event, giving up what a PMU has no use for.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::libc;

use super::modifiers::{HIGHEST_PRECISION, Modifiers};
use crate::base::diagnostics;
use crate::os::perf_event::{Attributes, PerfEvent, Place, abi};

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

/// Why the kernel has forbidden what it allows up to the level `needed`, and what mends that.
pub fn why_forbidden(level: i32, needed: i32) -> (String, String) {
    if level > needed {
        let setting = format!("`sudo sysctl kernel.perf_event_paranoid={needed}`");
        (
            format!(
                "perf_event_paranoid is {level}, and that needs {needed} or less, or root or CAP_PERFMON"
            ),
            format!("run rperf with sudo or in a privileged container, or {setting}"),
        )
    } else {
        (
            format!(
                "perf_event_paranoid is {level}, which allows it, so the task is another user's or a security policy forbids it"
            ),
            "run rperf with sudo; in a container, it needs CAP_PERFMON".to_owned(),
        )
    }
}

/// How far what is opened may differ from an event's attributes.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    /// Each precision is tried, from the highest down.
    pub any_precision: bool,
    /// Guests are left out only by default, so they may be counted after all.
    pub with_guests: bool,
}

impl Leeway {
    /// As in perf, it is only what the modifiers leave open.
    pub fn of(modifiers: &Modifiers) -> Self {
        Self {
            any_precision: modifiers.wants_highest_precision(),
            with_guests: !modifiers.tells_of_guests(),
        }
    }
}

/// Leaves in `attributes` what was opened.
pub fn open(
    attributes: &mut Attributes,
    place: Place,
    leader: Option<&PerfEvent>,
    leeway: Leeway,
) -> io::Result<PerfEvent> {
    negotiate(attributes, place, leeway, |attributes| {
        let result = PerfEvent::open(*attributes, place, leader);
        if PRINT_ATTEMPTS.load(Relaxed) {
            diagnostics::dump(&describe(attributes, place, &result));
        }
        result
    })
}

fn negotiate<T>(
    attributes: &mut Attributes,
    place: Place,
    leeway: Leeway,
    attempt: impl Fn(&Attributes) -> io::Result<T>,
) -> io::Result<T> {
    let mut asked = *attributes;
    let highest = if leeway.any_precision { HIGHEST_PRECISION } else { asked.precise_ip() };
    let (mut precision, mut with_guests) = (highest, false);
    loop {
        *attributes = asked;
        attributes.set_precise_ip(precision);
        if with_guests {
            attributes.set_exclude_guest(0);
        }
        // The kernel lets a program read the stack of a precise sample only from this.
        if precision > 0 && asked.sample_period != 0 {
            attributes.sample_type |= u64::from(abi::PERF_SAMPLE_CALLCHAIN);
        }
        match attempt(attributes) {
            // Many PMUs cannot tell guests from the host, and refuse to be asked.
            Err(cause)
                if is_unsupported(&cause)
                    && attributes.exclude_guest() != 0
                    && leeway.with_guests =>
            {
                with_guests = true;
            }
            Err(_) if precision > asked.precise_ip() => {
                (precision, with_guests) = (precision - 1, false);
            }
            // Before Linux 6.6, Arm's PMUs cannot be named in a generic event. A CPU tells its own.
            Err(cause)
                if is_unsupported(&cause)
                    && names_its_pmu(&asked)
                    && !matches!(place, Place::Task(_)) =>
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

fn describe(attributes: &Attributes, place: Place, result: &io::Result<PerfEvent>) -> String {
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
        "{rule}\nperf_event_attr:\n{}{rule}\nsys_perf_event_open: pid {pid}  cpu {cpu}  {outcome}\n",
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
            let (mut attributes, leeway) =
                (event.attributes(&event.sources[0]), Leeway::of(&event.modifiers));
            let opened = negotiate(&mut attributes, Place::Cpu(Cpu(0)), leeway, amd).ok();
            let opened = opened.map(|()| (attributes.precise_ip(), attributes.exclude_guest()));
            assert_eq!(opened, expected, "{name}");
        }
    }
}
