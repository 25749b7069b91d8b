//! The tracepoints that are recorded, and their formats as perf reads them.

use std::fmt::Write;

use crate::base::error::{Error, Result};
use crate::measure::event::{Declaration, Machine};

pub const SUBSYSTEM: &str = "sched";

pub const FORK: &str = "sched_process_fork";

/// In the order in which they are enabled.
const NAMES: [&str; 6] = [
    FORK,
    "sched_wakeup_new",
    "sched_migrate_task",
    "sched_waking",
    "sched_stat_runtime",
    "sched_switch",
];

/// What every tracepoint's record starts with: the declaration, offset and size of each field.
const COMMON: [(&str, u32, u32); 4] = [
    ("unsigned short common_type", 0, 2),
    ("unsigned char common_flags", 2, 1),
    ("unsigned char common_preempt_count", 3, 1),
    ("int common_pid", 4, 4),
];

/// The bits of `prev_state`, since Linux 4.14.
const STATES: &str = "SDTtXZPI";

pub struct Tracepoint {
    pub name: &'static str,
    pub id: u64,
    pub format: String,
    /// Those of its event on each CPU.
    pub sample_ids: Vec<u64>,
}

pub fn find(machine: &Machine) -> Result<Vec<Tracepoint>> {
    let tracefs = machine.tracepoints(|message, hint| Error::new(message).hint(hint))?;
    let find = |name: &'static str| {
        let full = format!("{SUBSYSTEM}:{name}");
        let id = tracefs.id(&full).ok_or_else(|| {
            Error::new(format!("this kernel has no tracepoint {full}"))
                .hint("`rperf doctor` tells what works here")
        })?;
        let format = format(name, id, &tracefs.declarations(&full));
        Ok(Tracepoint { name, id, format, sample_ids: Vec::new() })
    };
    NAMES.into_iter().map(find).collect()
}

fn format(name: &str, id: u64, fields: &[Declaration]) -> String {
    let mut text = format!("name: {name}\nID: {id}\nformat:\n");
    let common = COMMON.map(|(text, offset, size)| Declaration {
        text: text.into(),
        offset,
        size,
        is_signed: text.starts_with("int"),
    });
    for group in [&common, fields] {
        for Declaration { text: field, offset, size, is_signed } in group {
            let signed = u8::from(*is_signed);
            let _ = writeln!(
                text,
                "\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
            );
        }
        text.push('\n');
    }
    let (labels, values): (Vec<String>, Vec<String>) = fields.iter().map(printed).unzip();
    text + &format!("print fmt: \"{}\", {}\n", labels.join(" "), values.join(", "))
}

/// A field's part of the format string, and its argument.
fn printed(Declaration { text, size, .. }: &Declaration) -> (String, String) {
    let name = text.rsplit(' ').next().and_then(|it| it.split('[').next()).unwrap_or_default();
    let (conversion, value) = if name == "prev_state" {
        let bits = STATES
            .chars()
            .zip(0..)
            .map(|(state, bit)| format!("{{ {:#x}, \"{state}\" }}", 1 << bit));
        let (bits, known) = (bits.collect::<Vec<_>>().join(", "), format!("REC->{name} & 0xff"));
        ("s", format!("({known}) ? __print_flags({known}, \"|\", {bits}) : \"R\""))
    } else if text.starts_with("__data_loc") {
        ("s", format!("__get_str({name})"))
    } else {
        (
            if text.ends_with(']') {
                "s"
            } else if *size == 8 {
                "lld"
            } else {
                "d"
            },
            format!("REC->{name}"),
        )
    };
    (format!("{name}=%{conversion}"), value)
}
