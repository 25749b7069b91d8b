//! The several ways in which one function is spelt.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use regex_lite::Regex;

use super::Profile;
use super::tables::{Function, Module, ModuleId};
use crate::model::demangle;

/// Matches the parts of a name that differ between builds: compilers' suffixes, and Node's tier and
/// position.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "llvm|isra|constprop|cold|part|lto_priv|localalias|specialized|__uniq";
    let suffix = format!(r"\.({kinds})\b(\.[0-9A-Fa-f]+)?|\.\d+");
    let tier = r"^(JS|LazyCompile|Function):[*~^+]?";
    Regex::new(&format!(r"{tier}|:\d+:\d+$|(::h[0-9a-f]{{16}})?({suffix})*$")).expect("it is valid")
});

pub fn without_suffixes(name: &str) -> Cow<'_, str> {
    INCIDENTAL.replace_all(name, "")
}

/// The `FILE+0xOFFSET` name of code that has no symbol.
pub fn by_offset(path: &str, offset: u64) -> String {
    format!("{}+{offset:#x}", path.rsplit('/').next().unwrap_or_default())
}

/// Splits a `FILE+0xOFFSET` name.
pub fn split_offset(name: &str) -> Option<(&str, u64)> {
    let (file, digits) = name.rsplit_once("+0x").or_else(|| name.rsplit_once("+0X"))?;
    Some((file, u64::from_str_radix(digits, 16).ok()?))
}

impl Profile {
    /// Tells apart functions of one name, in modules of one name.
    pub fn identity(&self, function: &Function) -> u64 {
        let module @ Module { path, build_id, .. } = &self[function.module];
        // A name by offset means nothing in another build, and scripts often share a file name.
        let build = if build_id.is_empty() { path } else { build_id };
        let is_local = function.mangled.is_empty() || module.language().is_some();
        let salt = is_local.then(|| FixedState::default().hash_one(build));
        function.start ^ salt.unwrap_or(0)
    }

    /// The names that several functions of one script have, such as overloads.
    pub fn namesakes(&self) -> HashSet<(ModuleId, &str)> {
        let mut starts = HashMap::default();
        let in_scripts = self.functions.iter().filter(|it| self[it.module].language().is_some());
        let later = in_scripts
            .filter(|it| *starts.entry((it.module, &*it.name)).or_insert(it.start) != it.start);
        later.map(|it| (it.module, &*it.name)).collect()
    }
}

impl Function {
    /// Whether `name` is this function's: mangled or not, with or without parameters or a
    /// compiler's suffix.
    pub fn is_called(&self, name: &str) -> bool {
        let is_cpp = self.mangled.starts_with("_Z");
        let fits =
            |own: &str| own == name || own.starts_with(name) && without_suffixes(own) == name;
        self.mangled == name
            || fits(&self.name)
            || is_cpp && self.name.starts_with(name) && fits(&demangle::short(&self.mangled))
            || is_cpp && name.contains('(') && fits(&demangle::with_parameters(&self.mangled))
    }

    /// Whether `name` is this function's without its namespace, template arguments or parameters.
    pub fn is_loosely_called(&self, name: &str) -> bool {
        let own = without_suffixes(&self.name);
        let own = own.strip_prefix("__GI_").unwrap_or(&own);
        let name = name.strip_suffix("()").unwrap_or(name);
        own.match_indices(name).any(|(at, _)| {
            let (before, after) = (&own[..at], &own[at + name.len()..]);
            let is_outermost =
                before.matches(['<', '(']).count() == before.matches(['>', ')']).count();
            (["", "_", "__", "__libc_"].contains(&before)
                || is_outermost && before.ends_with([':', '.', '/', '#']))
                && (after.is_empty()
                    || after.starts_with(['(', '<', '['])
                    || after.starts_with("::<"))
        })
    }
}

/// Adds their parameters to the C++ names that would otherwise look alike.
pub fn tell_overloads_apart(functions: &mut [Function]) {
    // The first mangled name for each short one, and whether there is another.
    let mut spellings: HashMap<(ModuleId, &str), (&str, bool)> = HashMap::default();
    spellings.reserve(functions.len());
    for function in &*functions {
        let first = spellings
            .entry((function.module, &function.name))
            .or_insert((&function.mangled, false));
        first.1 |= first.0 != function.mangled;
    }
    let is_overloaded = |it: &Function| {
        spellings[&(it.module, &*it.name)].1 && demangle::has_parameters(&it.mangled)
    };
    let overloaded: Vec<bool> = functions.iter().map(is_overloaded).collect();
    let mut allowance = demangle::Allowance::default();
    for (function, _) in
        functions.iter_mut().zip(overloaded).filter(|(_, is_overloaded)| *is_overloaded)
    {
        function.name = allowance.spend(demangle::with_parameters, &function.mangled);
    }
}

/// A C++ name has parameters only if its overloads were sampled too. If it has them in any of the
/// profiles, this adds them in all.
pub fn agree_on_overloads(profiles: &mut [&mut Profile]) {
    let functions = profiles.iter().flat_map(|profile| &profile.functions);
    let overloaded: HashSet<String> = functions
        .filter(|function| function.name.contains('('))
        .filter_map(|it| {
            let is_mangled = it.mangled.starts_with("_Z");
            let short = if is_mangled {
                demangle::short(&it.mangled)
            } else {
                demangle::shortened(&it.mangled)?
            };
            (short != it.name).then_some(short)
        })
        .collect();
    for function in profiles.iter_mut().flat_map(|profile| &mut profile.functions) {
        if overloaded.contains(&function.name) && demangle::has_parameters(&function.mangled) {
            function.name = demangle::with_parameters(&function.mangled);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_what_differs_between_builds() {
        for (name, expected) in [
            ("work.isra.0", "work"),
            ("work.constprop.3.isra.0.cold", "work"),
            ("work.specialized.1", "work"),
            ("work.123", "work"),
            ("a::b.llvm.9D1C9369", "a::b"),
            ("a::b::h0123456789abcdef.llvm.12", "a::b"),
            ("JS:*hot /app/n.js:1:15", "hot /app/n.js"),
            ("main.partition", "main.partition"),
            ("runtime.cold.start", "runtime.cold.start"),
        ] {
            assert_eq!(without_suffixes(name), expected);
        }
    }
}
