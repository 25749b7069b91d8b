//! An argument or a result, and the field that it makes.

use rperf_common::trace::plan::{Operand, source};
use rperf_common::trace::site::{Argument, ProbeSite, RESULT, location};

use crate::base::value_type::ValueType;
use crate::collect::trace::field::{Field, FieldKind, LONGEST};

/// How the reason starts if a function has no such value.
pub const LACKS: &str = "the function has no";

/// One value at a site.
#[derive(Clone)]
pub struct SiteValue {
    /// Its place among the site's arguments.
    pub index: usize,
    /// If it cannot be read, the reason.
    pub found: Result<(Argument, ValueType), String>,
}

impl SiteValue {
    pub fn name(&self) -> String {
        if self.index == RESULT { "retval".into() } else { format!("arg{}", self.index) }
    }

    /// False for what lies past a function's last argument, and for the result of one that has none.
    pub fn exists(&self) -> bool {
        !self.found.as_ref().is_err_and(|reason| reason.starts_with(LACKS))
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

pub fn site_of(values: &[SiteValue]) -> ProbeSite {
    let mut site = ProbeSite::default();
    for value in values {
        value.found.iter().for_each(|(argument, _)| site.arguments[value.index] = *argument);
    }
    site
}

/// `argument`, cut to the size of its type.
pub fn typed(argument: Argument, value_type: ValueType) -> (Argument, ValueType) {
    let ValueType::Integer { size, is_signed } = value_type else { return (argument, value_type) };
    (Argument { unused_bits: 64 - 8 * size, is_signed: is_signed.into(), ..argument }, value_type)
}

pub fn in_context(base: u32) -> Argument {
    Argument { kind: location::CONTEXT, base, ..Argument::default() }
}
