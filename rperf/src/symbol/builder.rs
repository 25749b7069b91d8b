//! Puts a capture's stacks and their names together as a profile.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::dwarf::{SourceFrame, SourceFrames};
use super::object::Object;
use super::objects::Objects;
use super::table::kernel::{self, KernelSymbols};
use crate::binary::code::{Address, Code};
use crate::binary::jit::lines::WrittenOffsets;
use crate::binary::jit::{Jit, JitMap};
use crate::binary::stacks::Captured;
use crate::model::demangle;
use crate::model::profile::names::by_offset;
use crate::model::profile::{
    Function, FunctionId, GUEST, Line, Location, Module, ModuleId, NO_STACK, Profile, TRUNCATED,
    VDSO,
};

/// Many symbols can share one long name. Past this many bytes of names, further ones are cut short.
/// Past as many bytes of demangled names, further ones stay mangled.
const MOST_TEXT: usize = 256 << 20;
const SHORT_TEXT: usize = 64;

/// `sources` yields the DWARF frames of each address in turn, or nothing if there is no DWARF.
pub fn build(
    Captured { header, events, stacks, .. }: Captured,
    kernel: &KernelSymbols,
    objects: &Objects,
    sources: &mut impl Iterator<Item = SourceFrames>,
) -> Profile {
    let (mut modules, mut functions) =
        (IndexSet::<ModuleRef, RandomState>::default(), FunctionTable::after(0));
    let jits = read_jit_maps(&stacks.addresses);
    let locations = (stacks.addresses.iter())
        .map(|address| {
            let Symbolized { module, offset, name } = place(address, kernel, objects, &jits);
            let module = ModuleId(modules.insert_full(module).0 as u32);
            let lines = functions.lines(module, name, sources.next().unwrap_or_default());
            Location { module, offset, lines }
        })
        .collect();
    let modules = modules.into_iter().map(|ModuleRef { path, build_id, is_kernel, bias }| Module {
        path: path.into(),
        build_id: build_id.into(),
        is_kernel,
        bias,
    });
    let in_scheduler =
        |address: &Address| address.code == Code::Kernel && kernel.is_scheduler(address.offset);
    let mut profile = Profile {
        header,
        events,
        locations,
        modules: modules.collect(),
        functions: functions.into_functions(),
        embedded_code: Vec::new(),
        stacks: stacks.paths.into_iter().collect(),
        threads: stacks.threads.into_iter().collect(),
        slices: stacks.slices,
    };
    profile.remove_from_waits(|at| in_scheduler(&stacks.addresses[at.0 as usize]));
    profile
}

/// A module, in a form that is cheap to make for each address.
#[derive(PartialEq, Eq, Hash)]
struct ModuleRef<'a> {
    path: Cow<'a, str>,
    build_id: &'a str,
    is_kernel: bool,
    bias: Option<u64>,
}

struct Symbolized<'a> {
    module: ModuleRef<'a>,
    offset: u64,
    name: Name<'a>,
}

pub enum Name<'a> {
    Symbol {
        start: u64,
        mangled: Cow<'a, str>,
    },
    /// No symbol. `start` is the function's offset if that is known, and else zero.
    Absent {
        start: u64,
        stand_in: String,
    },
}

impl<'a> Name<'a> {
    /// The name of the code at `offset` in the file at `path`.
    pub fn in_object(object: &'a Object, path: &str, offset: u64) -> Self {
        match object.function(offset) {
            Some((offsets, Some(mangled))) => Self::Symbol { start: offsets.start, mangled },
            Some((Range { start, .. }, None)) => {
                Self::Absent { start, stand_in: by_offset(path, start) }
            }
            None => Self::marker(by_offset(path, offset)),
        }
    }

    fn marker(stand_in: String) -> Self {
        Self::Absent { start: 0, stand_in }
    }
}

type JitNames<'a> = HashMap<&'a Arc<JitMap>, HashMap<(u64, WrittenOffsets), Arc<str>>>;

/// Perf maps are read this late because a runtime keeps adding to them.
fn read_jit_maps(addresses: &IndexSet<Address, RandomState>) -> JitNames<'_> {
    let mut wanted: HashMap<&Arc<JitMap>, Vec<(u64, WrittenOffsets)>> = HashMap::new();
    for address in addresses {
        if let Code::Anonymous(Some(Jit { map, written })) = &address.code {
            wanted.entry(map).or_default().push((address.offset, *written));
        }
    }
    wanted.into_iter().map(|(map, queries)| (map, map.names(queries))).collect()
}

fn place<'a>(
    address: &'a Address,
    kernel: &'a KernelSymbols,
    objects: &'a Objects,
    jits: &'a JitNames<'a>,
) -> Symbolized<'a> {
    let offset = address.offset;
    let module = |path: &'a str, build_id: &'a str, is_kernel: bool| ModuleRef {
        path: path.into(),
        build_id,
        is_kernel,
        bias: None,
    };
    let in_object = |path: Cow<'a, str>| {
        let object = objects.get(&address.code);
        let name = Name::in_object(object, &path, offset);
        let (build_id, bias) = (object.build_id.as_str(), object.layout().bias());
        Symbolized { module: ModuleRef { path, build_id, is_kernel: false, bias }, offset, name }
    };
    let bare = |path: &'a str| Symbolized {
        module: module(path, "", false),
        offset,
        name: Name::marker(format!("{offset:#x}")),
    };
    let marker = |path: &'a str, is_kernel: bool| Symbolized {
        module: module(path, "", is_kernel),
        offset: 0,
        name: Name::marker(path.into()),
    };
    match &address.code {
        Code::File(file) => in_object(file.path.to_string_lossy()),
        Code::Vdso => in_object(VDSO.into()),
        Code::Anonymous(jit) => {
            match jit.as_ref().and_then(|it| jits[&it.map].get(&(offset, it.written))) {
                // No start, so that a function that was compiled twice has one row.
                Some(name) => Symbolized {
                    name: Name::Symbol { start: 0, mangled: (**name).into() },
                    ..bare("[jit]")
                },
                None => bare("[anon]"),
            }
        }
        Code::Unknown => bare("[unknown]"),
        &Code::Truncated(cut) => Symbolized { offset: cut as u64, ..marker(TRUNCATED, false) },
        Code::Guest => marker(GUEST, true),
        Code::NoStack => marker(NO_STACK, true),
        Code::Bpf(name) => {
            let name = Name::Symbol { start: 0, mangled: (**name).into() };
            Symbolized { module: module(kernel::BPF, "", true), offset, name }
        }
        Code::Kernel => kernel.symbol(offset).map_or_else(
            || marker("[kernel]", true),
            |symbol| Symbolized {
                module: module(symbol.module, symbol.build_id, true),
                offset: symbol.offset,
                name: Name::Symbol { start: symbol.offsets.start, mangled: symbol.name },
            },
        ),
    }
}

/// Interns the functions of a profile's locations.
pub struct FunctionTable {
    /// How many functions the profile has already.
    earlier: usize,
    /// Mangled names are demangled only at the end.
    distinct: IndexSet<Function, RandomState>,
    /// A cache: the last function without lines at each module and start.
    plain: HashMap<(ModuleId, u64), usize, RandomState>,
    /// The total size of their names and paths.
    bytes: usize,
}

impl FunctionTable {
    pub fn after(earlier: usize) -> Self {
        Self { earlier, distinct: IndexSet::default(), plain: HashMap::default(), bytes: 0 }
    }

    pub fn into_functions(self) -> Vec<Function> {
        demangle_all(self.distinct)
    }

    pub fn lines(&mut self, module: ModuleId, name: Name, sources: SourceFrames) -> Vec<Line> {
        let (Name::Symbol { start, mangled }, true) = (&name, sources.is_empty()) else {
            return self.new_lines(module, name, sources);
        };
        let key = (module, *start);
        if let Some(&index) =
            self.plain.get(&key).filter(|&&it| self.distinct[it].mangled == *mangled)
        {
            return vec![Line { function: FunctionId((self.earlier + index) as u32), number: 0 }];
        }
        let lines = self.new_lines(module, name, sources);
        self.plain.insert(key, lines[0].function.0 as usize - self.earlier);
        lines
    }

    fn new_lines(&mut self, module: ModuleId, name: Name, sources: SourceFrames) -> Vec<Line> {
        let mut line = |name: String, start: u64, source: SourceFrame| {
            let (mangled, source_file) = (source.function, source.file);
            let mut function = Function { module, name, mangled, source_file, start };
            if self.bytes > MOST_TEXT && !self.distinct.contains(&function) {
                [&mut function.mangled, &mut function.source_file].into_iter().for_each(shorten);
            }
            let size = function.mangled.len() + function.source_file.len();
            let (index, is_new) = self.distinct.insert_full(function);
            self.bytes += if is_new { size } else { 0 };
            Line { function: FunctionId((self.earlier + index) as u32), number: source.line }
        };
        let mut sources = sources.into_iter();
        let outermost = sources.next().unwrap_or_default();
        let mut lines: Vec<Line> =
            sources.rev().map(|inlined| line(String::new(), 0, inlined)).collect();
        lines.push(match name {
            Name::Symbol { start, mangled } => {
                line(String::new(), start, SourceFrame { function: mangled.into(), ..outermost })
            }
            Name::Absent { start, .. } if !outermost.function.is_empty() => {
                line(String::new(), start, outermost)
            }
            Name::Absent { start, stand_in } => line(stand_in, start, outermost),
        });
        lines
    }
}

fn shorten(text: &mut String) {
    if text.len() > SHORT_TEXT {
        *text = format!("{}…", &text[..text.floor_char_boundary(SHORT_TEXT)]);
    }
}

/// Names are short unless two overloads would then look alike.
fn demangle_all(functions: IndexSet<Function, RandomState>) -> Vec<Function> {
    let mut functions: Vec<Function> = functions.into_iter().collect();
    let mut room = MOST_TEXT;
    let mut within_room = |demangle: fn(&str) -> String, mangled: &str| {
        let name = if room == 0 { mangled.to_owned() } else { demangle(mangled) };
        // A name that is too long to demangle has cost as much as the longest.
        let has_failed = name == mangled && mangled.starts_with("_Z");
        room = room.saturating_sub(if has_failed { demangle::LONGEST } else { name.len() });
        name
    };
    for function in functions.iter_mut().filter(|function| !function.mangled.is_empty()) {
        function.name = within_room(demangle::short, &function.mangled);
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
            function.name = within_room(demangle::with_parameters, &function.mangled);
        }
    }
    functions
}
