//! The fields of an event: those in the running kernel's `format` file, and its task's.

use rperf_common::trace::plan::{Operand, source};

use crate::measure::event::Declaration;

/// The most bytes that are read of a string or an array whose length varies.
pub const LONGEST: u32 = 128;

/// The name of [`Field::of_site`].
pub const SITE: &str = "probe";

/// Each at the index that is its number.
pub const SOFTIRQS: [&str; 10] =
    ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub operand: Operand,
    pub shape: FieldKind,
}

/// How a value is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Number,
    Address,
    Text,
    Array {
        element: u32,
        is_signed: bool,
    },
    Cgroup,
    Device,
    SystemCall,
    Softirq,
    /// Which of a glob's functions, probes or tracepoints was hit.
    Site,
}

impl Field {
    /// The fields that every event has. The `common_` prefix avoids a clash with a tracepoint's own
    /// field.
    pub fn of_task() -> Vec<Self> {
        let own = [
            ("comm", source::COMM, 16, FieldKind::Text),
            ("pid", source::PID, 8, FieldKind::Number),
            ("tid", source::TID, 8, FieldKind::Number),
            ("cpu", source::CPU, 8, FieldKind::Number),
            ("cgroup", source::CGROUP, 8, FieldKind::Cgroup),
            ("common_comm", source::COMM, 16, FieldKind::Text),
            // The kernel's own field of that name is the thread.
            ("common_pid", source::TID, 8, FieldKind::Number),
            ("common_tgid", source::PID, 8, FieldKind::Number),
            ("common_cpu", source::CPU, 8, FieldKind::Number),
        ];
        let field = |(name, source, size, shape): (&str, u32, u32, FieldKind)| Self {
            name: name.to_owned(),
            operand: Operand { source, size, ..Operand::default() },
            shape,
        };
        own.map(field).into()
    }

    /// The field that a glob adds.
    pub fn of_site() -> Self {
        let operand = Operand { source: source::SITE, size: 8, ..Operand::default() };
        Self { name: SITE.into(), operand, shape: FieldKind::Site }
    }

    /// The same argument as a signed number.
    pub fn as_word(&self) -> Self {
        let operand = Operand { source: source::SIGNED, size: 8, ..self.operand };
        Self { name: self.name.clone(), operand, shape: FieldKind::Number }
    }

    /// The string that it is or points to. `source` reads through a pointer.
    pub fn as_string(&self, source: u32) -> Option<Self> {
        if self.shape == FieldKind::Text {
            return Some(self.clone());
        }
        let is_word = matches!(self.operand.source, source::SIGNED | source::UNSIGNED)
            && self.operand.size == 8;
        let operand = Operand { source, size: LONGEST, ..self.operand };
        is_word.then(|| Self { name: self.name.clone(), operand, shape: FieldKind::Text })
    }

    /// A field from its declaration. A system call's pointers are to user memory.
    pub fn declared(declared: &Declaration, is_system_call: bool) -> Option<Self> {
        let &Declaration { offset, size, is_signed, .. } = declared;
        let text = declared.text.trim();
        let (text, length) = match text.strip_suffix(']').and_then(|text| text.rsplit_once('[')) {
            Some((text, length)) => (text, Some(length)),
            None => (text, None),
        };
        let (kind, name) = text.split_at(text.rfind([' ', '*'])? + 1);
        let words: Vec<&str> =
            kind.split([' ', '[', ']']).filter(|word| !word.is_empty()).collect();
        let is_text = words.contains(&"char") && !words.contains(&"unsigned");
        let number = if is_signed { source::SIGNED } else { source::UNSIGNED };
        let origin = if words.first() == Some(&"__rel_loc") { offset + size } else { 0 };
        let (source, size, shape) = match (&words[..], length) {
            (["__data_loc" | "__rel_loc", ..], _) if is_text => {
                (source::LOCATED_TEXT, LONGEST, FieldKind::Text)
            }
            (["__data_loc" | "__rel_loc", element @ ..], _) => {
                let shape = FieldKind::Array { element: size_of_type(element), is_signed };
                (source::LOCATED_BYTES, LONGEST, shape)
            }
            (_, Some(_)) if is_text => (source::TEXT, size.min(LONGEST), FieldKind::Text),
            (element, Some(length)) => {
                let by_length = length.parse().ok().and_then(|length| size.checked_div(length));
                let element = by_length
                    .filter(|it| [1, 2, 4, 8].contains(it))
                    .unwrap_or_else(|| size_of_type(element));
                (source::UNSIGNED, size, FieldKind::Array { element, is_signed })
            }
            // A system call's `buf` holds data, and its other such arguments are paths and names.
            (["const", "char", "*"], _) if is_system_call && !name.contains("buf") => {
                (source::USER_TEXT, LONGEST, FieldKind::Text)
            }
            (["const", "char", "*"], _) if !is_system_call => {
                (source::KERNEL_TEXT, LONGEST, FieldKind::Text)
            }
            _ if kind.contains('*') => (source::UNSIGNED, size, FieldKind::Address),
            (["dev_t"], _) => (source::UNSIGNED, size, FieldKind::Device),
            // A system call's arguments are each a whole register, and none is marked as signed.
            (["int" | "pid_t"] | ["const", "int" | "clockid_t"], _) => {
                (source::SIGNED, 4, FieldKind::Number)
            }
            (["unsigned", "int"] | ["unsigned" | "u32"], _) => {
                (source::UNSIGNED, 4, FieldKind::Number)
            }
            (["long" | "off_t" | "loff_t"], _) => (source::SIGNED, size, FieldKind::Number),
            _ if size > 8 => {
                (source::UNSIGNED, size, FieldKind::Array { element: 1, is_signed: false })
            }
            _ => (number, size, FieldKind::Number),
        };
        (size > 0).then(|| Self {
            name: name.to_owned(),
            operand: Operand { source, offset, size, origin },
            shape,
        })
    }

    /// The field `NAME[index]` of an array whose length is fixed.
    pub fn element(&self, index: u32) -> Option<Self> {
        let FieldKind::Array { element, is_signed } = self.shape else { return None };
        let is_there =
            self.operand.source == source::UNSIGNED && index < self.operand.size / element;
        is_there.then(|| Self {
            name: format!("{}[{index}]", self.name),
            operand: Operand {
                source: if is_signed { source::SIGNED } else { source::UNSIGNED },
                offset: self.operand.offset + index * element,
                size: element,
                origin: 0,
            },
            shape: FieldKind::Number,
        })
    }

    pub fn words(&self) -> u32 {
        self.operand.size.div_ceil(8)
    }

    pub fn is_signed(&self) -> bool {
        self.operand.source == source::SIGNED
    }

    pub fn is_number(&self) -> bool {
        !matches!(self.shape, FieldKind::Text | FieldKind::Array { .. } | FieldKind::Site)
    }
}

fn size_of_type(words: &[&str]) -> u32 {
    match words.last().map(|word| word.trim_start_matches('_')) {
        Some("long" | "u64" | "s64") => 8,
        Some("int" | "u32" | "s32") => 4,
        Some("short" | "u16" | "s16") => 2,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_tells_how_its_field_is_read() {
        let bytes = FieldKind::Array { element: 1, is_signed: false };
        for (text, size, is_system_call, expected) in [
            ("char prev_comm[16]", 16, false, ("prev_comm", source::TEXT, 16, FieldKind::Text)),
            (
                "__data_loc char[] name",
                4,
                false,
                ("name", source::LOCATED_TEXT, 128, FieldKind::Text),
            ),
            ("__data_loc u8[] data", 4, false, ("data", source::LOCATED_BYTES, 128, bytes)),
            (
                "__u8 saddr[sizeof(struct in6_addr)]",
                16,
                false,
                ("saddr", source::UNSIGNED, 16, bytes),
            ),
            ("int dfd", 8, true, ("dfd", source::SIGNED, 4, FieldKind::Number)),
            (
                "const char * filename",
                8,
                true,
                ("filename", source::USER_TEXT, 128, FieldKind::Text),
            ),
            ("const char * buf", 8, true, ("buf", source::UNSIGNED, 8, FieldKind::Address)),
            ("size_t count", 8, true, ("count", source::UNSIGNED, 8, FieldKind::Number)),
        ] {
            let declared = Declaration { text: text.into(), offset: 8, size, is_signed: false };
            let Field { name, operand, shape } =
                Field::declared(&declared, is_system_call).unwrap();
            assert_eq!((name.as_str(), operand.source, operand.size, shape), expected);
        }
    }
}
