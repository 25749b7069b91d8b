//! The system calls' names, and their parameters as the running kernel declares them.

use std::borrow::Cow;

use rperf_common::trace::line::{CALL_ARGUMENTS, CallRule, LAST_CALL, traits};
use rperf_common::trace::plan::{IS_32_BIT, Operand, source};
use syscalls::Sysno;

use super::field::{Field, FieldKind, LONGEST};
use crate::base::error::Error;
use crate::measure::event::Machine;

/// The calls whose tracepoints have other names.
const RENAMED: [(&str, &str); 8] = [
    ("stat", "newstat"),
    ("lstat", "newlstat"),
    ("fstat", "newfstat"),
    ("fstatat", "newfstatat"),
    ("uname", "newuname"),
    ("sendfile", "sendfile64"),
    ("umount2", "umount"),
    ("fadvise64_64", "fadvise64"),
];

const DESCRIPTORS: &str = "fd dfd olddfd newdfd oldfd newfd fildes epfd fd_in fd_out in_fd out_fd \
                           fdin fdout ufd pidfd from_dfd to_dfd fs_fd";

/// Strings that are not declared `const`, and constant data that is no string.
const STRINGS: &str = "dev_name dir_name type name";
const NOT_STRINGS: &str = "u_msg_ptr optval value";

#[derive(Clone)]
pub struct SystemCall {
    pub number: u32,
    pub name: &'static str,
    /// Each field's offset is that of its argument among the call's.
    pub parameters: Vec<Field>,
}

/// `number` may have [`IS_32_BIT`].
pub fn name(number: u64) -> Cow<'static, str> {
    match Sysno::new(number as usize) {
        _ if number & IS_32_BIT != 0 => format!("{} (32-bit)", number as u32).into(),
        Some(known) => known.name().into(),
        None => (number as u32).cast_signed().to_string().into(),
    }
}

pub fn all() -> impl Iterator<Item = Sysno> {
    (0..=LAST_CALL as usize).filter_map(Sysno::new)
}

pub fn is_descriptor(field: &Field) -> bool {
    field.shape == FieldKind::Number && DESCRIPTORS.split(' ').any(|name| name == field.name)
}

/// The parameters of a call that nothing is known of.
pub fn unknown_parameters() -> Vec<Field> {
    let field = |index: u32| {
        let operand = Operand { source: source::UNSIGNED, offset: 8 * index, size: 8, origin: 0 };
        Field { name: format!("arg{index}"), operand, shape: FieldKind::Address }
    };
    (0..CALL_ARGUMENTS as u32).map(field).collect()
}

impl SystemCall {
    pub fn describe(machine: &Machine, call: Sysno) -> Self {
        let name = call.name();
        let own = RENAMED.iter().find(|(usual, _)| *usual == name).map_or(name, |(_, own)| own);
        let tracefs = machine.tracepoints(|message, _| Error::new(message));
        let declared = tracefs.map(|it| it.declarations(&format!("syscalls:sys_enter_{own}")));
        // The first field is the call's number.
        let parameters = declared.unwrap_or_default().split_first().map(|(_, declared)| {
            let fields =
                declared.iter().take(CALL_ARGUMENTS).zip(0..).filter_map(|(own, index)| {
                    let mut field = Field::declared(own, true)?;
                    let is_one_of = |names: &str| names.split(' ').any(|name| name == field.name);
                    let (operand, is_text) = (&mut field.operand, own.text.contains("char * "));
                    if is_one_of(NOT_STRINGS) && is_text
                        || name.starts_with("set")
                            && field.name == "name"
                            && !name.contains("xattr")
                    {
                        (operand.source, operand.size, field.shape) =
                            (source::UNSIGNED, 8, FieldKind::Address);
                    } else if is_one_of(STRINGS) && is_text && name.contains("mount") {
                        (operand.source, operand.size, field.shape) =
                            (source::USER_TEXT, LONGEST, FieldKind::Text);
                    }
                    operand.offset = 8 * index;
                    Some(field)
                });
            fields.collect()
        });
        let parameters = parameters.unwrap_or_else(unknown_parameters);
        Self { number: call.id().cast_unsigned(), name, parameters }
    }

    pub fn rule(&self) -> CallRule {
        let bits = |has: fn(&Field) -> bool| {
            self.parameters.iter().filter(|it| has(it)).map(|it| 1 << (it.operand.offset / 8)).sum()
        };
        let special = match self.name {
            "exit" | "exit_group" => traits::FINAL,
            "execve" | "execveat" => traits::EXEC,
            _ => 0,
        };
        let strings = bits(|field| field.shape == FieldKind::Text);
        CallRule { traits: traits::WANTED | special, strings, descriptors: bits(is_descriptor) }
    }
}
