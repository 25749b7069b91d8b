//! The terms between an event's slashes, such as `event=0x3c,umask=0,name=x`.

use super::description::{Encoding, EventSpec};
use super::pmu::{Alias, Pmu};
use super::syntax::{self, SyntaxError, Term, Token};
use super::vendor::Core;
use crate::base::spelling;
use crate::measure::target::cpus::ranges;
use crate::model::profile::rate::Rate;

const CONFIGS: [&str; 4] = ["config", "config1", "config2", "config3"];

/// Terms that any event takes. `stack-size`, `time` and `metric-id` change nothing here.
const COMMON: [&str; 8] =
    ["name", "period", "freq", "call-graph", "stack-size", "max-stack", "time", "metric-id"];

pub fn is_common(term: &Term) -> bool {
    COMMON.contains(&term.name.text) && term.value.is_some()
}

/// Applies the terms that any event takes.
pub fn apply_common(event: &mut EventSpec, terms: &[Term]) -> Result<(), SyntaxError> {
    for (name, value) in terms.iter().filter_map(|term| Some((term.name.text, term.value?))) {
        let positive = || match value.number()? {
            number if number.cast_signed() > 0 => Ok(number),
            _ => Err(value.mistake(format!("`{name}` is at least 1 and below 2^63"))),
        };
        match name {
            "name" => value.text.trim_matches('\'').clone_into(&mut event.name),
            "period" => event.rate = Some(Rate::Period(positive()?)),
            "freq" => event.rate = Some(Rate::Frequency(positive()?)),
            "call-graph" => event.call_graph = Some(value.text.to_owned()),
            "max-stack" => event.max_stack = Some(value.number()?),
            _ => {}
        }
    }
    Ok(())
}

/// The code of a raw event such as `r1a8`.
pub fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['r', 'R'])?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    digits
        .bytes()
        .all(|digit| digit.is_ascii_hexdigit())
        .then(|| u64::from_str_radix(digits, 16).ok())?
}

/// Encodes `terms` for `pmu`. Also gives the event that one of them names, if one does.
pub fn encode<'a>(
    pmu: &Pmu,
    core: impl Fn() -> Option<&'a Core>,
    place: Token,
    terms: &[Term],
) -> Result<(Encoding, Option<Alias>), SyntaxError> {
    let mut encoding = pmu
        .encoding()
        .ok_or_else(|| place.mistake(format!("`{}` has no type in sysfs", pmu.name)))?;
    let mut named: Option<Alias> = None;
    let mut fields = Vec::new();
    for term in terms.iter().filter(|term| !is_common(term)) {
        // `event=NAME` is another way to write `NAME`.
        let name = match term.value {
            None => Some(term.name),
            Some(value) => (term.name.text == "event" && value.number().is_err()).then_some(value),
        };
        let name = name.filter(|it| pmu.format(it.text).is_none() && raw_code(it.text).is_none());
        let alias =
            name.and_then(|it| pmu.alias(it.text).map(Ok).or_else(|| of_vendor(core()?, it)));
        let alias = alias.transpose()?;
        match (alias, &named) {
            (Some(_), Some(first)) => {
                return Err(term
                    .name
                    .mistake(format!("`{}` has named the event already", first.name)));
            }
            (Some(alias), None) => {
                apply_alias(pmu, &alias, terms, &mut encoding)
                    .map_err(|cause| term.name.mistake(cause))?;
                named = Some(alias);
            }
            (None, _) => fields.push(term),
        }
    }
    // Whole `config` words first, so that the fields within them are not overwritten.
    fields.sort_by_key(|term| !CONFIGS.contains(&term.name.text));
    fields.into_iter().try_for_each(|term| apply(pmu, term, &mut encoding))?;
    Ok((encoding, named))
}

fn of_vendor(core: &Core, name: Token) -> Option<Result<Alias, SyntaxError>> {
    Some(core.read(name)?.map(|request| Alias {
        name: name.text.to_owned(),
        terms: format!("config={:#x},config1={:#x}", request.code.0, request.code.1),
        scale: None,
        unit: None,
    }))
}

fn apply_alias(
    pmu: &Pmu,
    alias: &Alias,
    given: &[Term],
    encoding: &mut Encoding,
) -> Result<(), String> {
    let unusable = |mistake: SyntaxError| {
        format!("sysfs defines `{}` as `{}`, but {}", alias.name, alias.terms, mistake.cause)
    };
    for term in syntax::terms(Token::whole(&alias.terms))
        .map_err(unusable)?
        .iter()
        .filter(|term| !is_common(term))
    {
        if term.value.is_none_or(|value| value.text != "?") {
            apply(pmu, term, encoding).map_err(unusable)?;
        } else if !given.iter().any(|other| other.name.text == term.name.text) {
            return Err(format!("`{}` needs a term `{}=NUMBER`", alias.name, term.name.text));
        }
    }
    Ok(())
}

fn apply(pmu: &Pmu, term: &Term, encoding: &mut Encoding) -> Result<(), SyntaxError> {
    let name = term.name.text;
    let whole_word = CONFIGS.contains(&name).then(|| format!("{name}:0-63"));
    let Some(format) = pmu.format(name).or(whole_word) else {
        encoding.config[0] = raw_code(name)
            .filter(|_| term.value.is_none())
            .ok_or_else(|| unknown(pmu, term.name))?;
        return Ok(());
    };
    let (word, mask) = field(&format).ok_or_else(|| {
        term.name
            .mistake(format!("sysfs gives `{name}` the format `{format}`, which rperf cannot read"))
    })?;
    let value = term.value.map_or(Ok(1), Token::number)?;
    let most = u64::MAX >> mask.count_zeros();
    if value > most {
        let place = term.value.unwrap_or(term.name);
        return Err(place
            .mistake(format!("{} is too large for `{name}`", place.text))
            .hint(format!("the most is {most:#x}")));
    }
    // The value's bits fill those of the mask from the lowest up.
    let places = (0..64).filter(|bit| mask >> bit & 1 != 0);
    let bits =
        places.enumerate().fold(0, |bits, (index, place)| bits | (value >> index & 1) << place);
    encoding.config[word] = encoding.config[word] & !mask | bits;
    Ok(())
}

/// Reads a format such as `config:0-7,32-35`, and gives the index of its word and its bits there.
fn field(format: &str) -> Option<(usize, u64)> {
    let (word, bits) = format.split_once(':')?;
    let mask = ranges(bits)?
        .into_iter()
        .flatten()
        .try_fold(0, |mask, bit| Some(mask | 1_u64.checked_shl(bit)?))?;
    Some((CONFIGS.iter().position(|name| *name == word)?, mask))
}

fn unknown(pmu: &Pmu, name: Token) -> SyntaxError {
    let terms = pmu.terms();
    let known = terms.iter().cloned().chain(pmu.aliases().map(|alias| alias.name));
    let known = known.chain(CONFIGS.iter().chain(&COMMON).map(ToString::to_string));
    let hint = spelling::nearest(name.text, known)
        .or_else(|| {
            name.text.contains('.').then(|| "`rperf list --all pmu` shows its events".into())
        })
        .unwrap_or_else(|| {
            format!(
                "its terms are {}",
                terms
                    .iter()
                    .map(String::as_str)
                    .chain(["config", "name"])
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        });
    name.mistake(format!("`{}` has no term or event `{}`", pmu.name, name.text)).hint(hint)
}
