//! C++, Rust and OCaml names as people read them.

use std::fmt::{self, Write};

use cpp_demangle::DemangleOptions;

/// A short mangled name can stand for an enormous one. Past this, it is shown as it is.
pub const LONGEST: usize = 16 << 10;

/// The most bytes of names in a profile.
pub const MOST_TEXT: usize = 256 << 20;

/// The bytes that have been demangled. Past [`MOST_TEXT`], further names stay mangled.
#[derive(Default)]
pub struct Allowance(usize);

impl Allowance {
    pub fn spend(&mut self, demangle: fn(&str) -> String, mangled: &str) -> String {
        let name = if self.0 >= MOST_TEXT { mangled.to_owned() } else { demangle(mangled) };
        // A name that is too long to demangle has cost as much as the longest.
        let has_failed = name == mangled && mangled.starts_with("_Z");
        self.0 += if has_failed { LONGEST } else { name.len() };
        name
    }
}

/// As `perf` shows it: a C++ function has no parameters, and a Rust one no hash.
pub fn short(mangled: &str) -> String {
    demangle(mangled, DemangleOptions::new().no_params().no_return_type())
}

/// With the parameters that tell C++ overloads apart.
pub fn with_parameters(mangled: &str) -> String {
    demangle(mangled, DemangleOptions::new().no_return_type())
}

/// What [`short`] gives, for a C++ name that another tool has demangled in full.
pub fn shortened(name: &str) -> Option<String> {
    let (name, clones) = name.split_at(name.find(" [clone .").unwrap_or(name.len()));
    let qualifiers = [" &&", " &", " volatile", " const"];
    let name = qualifiers.iter().fold(name, |name, it| name.strip_suffix(it).unwrap_or(name));
    let mut name = &name[..last_outside(name.strip_suffix(')')?, b'(', false)?];
    if name.is_empty() || name.ends_with([' ', '.']) || name.rsplit(':').next() == Some("operator")
    {
        return None;
    }
    // Only a template has its return type. An operator's name has spaces and lone brackets.
    if name.ends_with('>') {
        let scope = name.split("operator").next()?;
        name = &name[last_outside(scope, b' ', true).map_or(0, |at| at + 1)..];
    }
    Some(name.to_owned() + &clones.replace(" [clone ", "").replace(']', ""))
}

/// The last `wanted` byte that is in no parentheses and, with `has_angles`, no angle brackets.
fn last_outside(text: &str, wanted: u8, has_angles: bool) -> Option<usize> {
    let mut depth = 0i64;
    text.bytes().rposition(|byte| {
        let is_found = byte == wanted && depth == 0;
        depth += i64::from(byte == b')' || has_angles && byte == b'>');
        depth -= i64::from(byte == b'(' || has_angles && byte == b'<');
        is_found
    })
}

/// Whether it is a C++ name that tells its parameters, mangled or not.
pub fn has_parameters(name: &str) -> bool {
    name.starts_with("_Z") || shortened(name).is_some()
}

fn demangle(mangled: &str, options: DemangleOptions) -> String {
    if let Some(name) = ocaml(mangled) {
        return name;
    }
    let mut name = Bounded(String::new());
    // Both libraries also accept forms with no `_`, which plain C names such as `i` or `R2` fit.
    let written = if !mangled.starts_with("_Z") && !mangled.starts_with("_R") {
        Err(fmt::Error)
    } else if let Ok(rust) = rustc_demangle::try_demangle(mangled) {
        write!(name, "{rust:#}")
    } else {
        // The compiler's suffix, such as `.cold`, is kept as it is on a C function.
        let (symbol, suffix) = mangled.split_at(mangled.find(['.', '@']).unwrap_or(mangled.len()));
        cpp_demangle::Symbol::new(symbol)
            .map_err(|_| fmt::Error)
            .and_then(|symbol| symbol.structured_demangle(&mut name, &options))
            .and_then(|()| name.write_str(suffix))
    };
    written.map_or_else(|_| mangled.to_owned(), |()| name.0)
}

/// Demangles an OCaml symbol: `caml`, then a module's name. `__` is a dot, and `$XX` is a byte.
pub fn ocaml(mangled: &str) -> Option<String> {
    let mut rest = mangled.as_bytes().strip_prefix(b"caml")?;
    rest.first().filter(|first| first.is_ascii_uppercase())?;
    let mut name = Vec::new();
    while let Some(&first) = rest.first() {
        let escaped = || hex::decode(rest.strip_prefix(b"$")?.get(..2)?).ok();
        let (byte, length) = match escaped() {
            Some(bytes) => (bytes[0], 3),
            None if rest.starts_with(b"__") => (b'.', 2),
            None => (first, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
    Some(String::from_utf8_lossy(&name).into())
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_their_source_has_them() {
        for (mangled, expected) in [
            ("main", "main"),
            ("i", "i"),
            ("_Z", "_Z"),
            ("_ZN5space4workEi", "space::work"),
            ("_ZN5space4workEi.cold", "space::work.cold"),
            ("_Z4spinILi3EEvl", "spin<3>"),
            ("_ZNK5Shape4areaEv", "Shape::area"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write"),
            ("camlWork__grind_81", "Work.grind_81"),
            ("camlStdlib__List__$40_12$4", "Stdlib.List.@_12$4"),
            ("caml_alloc_small", "caml_alloc_small"),
            ("_RNvCs1234_7mycrate4work", "mycrate::work"),
        ] {
            assert_eq!(short(mangled), expected);
        }
        assert_eq!(with_parameters("_ZN5space4workEi"), "space::work(int)");
    }

    #[test]
    fn a_name_in_full_is_shortened_as_its_mangled_form_is() {
        for (full, expected) in [
            ("Shape::area(void (*)(int)) const &", Some("Shape::area")),
            ("space::work(int) [clone .isra.0] [clone .cold]", Some("space::work.isra.0.cold")),
            (
                "std::pair<int, int> (anonymous namespace)::f<a, b>(a)",
                Some("(anonymous namespace)::f<a, b>"),
            ),
            ("bool a::operator< <int>(int)", Some("a::operator< <int>")),
            ("operator new(unsigned long)", Some("operator new")),
            ("f(int)::{lambda()#1}::operator()() const", Some("f(int)::{lambda()#1}::operator()")),
            ("Less::operator()", None),
            ("main.(*Server).Run", None),
            ("StubRoutines (1)", None),
        ] {
            assert_eq!(shortened(full).as_deref(), expected);
        }
    }
}
