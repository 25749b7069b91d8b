//! Ruby's reference interpreter.

use rperf_common::runtime::{RUBY, ruby};

use super::build::{self, Build, WalkRecipe};
use super::function::{Lines, Texts};
use super::language::{InterpreterFrames, Language};
use crate::binary::elf::exports::Exports;
use crate::binary::unwind::function_ranges;

const OFFSETS: &str = include_str!("offsets.txt");
const MARKER: &str = "rb_iseq_eval";

pub const LANGUAGE: Language = Language::walked(InterpreterFrames {
    name: "Ruby",
    id: RUBY,
    fields: ruby::FIELDS,
    offsets: OFFSETS,
    marker: MARKER,
    examine,
    name_function,
    read_lines: |_| Lines::Given,
    switcher: None,
});

fn examine(file: &Exports) -> Option<Build> {
    let version = String::from_utf8_lossy(file.contents("ruby_version", 16)?);
    let offsets = version.rsplit_once('.').and_then(|(minor, _)| build::offsets(OFFSETS, minor));
    Some(Build {
        main_loop: file.symbol("rb_vm_exec").map(|it| it.start).or_else(|| hidden_loop(file))?,
        walk: offsets.map(|offsets| WalkRecipe { offsets, globals: &[], has_thread_locals: true }),
    })
}

/// From 3.3 on, a stripped file has no symbol for the loop. It is the largest function that
/// the marker calls.
fn hidden_loop(file: &Exports) -> Option<u64> {
    let (functions, branches) =
        (function_ranges(file.data), build::branches(file, &file.symbol(MARKER)?));
    let callees = branches
        .into_iter()
        .filter_map(|(to, _)| build::holder(&functions, to).filter(|callee| callee.start == to));
    callees.max_by_key(|callee| callee.end - callee.start).map(|callee| callee.start)
}

/// The label, which from 3.4 on has the method's class before the method's own name.
fn name_function(Texts { head, name, scope, .. }: &Texts) -> String {
    if head.detail & ruby::HAS_CLASSES == 0 {
        return name.clone();
    }
    let mut label = name.as_str();
    while let Some(outer) =
        label.strip_prefix("rescue in ").or_else(|| label.strip_prefix("ensure in "))
    {
        label = outer;
    }
    let own = label.len().checked_sub((head.detail % ruby::HAS_CLASSES) as usize);
    let is_constant = scope.starts_with(char::is_uppercase) && !scope.contains(['#', '<', ' ']);
    match own.and_then(|own| label.split_at_checked(own)) {
        // `<main>` and `<class:Name>` are not methods, but `<=>` is.
        Some((_, own)) if own.len() > 3 && own.starts_with('<') => label.to_owned(),
        Some((blocks, own)) if is_constant && (blocks.is_empty() || blocks.ends_with(" in ")) => {
            let mark = if head.detail & ruby::IS_SINGLETON == 0 { '#' } else { '.' };
            format!("{blocks}{scope}{mark}{own}")
        }
        _ => label.to_owned(),
    }
}
