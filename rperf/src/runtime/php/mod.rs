//! PHP.

use object::ReadRef;
use rperf_common::runtime::{PHP, php};

use super::build::{self, Build, WalkRecipe};
use super::function::{Lines, Texts};
use super::language::{InterpreterFrames, Language};
use crate::binary::elf::exports::Exports;

const OFFSETS: &str = include_str!("offsets.txt");
const LOOP: &str = "execute_ex";

/// By the number of their bit.
const INCLUSIONS: [&str; 5] = ["eval", "include", "include_once", "require", "require_once"];

pub const LANGUAGE: Language = Language::walked(InterpreterFrames {
    name: "PHP",
    id: PHP,
    fields: php::FIELDS,
    offsets: OFFSETS,
    marker: LOOP,
    examine,
    name_function,
    read_lines: |_| Lines::Given,
    switcher: None,
});

fn examine(file: &Exports) -> Option<Build> {
    // Every build has this header's text, whether or not it sends it.
    let at = file.after(".rodata", "X-Powered-By: PHP/")?;
    let version = String::from_utf8_lossy(file.data.read_bytes_at(at, 8).ok()?);
    let minor: Vec<&str> = version.split('.').take(2).collect();
    // A thread-safe build lacks the variable.
    let walk = build::offsets(OFFSETS, &minor.join(".")).map(|offsets| WalkRecipe {
        offsets,
        globals: &["executor_globals"],
        has_thread_locals: false,
    });
    Some(Build { main_loop: file.symbol(LOOP)?.start, walk })
}

fn name_function(Texts { head, name, scope, .. }: &Texts) -> String {
    // An anonymous class has its place after a zero.
    match (scope.split('\0').next().unwrap_or_default(), name.as_str()) {
        (_, "") => {
            (*INCLUSIONS.get(head.detail.trailing_zeros() as usize).unwrap_or(&"{main}")).to_owned()
        }
        ("", name) => name.to_owned(),
        (class, name) => format!("{class}::{name}"),
    }
}
