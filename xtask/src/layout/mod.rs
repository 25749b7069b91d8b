//! Checks the layout of the source: few modules at the top, no circles, and rperf's layers.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};

use self::imports::{Imports, ItemPath};
use crate::shell::{files_below, root};

const LAYERED: &str = "rperf/src";
const CRATES: [&str; 5] = [LAYERED, "rperf-common/src", "rperf-ebpf/src", "tests", "xtask/src"];

const MOST_AT_TOP: usize = 14;

/// Each layer may import those before it, except for the paths beside it.
const LAYERS: [(&str, &[&str]); 10] = [
    ("base", &[]),
    ("model", &["clap", "aya", "nix", "procfs", "rustix", "tokio", "std::fs", "std::process"]),
    ("os", &["crate::model"]),
    ("binary", &[]),
    ("measure", &[]),
    ("symbol", &[]),
    ("runtime", &[]),
    ("collect", &[]),
    (
        "view",
        &[
            "crate::os",
            "crate::binary",
            "crate::measure",
            "crate::symbol",
            "crate::runtime",
            "crate::collect",
        ],
    ),
    ("cli", &[]),
];

/// The only layer that may hold `unsafe`.
const UNSAFE_LAYER: &str = "os";

type Modules = BTreeMap<ItemPath, Imports>;

pub fn check() -> Result<()> {
    for folder in CRATES {
        let top = root().join(folder);
        let mut files = Vec::new();
        for path in files_below(&top)?.iter().filter(|it| it.extension() == Some("rs".as_ref())) {
            files.push((path.strip_prefix(&top)?.display().to_string(), fs::read_to_string(path)?));
        }
        let faults = faults(&files, folder == LAYERED)?;
        ensure!(
            faults.is_empty(),
            "{folder} breaks the rules of docs/architecture.md:\n{}",
            faults.join("\n")
        );
    }
    Ok(())
}

/// `files` are the paths and texts of a crate's source.
fn faults(files: &[(String, String)], is_layered: bool) -> Result<Vec<String>> {
    let mut modules = Modules::new();
    add_module(vec!["crate".to_owned()], files, &mut modules)?;
    let mut faults = circles(&modules);
    let at_top = modules.keys().filter(|module| module.len() == 2).count();
    if at_top > MOST_AT_TOP {
        faults.push(format!("it has {at_top} modules at its top, and may have {MOST_AT_TOP}"));
    }
    for (module, imports) in modules.iter().filter(|(module, _)| is_layered && module.len() > 1) {
        faults.extend(layer_faults(module, imports));
    }
    Ok(faults)
}

/// Adds a module and all that it declares, and so leaves out those that are only for tests.
fn add_module(module: ItemPath, files: &[(String, String)], modules: &mut Modules) -> Result<()> {
    let names = match module[1..].join("/").as_str() {
        "" => ["lib.rs".to_owned(), "main.rs".to_owned()],
        path => [format!("{path}.rs"), format!("{path}/mod.rs")],
    };
    // A module that has a `#[path]` is checked with the crate that holds its file.
    let file = names.iter().find_map(|name| files.iter().find(|(path, _)| path == name));
    let imports = Imports::of(&module, file.map_or("", |(_, text)| text));
    let imports = imports.with_context(|| format!("cannot read {}", module.join("::")))?;
    for child in &imports.children {
        add_module(imports::joined(&module, child), files, modules)?;
    }
    modules.insert(module, imports);
    Ok(())
}

fn layer_faults(module: &ItemPath, imports: &Imports) -> Vec<String> {
    let (name, index_of) =
        (module.join("::"), |it: &str| LAYERS.iter().position(|(own, _)| *own == it));
    let Some(own) = index_of(&module[1]) else { return vec![format!("{name} is in no layer")] };
    let is_barred = |path: &&ItemPath| {
        let is_later = path[0] == "crate" && path.get(1).and_then(|it| index_of(it)) > Some(own);
        let is_below =
            |barred: &&str| barred.split("::").eq(path.iter().take(barred.split("::").count()));
        is_later || LAYERS[own].1.iter().any(is_below)
    };
    let barred: BTreeSet<_> =
        imports.used.iter().chain(imports.names.values()).filter(is_barred).collect();
    let is_unsafe = imports.has_unsafe && module[1] != UNSAFE_LAYER;
    let faults = barred.into_iter().map(|path| format!("{name} may not use {}", path.join("::")));
    faults.chain(is_unsafe.then(|| format!("{name} may not use `unsafe`"))).collect()
}

/// The module that defines an item, found through re-exports. `None` for another crate's.
fn home<'a>(path: &[String], modules: &'a Modules) -> Option<&'a ItemPath> {
    let (module, imports) =
        (1..=path.len()).rev().find_map(|end| modules.get_key_value(&path[..end]))?;
    match path.get(module.len()).and_then(|name| imports.names.get(name)) {
        Some(original) => home(&[original, &path[module.len() + 1..]].concat(), modules),
        None => Some(module),
    }
}

/// The imports that are part of a circle. Within a folder, each subfolder counts as one module.
fn circles(modules: &Modules) -> Vec<String> {
    let mut edges = BTreeMap::new();
    for (from, imports) in modules {
        for to in
            imports.used.iter().filter_map(|path| home(path, modules)).filter(|to| *to != from)
        {
            let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
            // The folder is part of each end, since a `mod.rs` is not the folder that it heads.
            let [start, end] = [from, to].map(|it| (&it[..shared], it.get(shared)));
            edges.entry((start, end)).or_insert((from, to));
        }
    }
    loop {
        let (starts, ends): (BTreeSet<_>, BTreeSet<_>) = edges.keys().copied().unzip();
        if starts == ends {
            let describe = |(from, to): (&ItemPath, &ItemPath)| {
                format!("in a circle: {} uses {}", from.join("::"), to.join("::"))
            };
            return edges.into_values().map(describe).collect();
        }
        edges.retain(|(start, end), _| ends.contains(start) && starts.contains(end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults_of(files: &[(&str, &str)], is_layered: bool) -> Vec<String> {
        let files: Vec<_> = files.iter().map(|&(path, text)| (path.into(), text.into())).collect();
        faults(&files, is_layered).unwrap()
    }

    #[test]
    fn the_source_keeps_to_the_rules() {
        check().unwrap();
    }

    #[test]
    fn a_circle_is_found_however_its_imports_are_written() {
        let with = |back: &str| {
            let folder = "mod one; mod two; pub use self::one::One;";
            let files = [
                ("lib.rs", "mod a; mod b;"),
                ("a/mod.rs", folder),
                ("a/one.rs", "use super::two::{self, Two};"),
                ("a/two.rs", back),
                ("b.rs", "use crate::a::One;"),
            ];
            faults_of(&files, false).len()
        };
        for back in [
            "use crate::a::one::One;",
            "use super::{One as Other};",
            "use crate::a; fn f() { a::one::g() }",
            "mod inner { fn f() { m!(super::super::one::g()) } }",
            "type T = Vec<crate::b::B>;",
        ] {
            assert_eq!(with(back), 2, "{back}");
        }
        assert_eq!(with("#[cfg(test)] mod tests { use crate::a::One; } // super::one::One"), 0);
    }

    #[test]
    fn a_layer_may_use_only_what_it_is_allowed() {
        let with = |layer: &str, text: &str| {
            let (top, file) = ("mod model; mod os; mod view; mod cli;", format!("{layer}.rs"));
            faults_of(&[("lib.rs", top), (&file, text)], true)
        };
        assert_eq!(with("view", "use crate::cli::X;"), ["crate::view may not use crate::cli::X"]);
        for (layer, text) in [
            ("view", "pub use crate::os::X;"),
            ("os", "use crate::model::X;"),
            ("model", "use std::{fmt, fs::File};"),
            ("model", "#[derive(clap::ValueEnum)] enum E {}"),
            ("cli", "fn f() { unsafe {} }"),
        ] {
            assert_eq!(with(layer, text).len(), 1, "{layer}: {text}");
        }
        assert_eq!(
            with("cli", "use crate::os::X;").len() + with("os", "unsafe fn f() {}").len(),
            0
        );
        assert_eq!(faults_of(&[("lib.rs", "mod misc;")], true), ["crate::misc is in no layer"]);
    }

    #[test]
    fn a_crate_has_few_modules_at_its_top() {
        let with = |count: usize| {
            let top: Vec<_> = (0..count).map(|index| format!("mod m{index};")).collect();
            faults_of(&[("lib.rs", &top.concat())], false).len()
        };
        assert_eq!((with(14), with(15)), (0, 1));
    }
}
