//! Perl.

use rperf_common::runtime::{PERL, perl};

use super::build::{self, Build, WalkRecipe};
use super::function::{Lines, Texts};
use super::language::{InterpreterFrames, Language};
use crate::binary::elf::exports::Exports;

const OFFSETS: &str = include_str!("offsets.txt");
const LOOP: &str = "Perl_runops_standard";

pub const LANGUAGE: Language = Language::walked(InterpreterFrames {
    name: "Perl",
    id: PERL,
    fields: perl::FIELDS,
    offsets: OFFSETS,
    marker: LOOP,
    examine,
    name_function,
    read_lines: |_| Lines::Given,
    switcher: None,
});

fn examine(file: &Exports) -> Option<Build> {
    let number = |name: &str| file.contents(name, 1)?.first().copied();
    let version = number("PL_revision").zip(number("PL_version"));
    // Without threads, the interpreter's fields are variables, and a statement has another form.
    let version = version.filter(|_| file.symbol("PL_thr_key").is_some());
    let offsets =
        version.and_then(|(major, minor)| build::offsets(OFFSETS, &format!("{major}.{minor}")));
    Some(Build {
        main_loop: file.symbol(LOOP)?.start,
        walk: offsets.map(|offsets| WalkRecipe {
            offsets,
            globals: &["PL_curinterp"],
            has_thread_locals: false,
        }),
    })
}

fn name_function(Texts { head, name, scope, .. }: &Texts) -> String {
    match head.detail {
        perl::unnamed::EVAL => "(eval)".to_owned(),
        perl::unnamed::MAIN => "(main)".to_owned(),
        _ if scope.is_empty() => name.clone(),
        _ => format!("{scope}::{name}"),
    }
}
