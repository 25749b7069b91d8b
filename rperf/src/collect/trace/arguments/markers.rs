//! The arguments of a USDT probe, which its note gives as operands in assembly.

use rperf_common::trace::site::{Argument, RESULT, location};

use super::registers;
use super::value::{SiteValue, in_context, typed};
use crate::base::value_type::ValueType;
use crate::binary::elf::markers::Marker;

/// `variable` gives the link-time address of a symbol.
pub fn of_marker(marker: &Marker, variable: impl Fn(&str) -> Option<u64>) -> Vec<SiteValue> {
    // On arm64 an operand has spaces within its brackets.
    let text = marker.arguments.replace(", ", ",");
    let from_probe = |name: &str| Some(variable(name)?.wrapping_sub(marker.address));
    let values = text.split_whitespace().take(RESULT).enumerate().map(|(index, text)| {
        let (size, operand) = text.split_once('@').unwrap_or(("-8", text));
        let found = match (size.parse::<i32>(), operand_of(operand, &from_probe)) {
            _ if size.ends_with('f') => Err("it is a floating-point number".into()),
            (Ok(size @ (-8 | -4 | -2 | -1 | 1 | 2 | 4 | 8)), Some(argument)) => {
                let (size, is_signed) = (size.unsigned_abs(), size < 0);
                Ok(typed(argument, ValueType::Integer { size, is_signed }))
            }
            _ => Err(format!("it is at `{text}`, which rperf cannot find")),
        };
        SiteValue { index, found }
    });
    values.collect()
}

/// `from_probe` gives the distance from the probe to a variable.
fn operand_of(text: &str, from_probe: &dyn Fn(&str) -> Option<u64>) -> Option<Argument> {
    let register = |name: &str| registers::by_name(name.trim_start_matches('%'));
    let memory = Argument { kind: location::MEMORY, ..Argument::default() };
    if let Some(offset) = register(text) {
        Some(in_context(offset))
    } else if let Some(inner) = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        let (base, rest) = inner.split_once(',').unwrap_or((inner, "0"));
        let memory = Argument { base: register(base)?, ..memory };
        let (index, shift) = rest.split_once(",lsl").unwrap_or((rest, "0"));
        Some(match register(index) {
            Some(index) => Argument { index, scale: 1 << (number(shift)? % 8), ..memory },
            None => Argument { offset: number(rest)?, ..memory },
        })
    } else if let Some((displacement, inner)) =
        text.strip_suffix(')').and_then(|it| it.split_once('('))
    {
        let mut parts = inner.split(',');
        let (base, index, scale) = (parts.next()?, parts.next(), parts.next().unwrap_or("1"));
        let term =
            |term: &str| number(term).or_else(|| from_probe(term).filter(|_| base == "%rip"));
        let terms = displacement.split('+').filter(|term| !term.is_empty()).map(term);
        let offset = terms.into_iter().try_fold(0u64, |sum, term| Some(sum.wrapping_add(term?)))?;
        let memory = Argument { base: register(base)?, offset, ..memory };
        let Some(index) = index else { return Some(memory) };
        Some(Argument { index: register(index)?, scale: scale.parse().ok()?, ..memory })
    } else {
        // On x86-64, a number without `$` would be an address.
        let digits = if cfg!(target_arch = "x86_64") { text.strip_prefix('$')? } else { text };
        Some(Argument { offset: number(digits)?, ..Argument::default() })
    }
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim_start_matches('#');
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse::<i64>().map(i64::cast_unsigned).or_else(|_| text.parse()).ok(),
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_operand_is_found_or_refused() {
        let arguments = "-4@%r8d 1@%ah 8@-16(%rbp,%rsi,4) -2@$-5 4@4+total(%rip) 8f@%xmm0 \
                         8@lost(%rip) 8@%fs:8 3@%rax";
        let (provider, name) = Default::default();
        let marker =
            Marker { provider, name, address: 100, semaphore: 0, arguments: arguments.into() };
        let values = of_marker(&marker, |name| (name == "total").then_some(1000));
        let found: Vec<_> = (values.iter().filter_map(|it| Some(it.found.as_ref().ok()?.0)))
            .map(|it| {
                (it.kind, it.base, it.index, it.scale, it.offset.cast_signed(), it.unused_bits)
            })
            .collect();
        let expected = [
            (location::CONTEXT, 72, 0, 0, 0, 32),
            (location::CONTEXT, 81, 0, 0, 0, 56),
            (location::MEMORY, 32, 104, 4, -16, 0),
            (location::CONSTANT, 0, 0, 0, -5, 48),
            (location::MEMORY, 128, 0, 0, 904, 32),
        ];
        assert_eq!((&found[..], values.len()), (&expected[..], 9));
    }
}
