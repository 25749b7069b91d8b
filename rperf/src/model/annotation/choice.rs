//! Finds the functions that a user means by a name.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::base::error::{Error, Result};
use crate::model::profile::{Function, Location, LocationId, ModuleId, names};
use crate::model::query::summary::{Amount, Summary};

/// Matches glibc's CPU-specific variants of a function, such as `__memcpy_avx_unaligned`.
static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "sse|ssse|avx|evex|erms|fma|generic|asimd|simd|sve|mte|mops|a64fx|emag|falkor|\
        kunpeng|oryon|thunderx|zva|nosimd";
    Regex::new(&format!(r"^__(?:libc_|ieee754_)?(\w+?)_(?:{kinds})\w*$")).expect("it is valid")
});

/// A function that has samples of its own, or a script's that is in any stack.
pub struct HotFunction<'a> {
    pub name: &'a str,
    pub symbol: &'a Function,
    pub amount: Amount,
    /// Empty only for a script's function.
    pub leaves: Vec<(&'a Location, Amount)>,
}

/// One way to match a name against a function.
type NameMatch<'a> = &'a dyn Fn(&HotFunction, &str) -> bool;

/// The functions that `names` select, the hottest first. No names select them all.
pub fn choose<'a>(summary: &Summary<'a>, names: &[String]) -> Result<Vec<HotFunction<'a>>> {
    let mut all = hot_functions(summary);
    if names.is_empty() || all.is_empty() {
        return Ok(all);
    }
    let profile = summary.profile;
    let holds_inlined = |hot: &HotFunction, name: &str| {
        let mut lines = hot.leaves.iter().flat_map(|(location, _)| &location.lines);
        lines.any(|line| profile[line.function].is_loosely_called(name))
    };
    // From strict to loose. The first that matches any function wins.
    let readings: [NameMatch; 4] = [
        &|hot, name| is_called(hot.symbol, name),
        // A `FILE+0xSTART` name still selects a function that has since been symbolized.
        &|hot, name| {
            names::split_offset(name) == Some((profile[hot.symbol.module].name(), hot.symbol.start))
        },
        &|hot, name| hot.symbol.is_loosely_called(name),
        &holds_inlined,
    ];
    for fits in readings {
        let is_meant = |hot: &HotFunction| names.iter().any(|name| fits(hot, name));
        if all.iter().any(is_meant) {
            all.retain(is_meant);
            return Ok(all);
        }
    }
    let name = names.last().map_or("", String::as_str);
    let is_near = |hot: &&HotFunction| {
        let [own, name] = [hot.name, name].map(str::to_lowercase);
        own.contains(&name) || own.len() < 256 && strsim::jaro(&own, &name) > 0.85
    };
    let hint = match all.iter().find(is_near) {
        Some(near) => format!("did you mean `{}`?", near.name),
        None => format!("the hottest is `{}`; `rperf report` shows the others", all[0].name),
    };
    let is_caller = profile.functions.iter().any(|function| is_called(function, name));
    let cause =
        if is_caller { "no sample hit its own code" } else { "no sample has that function" };
    Err(Error::new(format!("cannot annotate `{name}`: {cause}")).hint(hint))
}

fn hot_functions<'a>(summary: &Summary<'a>) -> Vec<HotFunction<'a>> {
    let profile = summary.profile;
    let mut leaves: Vec<(LocationId, Amount)> = summary.leaves().into_iter().collect();
    leaves.sort_unstable_by_key(|(id, _)| *id);
    // A profile has one entry for each source file of a function, so they are merged here.
    let mut functions: HashMap<(ModuleId, u64, &str), HotFunction> = HashMap::new();
    for (id, amount) in leaves {
        let symbol = &profile[profile[id].symbol()];
        let hot =
            functions.entry((symbol.module, symbol.start, &symbol.name)).or_insert_with(|| {
                HotFunction {
                    name: &symbol.name,
                    symbol,
                    amount: Amount::default(),
                    leaves: Vec::new(),
                }
            });
        hot.amount += amount;
        hot.leaves.push((&profile[id], amount));
    }
    // A line that calls a library has no samples of its own, and may yet be where the time goes.
    let has_scripts = profile.modules.iter().any(|module| module.language().is_some());
    let frames =
        summary.stacks.iter().filter(|_| has_scripts).flat_map(|(it, _)| &profile[it.stack]);
    for symbol in frames.map(|&at| &profile[profile[at].symbol()]) {
        if profile[symbol.module].language().is_some() {
            let idle = || HotFunction {
                name: &symbol.name,
                symbol,
                amount: Amount::default(),
                leaves: Vec::new(),
            };
            functions.entry((symbol.module, symbol.start, &symbol.name)).or_insert_with(idle);
        }
    }
    let mut functions: Vec<HotFunction> = functions.into_values().collect();
    functions.sort_unstable_by_key(|it| {
        (Reverse(it.amount.weight), it.name, it.symbol.module, it.symbol.start)
    });
    functions
}

fn is_called(function: &Function, name: &str) -> bool {
    // glibc's `memcpy` and `memmove` share their code.
    let is_variant = |of: &str| of == name || (of, name) == ("memmove", "memcpy");
    function.is_called(name)
        || is_variant(&function.name)
        || VARIANT.captures(&function.name).is_some_and(|parts| is_variant(&parts[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_answers_to_the_names_that_people_type() {
        for (own, typed, expected) in [
            ("__strcmp_avx2_rtm", "strcmp", true),
            ("__memmove_avx_unaligned_erms", "memcpy", true),
            ("__strncmp_avx2", "strcmp", false),
            ("strcmp@plt", "strcmp", false),
            ("work.isra.0", "work", true),
            ("space::work(int)", "work", true),
            ("space::Tree<int>::walk", "walk()", true),
            ("go/parser.ParseFile", "parser.ParseFile", true),
            ("sort<space::work>", "work", false),
            ("homework", "work", false),
        ] {
            let function = Function::unnamed(ModuleId(0), own.into());
            assert_eq!(
                is_called(&function, typed) || function.is_loosely_called(typed),
                expected,
                "{own}"
            );
        }
    }
}
