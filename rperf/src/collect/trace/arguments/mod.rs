//! Where a probe's arguments are, and the fields that they make.

mod functions;
mod markers;
mod registers;

use rperf_common::trace::plan::{Operand, source};
use rperf_common::trace::site::{Argument, ProbeSite, RESULT, location};

pub use self::functions::{Convention, of_function, of_trampoline};
pub use self::markers::of_marker;
use super::field::{Field, FieldKind, LONGEST};
use crate::base::value_type::ValueType;

/// One value at a site.
#[derive(Clone)]
pub struct Value {
    /// Its place among the site's arguments.
    pub index: usize,
    /// If it cannot be read, the reason.
    pub found: Result<(Argument, ValueType), String>,
}

impl Value {
    pub fn name(&self) -> String {
        if self.index == RESULT { "retval".into() } else { format!("arg{}", self.index) }
    }

    /// False for what lies past a function's last argument, and for the result of one that has none.
    pub fn exists(&self) -> bool {
        !self.found.as_ref().is_err_and(|reason| reason.starts_with(functions::LACKS))
    }

    pub fn describe(&self) -> String {
        let what = match &self.found {
            Ok((_, ValueType::Integer { size, is_signed })) => {
                format!("{}{}", if *is_signed { 's' } else { 'u' }, 8 * size)
            }
            Ok((_, ValueType::String)) => "string".into(),
            Ok(_) => "pointer".into(),
            Err(reason) => format!("unreadable, since {reason}"),
        };
        format!("{}: {what}", self.name())
    }

    /// `strings` is the source by which a string is read.
    pub fn field(&self, strings: u32) -> Option<Field> {
        let (source, size, shape) = match self.found.as_ref().ok()?.1 {
            ValueType::String => (strings, LONGEST, FieldKind::Text),
            ValueType::Pointer => (source::UNSIGNED, 8, FieldKind::Address),
            ValueType::Integer { is_signed: false, .. } => (source::UNSIGNED, 8, FieldKind::Number),
            _ => (source::SIGNED, 8, FieldKind::Number),
        };
        let operand = Operand { source, offset: 8 * self.index as u32, size, origin: 0 };
        Some(Field { name: self.name(), operand, shape })
    }
}

pub fn site_of(values: &[Value]) -> ProbeSite {
    let mut site = ProbeSite::default();
    for value in values {
        value.found.iter().for_each(|(argument, _)| site.arguments[value.index] = *argument);
    }
    site
}

/// `argument`, cut to the size of its type.
fn typed(argument: Argument, value_type: ValueType) -> (Argument, ValueType) {
    let ValueType::Integer { size, is_signed } = value_type else { return (argument, value_type) };
    (Argument { unused_bits: 64 - 8 * size, is_signed: is_signed.into(), ..argument }, value_type)
}

fn in_context(base: u32) -> Argument {
    Argument { kind: location::CONTEXT, base, ..Argument::default() }
}

/// The site of a tracepoint whose fields are copied into a line, and those fields as the line has them.
/// Arrays of numbers that are longer than a word are left out.
pub fn of_record(fields: &[Field]) -> (ProbeSite, Vec<Field>) {
    let (mut site, mut copied) = (ProbeSite::default(), Vec::new());
    for field in fields {
        let Operand { source: own, offset, size, origin } = field.operand;
        let (index, argument) = (copied.len(), in_context(offset));
        let (argument, source) = match own {
            _ if index == site.arguments.len() => break,
            source::SIGNED | source::UNSIGNED if size <= 8 => {
                let integer = ValueType::Integer { size, is_signed: field.is_signed() };
                (typed(argument, integer).0, own)
            }
            source::USER_TEXT | source::KERNEL_TEXT => (argument, own),
            source::TEXT => (Argument { kind: location::INLINE, ..argument }, source::KERNEL_TEXT),
            source::LOCATED_TEXT => {
                let located =
                    Argument { kind: location::LOCATED, offset: origin.into(), ..argument };
                (located, source::KERNEL_TEXT)
            }
            _ => continue,
        };
        site.arguments[index] = argument;
        let size = if field.is_number() { 8 } else { size };
        let operand = Operand { source, offset: 8 * index as u32, size, origin: 0 };
        copied.push(Field { operand, ..field.clone() });
    }
    (site, copied)
}
