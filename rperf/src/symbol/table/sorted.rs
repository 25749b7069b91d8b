//! Symbols sorted by address, with one name for each.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

/// How many symbols inside a larger one may hide it from an address that it holds.
const DEEPEST_NESTING: usize = 16;

/// Names are cut to this many bytes.
const LONGEST_NAME: usize = 16 << 10;

/// Only this many bytes of a name count when choosing among aliases.
const TELLING: usize = 128;

/// A symbol's binding, the preferred first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Global,
    Local,
    Weak,
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub start: u64,
    /// For a symbol with no size, an upper bound: it also ends where the next one starts.
    pub end: u64,
    /// Where its name starts in the table's strings.
    pub name: u32,
    pub binding: Binding,
    pub has_size: bool,
}

#[derive(Default)]
pub struct SymbolTable {
    symbols: Vec<Symbol>,
    /// The other names of those symbols.
    aliases: Vec<Symbol>,
    /// The names, each ending in a zero.
    strings: Vec<u8>,
}

impl SymbolTable {
    pub fn new(mut symbols: Vec<Symbol>, strings: Vec<u8>) -> Self {
        // Among aliases, the one that `perf` would show comes first.
        let preference = |symbol: &Symbol| {
            let telling = strings.len().min(symbol.name as usize + TELLING);
            let name = bytes_at(&strings[..telling], symbol.name);
            let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
            // glibc keeps `cfree` only for old programs, and nobody knows `free` by it.
            (!symbol.has_size, name == b"cfree", symbol.binding, underscores, Reverse(name.len()))
        };
        symbols.sort_by_key(|symbol| symbol.start);
        for aliases in symbols.chunk_by_mut(|a, b| a.start == b.start).filter(|it| it.len() > 1) {
            let best = (0..aliases.len()).min_by_key(|&index| preference(&aliases[index]));
            aliases[..=best.unwrap_or(0)].rotate_right(1);
        }
        let mut aliases = Vec::new();
        symbols.dedup_by(|alias, symbol| {
            aliases.extend((alias.start == symbol.start && alias.has_size).then_some(*alias));
            alias.start == symbol.start
        });
        // A label inside a function is not a function.
        let mut covered_until = 0;
        symbols.retain(|symbol| {
            covered_until = covered_until.max(if symbol.has_size { symbol.end } else { 0 });
            symbol.has_size || symbol.start >= covered_until
        });
        for index in 1..symbols.len() {
            if !symbols[index - 1].has_size {
                symbols[index - 1].end = symbols[index - 1].end.min(symbols[index].start);
            }
        }
        symbols.shrink_to_fit();
        Self { symbols, aliases, strings }
    }

    /// Every symbol's addresses, once for each of its names.
    pub fn all(&self) -> impl Iterator<Item = (Range<u64>, Cow<'_, str>)> {
        self.preferred().chain(self.aliases.iter().map(|alias| self.entry(alias)))
    }

    /// Every symbol's addresses and preferred name, in order.
    pub fn preferred(&self) -> impl Iterator<Item = (Range<u64>, Cow<'_, str>)> {
        self.symbols.iter().map(|symbol| self.entry(symbol))
    }

    /// The addresses and the name of the innermost symbol that holds `address`.
    pub fn find(&self, address: u64) -> Option<(Range<u64>, Cow<'_, str>)> {
        self.innermost(address).map(|symbol| self.entry(symbol))
    }

    /// The start of the first symbol after `address`, or else the last address.
    pub fn next_start(&self, address: u64) -> u64 {
        let next = self.symbols.partition_point(|symbol| symbol.start <= address);
        self.symbols.get(next).map_or(u64::MAX, |symbol| symbol.start)
    }

    pub fn holds(&self, address: u64) -> bool {
        self.innermost(address).is_some()
    }

    fn innermost(&self, address: u64) -> Option<&Symbol> {
        let before =
            &self.symbols[..self.symbols.partition_point(|symbol| symbol.start <= address)];
        before.iter().rev().take(DEEPEST_NESTING).find(|symbol| address < symbol.end)
    }

    fn entry(&self, symbol: &Symbol) -> (Range<u64>, Cow<'_, str>) {
        (symbol.start..symbol.end, String::from_utf8_lossy(bytes_at(&self.strings, symbol.name)))
    }
}

/// The name at `offset`, without a version such as `@@GLIBC_2.34`.
pub fn bytes_at(strings: &[u8], offset: u32) -> &[u8] {
    let rest = strings.get(offset as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(LONGEST_NAME)];
    let before = |end: u8, text: &[u8]| memchr::memchr(end, text).unwrap_or(text.len());
    let name = &rest[..before(0, rest)];
    let unversioned = &name[..before(b'@', name)];
    if name.ends_with(b"@plt") { name } else { unversioned }
}

#[cfg(test)]
mod tests {
    use super::Binding::*;
    use super::*;

    fn names(symbols: &[(&str, u64, u64, Binding, bool)], addresses: &[u64]) -> Vec<String> {
        let mut strings = Vec::new();
        let symbols = symbols.iter().map(|&(name, start, end, binding, has_size)| {
            let symbol = Symbol { start, end, name: strings.len() as u32, binding, has_size };
            strings.extend(name.bytes().chain([0]));
            symbol
        });
        let table = SymbolTable::new(symbols.collect(), strings);
        addresses
            .iter()
            .map(|&at| table.find(at).map_or("-".into(), |(_, name)| name.into()))
            .collect()
    }

    #[test]
    fn aliases_get_the_name_that_a_programmer_knows() {
        let aliases = [
            ("__GI___libc_malloc", 16, 32, Local, true),
            ("__libc_malloc", 16, 32, Global, true),
            ("malloc@@GLIBC_2.2.5", 16, 32, Global, true),
            ("label", 16, 99, Global, false),
        ];
        assert_eq!(names(&aliases, &[15, 16, 31, 32]), ["-", "malloc", "malloc", "-"]);
    }

    #[test]
    fn a_symbol_reaches_no_further_than_is_known() {
        let symbols = [
            ("_init", 0, 8, Global, false),
            ("assembly", 16, 99, Global, false),
            ("outer", 32, 64, Global, true),
            ("label", 36, 99, Local, false),
            ("inner", 40, 48, Local, true),
        ];
        let expected = ["_init", "-", "assembly", "outer", "inner", "outer", "-"];
        assert_eq!(names(&symbols, &[7, 8, 31, 38, 44, 50, 64]), expected);
    }
}
