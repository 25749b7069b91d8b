//! A function's arguments and result.

use rperf_common::trace::site::{Argument, RESULT};

use super::registers;
use super::value::{LACKS, SiteValue, in_context, typed};
use crate::base::value_type::ValueType;
use crate::os::btf::Prototype;
use crate::symbol::Signature;

/// `arg0` to `arg5`.
const ARGUMENTS: usize = 6;

/// A larger result is returned through memory.
const LARGEST_IN_REGISTERS: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    C,
    Go,
    /// A copy that the compiler has made, with other parameters than the source's.
    Changed,
}

/// The values of a function that is probed where it has its registers.
pub fn of_function(convention: Convention, signature: Option<&Signature>) -> Vec<SiteValue> {
    let order = if convention == Convention::Go { registers::OF_GO } else { registers::OF_C };
    let in_register = |number: Option<u16>, value_type: ValueType| {
        let offset = number.and_then(registers::by_number);
        checked(offset.map(in_context), value_type)
    };
    let mut found: Vec<_> = match signature {
        None => order.iter().map(|&number| in_register(Some(number), ValueType::UNKNOWN)).collect(),
        Some(Signature { result, parameters, is_unconventional }) => {
            // On x86-64, the address for a large result comes before the arguments.
            let has_hidden = cfg!(target_arch = "x86_64")
                && matches!(result, ValueType::Aggregate(size) if *size > LARGEST_IN_REGISTERS);
            let is_known = convention != Convention::Changed && !is_unconventional;
            let mut free = is_known.then(|| order.iter().copied().skip(has_hidden.into()));
            let located = parameters.iter().map(|parameter| {
                let usual = match parameter.value_type {
                    ValueType::Float => None,
                    own if own.is_word() => free.as_mut().and_then(Iterator::next),
                    // How many registers it takes depends on its members.
                    _ => free.take().and(None),
                };
                in_register(parameter.register.or(usual), parameter.value_type)
            });
            located.collect()
        }
    };
    found.truncate(ARGUMENTS);
    // Go's debug information gives a function no type of its own.
    let result = signature.filter(|_| convention != Convention::Go).map(|it| it.result);
    values(found, in_register(Some(registers::OF_RESULT), result.unwrap_or(ValueType::UNKNOWN)))
}

/// The values of a kernel function under fentry, whose context is its arguments and then its result.
pub fn of_trampoline((result, parameters): &Prototype) -> Vec<SiteValue> {
    let mut words = 0;
    let located = parameters.iter().map(|&own| {
        let found = checked(Some(in_context(8 * words)), own);
        words += match own {
            ValueType::Aggregate(size) => size.div_ceil(8) as u32,
            ValueType::Integer { size, .. } => size.div_ceil(8),
            _ => 1,
        };
        found
    });
    let mut found: Vec<_> = located.collect();
    found.truncate(ARGUMENTS);
    values(found, checked(Some(in_context(8 * words)), *result))
}

type Found = Result<(Argument, ValueType), String>;

fn values(arguments: Vec<Found>, result: Found) -> Vec<SiteValue> {
    let absent = Err(match arguments.len() {
        0 => format!("{LACKS} arguments"),
        count => format!("{LACKS} argument after `arg{}`", count - 1),
    });
    let all = arguments.into_iter().chain(std::iter::repeat(absent)).take(ARGUMENTS).enumerate();
    all.chain([(RESULT, result)]).map(|(index, found)| SiteValue { index, found }).collect()
}

fn checked(argument: Option<Argument>, value_type: ValueType) -> Found {
    Err(match (value_type, argument) {
        (ValueType::Void, _) => return Err(format!("{LACKS} result")),
        (ValueType::Float, _) => "it is a floating-point number",
        (ValueType::Aggregate(_), _) => "it is a structure that is passed by value",
        _ if !value_type.is_word() => "it is wider than 64 bits",
        (_, None) => "the debug information does not tell its register",
        (_, Some(argument)) => return Ok(typed(argument, value_type)),
    }
    .into())
}
