//! A tracepoint's fields as arguments, so that a line can carry them.

use rperf_common::trace::plan::{Operand, source};
use rperf_common::trace::site::{Argument, ProbeSite, location};

use super::value::{in_context, typed};
use crate::base::value_type::ValueType;
use crate::collect::trace::field::Field;

/// The site of a tracepoint whose fields are copied into a line, and those fields as the line has them.
/// Arrays of numbers that are longer than a word are left out.
pub fn of_record(fields: &[Field]) -> (ProbeSite, Vec<Field>) {
    let (mut shape, mut copied) = (ProbeSite::default(), Vec::new());
    for field in fields {
        let Operand { source: own, offset, size, origin } = field.operand;
        let (index, argument) = (copied.len(), in_context(offset));
        let (argument, source) = match own {
            _ if index == shape.arguments.len() => break,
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
        shape.arguments[index] = argument;
        let size = if field.is_number() { 8 } else { size };
        let operand = Operand { source, offset: 8 * index as u32, size, origin: 0 };
        copied.push(Field { operand, ..field.clone() });
    }
    (shape, copied)
}
