//! Turns a comparison with a constant into the test that the kernel side makes.

use nix::errno::Errno;
use rperf_common::trace::plan::{TEXT_WORDS, Test};

use super::{FieldComparison, Globs, QUOTES, Relation, TraceFilter};
use crate::base::error::Result;
use crate::collect::trace::{Field, FieldKind, SOFTIRQS};

const LAST_ERROR: i32 = nix::libc::EHWPOISON;

impl TraceFilter<'_> {
    /// The kernel's test for a comparison. `fields` has the compared field of each probe.
    pub fn test(
        &self,
        comparison: &FieldComparison,
        fields: &[Field],
        globs: &mut Globs,
    ) -> Result<Test> {
        let refuse = |message: &str, hint: &str| {
            self.mistake(message, comparison.constant.clone()).hint(hint)
        };
        let constant = self.text[comparison.constant.clone()].trim_matches(QUOTES);
        let is_pattern = comparison.relation == Relation::Matches;
        let constant = constant.strip_prefix('!').filter(|_| is_pattern).unwrap_or(constant);
        // A whole string or its start is quicker to compare by words.
        let prefix = constant.strip_suffix('*').filter(|_| is_pattern);
        let is_glob = is_pattern && prefix.unwrap_or(constant).contains(['*', '?', '[', '\\']);
        let mut test = Test { mask: u64::MAX, ..bytemuck::zeroed() };
        for field in fields {
            let is_equal = comparison.relation == Relation::Equal;
            match field.shape {
                FieldKind::Text if is_glob => {
                    if test.glob.start == 0 {
                        test.glob = globs.add(constant).ok_or_else(|| {
                            refuse(
                                "its patterns have more than 63 letters in all",
                                "put a `*` in place of a part; a pattern whose only `*` is at its \
                                 end does not count",
                            )
                        })?;
                    }
                }
                FieldKind::Text if is_equal || is_pattern => {
                    let longest = (field.operand.size as usize).min(TEXT_WORDS * 8) - 1;
                    if prefix.unwrap_or(constant).len() > longest {
                        let message =
                            format!("only {longest} bytes of `{}` can be compared", field.name);
                        return Err(refuse(&message, "give its start, as in 'comm ~ \"start*\"'"));
                    }
                    let bytes = prefix.unwrap_or(constant).as_bytes();
                    bytemuck::bytes_of_mut(&mut test.text)[..bytes.len()].copy_from_slice(bytes);
                    bytemuck::bytes_of_mut(&mut test.text_mask)
                        [..bytes.len() + usize::from(prefix.is_none())]
                        .fill(0xFF);
                }
                FieldKind::Text => {
                    return Err(refuse("a string has no order", "use `==`, `!=` or `~`"));
                }
                FieldKind::Site => {
                    return Err(self
                        .mistake("`probe` cannot be compared", comparison.field.clone())
                        .hint("give a narrower glob"));
                }
                FieldKind::Array { .. } | FieldKind::Cgroup => {
                    let message = format!("`{}` cannot be compared", field.name);
                    let hint =
                        "compare an element of an array, as in `args[0]`; `-G` chooses a cgroup";
                    return Err(self.mistake(&message, comparison.field.clone()).hint(hint));
                }
                _ => {
                    let number = number(constant).or_else(|| named(field.shape, constant));
                    // The constant may be a string for another probe's field. Use a number that
                    // never matches.
                    let number = number.or((fields.len() > 1 && field.shape == FieldKind::Softirq)
                        .then_some(SOFTIRQS.len() as i128));
                    let number = number.filter(|_| !is_pattern || fields.len() > 1);
                    let number = number.ok_or_else(|| {
                        refuse(
                            &format!("`{}` can be compared only with a number", field.name),
                            "give a whole number, an error such as -EBADF, or for `==` a name \
                             that its histogram shows",
                        )
                    })?;
                    (test.mask, test.low, test.span) = bounds(comparison.relation, number, field);
                }
            }
        }
        Ok(test)
    }
}

fn number(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => digits.parse().ok().or_else(|| {
            let is_named = |&number: &i32| format!("{:?}", Errno::from_raw(number)) == digits;
            (1..=LAST_ERROR).find(is_named).map(|number| number.cast_unsigned().into())
        }),
    };
    Some(sign * i128::from(magnitude?))
}

fn named(shape: FieldKind, name: &str) -> Option<i128> {
    match shape {
        FieldKind::SystemCall => Some(name.parse::<syscalls::Sysno>().ok()?.id().into()),
        FieldKind::Softirq => {
            Some(SOFTIRQS.iter().position(|own| own.eq_ignore_ascii_case(name))? as i128)
        }
        FieldKind::Device => {
            let name = name.trim_start_matches("/dev/");
            let numbers = std::fs::read_to_string(format!("/sys/class/block/{name}/dev"));
            let (major, minor) = numbers.as_deref().unwrap_or(name).trim().split_once(':')?;
            Some(
                i128::from(major.parse::<u32>().ok()?) << 20
                    | i128::from(minor.parse::<u32>().ok()?),
            )
        }
        _ => None,
    }
}

/// The mask, the low end and the span.
#[expect(clippy::cast_sign_loss, reason = "the kernel side compares words that wrap around")]
fn bounds(relation: Relation, number: i128, field: &Field) -> (u64, u64, u64) {
    let (least, most): (i128, i128) =
        if field.is_signed() { (i64::MIN.into(), i64::MAX.into()) } else { (0, u64::MAX.into()) };
    let (low, high) = match relation {
        Relation::SharesNoBits => return (number as u64, 0, 0),
        Relation::Less => (least, number - 1),
        Relation::Greater => (number + 1, most),
        // An unsigned field may be compared with -1, and a register may hold only an `int`.
        _ if number < least => {
            let bytes = if number >= i32::MIN.into() { field.operand.size.min(4) } else { 8 };
            let mask = u64::MAX >> (64 - 8 * bytes);
            return (mask, number as u64 & mask, 0);
        }
        _ => (number, number),
    };
    let (low, high) = (low.max(least), high.min(most));
    if low > high { (0, 1, 0) } else { (u64::MAX, low as u64, (high - low) as u64) }
}
