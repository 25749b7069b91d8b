//! Puts a capture's stacks and their names together as a profile.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::demangle;
use super::dwarf::{Source, Sources};
use super::kernel::{self, Kernel};
use super::objects::Objects;
use crate::capture::Captured;
use crate::code::{Address, Code};
use crate::jit::JitMap;
use crate::profile::{Function, FunctionId, Line, Location, Module, ModuleId, Profile, TRUNCATED};

/// `sources` goes on with an entry for each of the addresses, or none at all.
pub fn build(
    Captured { header, events, stacks }: Captured,
    kernel: &Kernel,
    objects: &Objects,
    sources: &mut impl Iterator<Item = Sources>,
) -> Profile {
    let mut tables = Tables::default();
    let jits = read_jit_maps(&stacks.addresses);
    let locations = (stacks.addresses.iter())
        .map(|address| {
            tables.location(
                place(address, kernel, objects, &jits),
                sources.next().unwrap_or_default(),
            )
        })
        .collect();
    Profile {
        header,
        events,
        locations,
        modules: tables.modules.into_iter().collect(),
        functions: demangle_all(tables.functions),
        stacks: stacks.paths.into_iter().collect(),
        threads: stacks.threads.into_iter().collect(),
        slices: stacks.slices,
    }
}

struct Place {
    module: Module,
    offset: u64,
    name: Name,
}

enum Name {
    Symbol {
        start: u64,
        mangled: String,
    },
    /// What to show in place of one.
    Absent(String),
}

/// By code and address.
type JitNames = HashMap<Code, HashMap<u64, String>>;

/// They are read only now, since a runtime adds to them as it goes.
fn read_jit_maps(addresses: &IndexSet<Address, RandomState>) -> JitNames {
    let mut wanted: HashMap<&Arc<JitMap>, BTreeSet<u64>> = HashMap::new();
    for address in addresses {
        if let Code::Anonymous(Some(map)) = &address.code {
            wanted.entry(map).or_default().insert(address.offset);
        }
    }
    let names =
        wanted.into_iter().map(|(map, at)| (Code::Anonymous(Some(Arc::clone(map))), map.names(at)));
    names.collect()
}

fn place(address: &Address, kernel: &Kernel, objects: &Objects, jits: &JitNames) -> Place {
    let offset = address.offset;
    let module = |path: &str, build_id: &str, is_kernel: bool| Module {
        path: path.into(),
        build_id: build_id.into(),
        is_kernel,
    };
    let in_object = |path: &str| {
        let object = objects.get(&address.code);
        let module = module(path, &object.build_id, false);
        let name = object.symbol(offset).map_or_else(
            || Name::Absent(format!("{}+{offset:#x}", module.name())),
            |(start, name)| Name::Symbol { start, mangled: name.into() },
        );
        Place { module, offset, name }
    };
    let bare = |path: &str| Place {
        module: module(path, "", false),
        offset,
        name: Name::Absent(format!("{offset:#x}")),
    };
    let marker = |path: &str, is_kernel: bool| Place {
        module: module(path, "", is_kernel),
        offset: 0,
        name: Name::Absent(path.into()),
    };
    match &address.code {
        Code::File(file) => in_object(&file.path.to_string_lossy()),
        Code::Vdso => in_object("[vdso]"),
        Code::Anonymous(_) => match jits.get(&address.code).and_then(|names| names.get(&offset)) {
            // With no start, so that a function that was compiled twice is one.
            Some(name) => {
                Place { name: Name::Symbol { start: 0, mangled: name.clone() }, ..bare("[jit]") }
            }
            None => bare("[anon]"),
        },
        Code::Unknown => bare("[unknown]"),
        &Code::Truncated(cut) => Place { offset: cut as u64, ..marker(TRUNCATED, false) },
        Code::Bpf(name) => {
            let name = Name::Symbol { start: 0, mangled: name.to_string() };
            Place { module: module(kernel::BPF, "", true), offset, name }
        }
        Code::Kernel => kernel.symbol(offset).map_or_else(
            || marker("[kernel]", true),
            |symbol| Place {
                module: module(symbol.module, symbol.build_id, true),
                offset: symbol.offset,
                name: Name::Symbol { start: symbol.start, mangled: symbol.name.into() },
            },
        ),
    }
}

#[derive(Default)]
struct Tables {
    modules: IndexSet<Module, RandomState>,
    /// Those with a mangled name have no other yet.
    functions: IndexSet<Function, RandomState>,
}

impl Tables {
    fn location(&mut self, place: Place, sources: Sources) -> Location {
        let module = ModuleId(self.modules.insert_full(place.module).0 as u32);
        let mut line = |name: String, start: u64, source: Source| {
            let function = Function {
                module,
                name,
                mangled: source.function,
                source_file: source.file,
                start,
            };
            Line {
                function: FunctionId(self.functions.insert_full(function).0 as u32),
                number: source.line,
            }
        };
        let mut sources = sources.into_iter();
        let outermost = sources.next().unwrap_or_default();
        let mut lines: Vec<Line> =
            sources.rev().map(|inlined| line(String::new(), 0, inlined)).collect();
        lines.push(match place.name {
            Name::Symbol { start, mangled } => {
                line(String::new(), start, Source { function: mangled, ..outermost })
            }
            Name::Absent(_) if !outermost.function.is_empty() => line(String::new(), 0, outermost),
            Name::Absent(stand_in) => line(stand_in, 0, outermost),
        });
        Location { module, offset: place.offset, lines }
    }
}

/// Names are short unless two overloads would then look alike.
fn demangle_all(functions: IndexSet<Function, RandomState>) -> Vec<Function> {
    let mut functions: Vec<Function> = functions.into_iter().collect();
    for function in functions.iter_mut().filter(|function| !function.mangled.is_empty()) {
        function.name = demangle::short(&function.mangled);
    }
    let mut spellings: HashMap<(ModuleId, &str), HashSet<&str, RandomState>, RandomState> =
        HashMap::default();
    for function in &functions {
        spellings.entry((function.module, &function.name)).or_default().insert(&function.mangled);
    }
    let overloaded: Vec<bool> = functions
        .iter()
        .map(|function| spellings[&(function.module, &*function.name)].len() > 1)
        .collect();
    for (function, overloaded) in functions.iter_mut().zip(overloaded) {
        if overloaded && !function.mangled.is_empty() {
            function.name = demangle::with_parameters(&function.mangled);
        }
    }
    functions
}
