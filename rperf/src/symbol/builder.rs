//! Puts a capture's stacks and their names together as a profile.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::dwarf::{Source, Sources};
use super::kernel::{self, Kernel};
use super::objects::Objects;
use crate::capture::Captured;
use crate::code::{Address, Code};
use crate::demangle;
use crate::jit::JitMap;
use crate::profile::{
    Function, FunctionId, Line, Location, Module, ModuleId, Profile, TRUNCATED, VDSO,
};

/// `sources` goes on with an entry for each of the addresses, or none at all.
pub fn build(
    Captured { header, events, stacks, .. }: Captured,
    kernel: &Kernel,
    objects: &Objects,
    sources: &mut impl Iterator<Item = Sources>,
) -> Profile {
    let (mut modules, mut tables) = (IndexSet::<Module, RandomState>::default(), Tables::after(0));
    let jits = read_jit_maps(&stacks.addresses);
    let locations = (stacks.addresses.iter())
        .map(|address| {
            let Place { module, offset, name } = place(address, kernel, objects, &jits);
            let module = ModuleId(modules.insert_full(module).0 as u32);
            let lines = tables.lines(module, name, sources.next().unwrap_or_default());
            Location { module, offset, lines }
        })
        .collect();
    Profile {
        header,
        events,
        locations,
        modules: modules.into_iter().collect(),
        functions: tables.into_functions(),
        excerpts: Vec::new(),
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

pub enum Name {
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
        bias: None,
    };
    let in_object = |path: &str| {
        let object = objects.get(&address.code);
        let module =
            Module { bias: object.layout().bias(), ..module(path, &object.build_id, false) };
        let name = object.symbol(offset).map_or_else(
            || Name::Absent(format!("{}+{offset:#x}", module.name())),
            |(offsets, name)| Name::Symbol { start: offsets.start, mangled: name.into() },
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
        Code::Vdso => in_object(VDSO),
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
                name: Name::Symbol { start: symbol.offsets.start, mangled: symbol.name.into() },
            },
        ),
    }
}

/// The functions that locations are given.
pub struct Tables {
    /// How many the profile has already.
    earlier: usize,
    /// Those with a mangled name have no other yet.
    functions: IndexSet<Function, RandomState>,
}

impl Tables {
    pub fn after(earlier: usize) -> Self {
        Self { earlier, functions: IndexSet::default() }
    }

    pub fn into_functions(self) -> Vec<Function> {
        demangle_all(self.functions)
    }

    pub fn lines(&mut self, module: ModuleId, name: Name, sources: Sources) -> Vec<Line> {
        let mut line = |name: String, start: u64, source: Source| {
            let function = Function {
                module,
                name,
                mangled: source.function,
                source_file: source.file,
                start,
            };
            Line {
                function: FunctionId(
                    (self.earlier + self.functions.insert_full(function).0) as u32,
                ),
                number: source.line,
            }
        };
        let mut sources = sources.into_iter();
        let outermost = sources.next().unwrap_or_default();
        let mut lines: Vec<Line> =
            sources.rev().map(|inlined| line(String::new(), 0, inlined)).collect();
        lines.push(match name {
            Name::Symbol { start, mangled } => {
                line(String::new(), start, Source { function: mangled, ..outermost })
            }
            Name::Absent(_) if !outermost.function.is_empty() => line(String::new(), 0, outermost),
            Name::Absent(stand_in) => line(stand_in, 0, outermost),
        });
        lines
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
