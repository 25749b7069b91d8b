//! Finds the module and the name of an address, in whichever table its kind of code has.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::object::Object;
use super::objects::Objects;
use super::table::kernel::{self, KernelSymbols};
use crate::binary::code::Code;
use crate::binary::jit::dump::DumpedFunction;
use crate::binary::jit::lines::WrittenOffsets;
use crate::binary::jit::{Jit, JitMap};
use crate::binary::script::ScriptFunction;
use crate::binary::stacks::addresses::Addresses;
use crate::model::profile::memory::MAPPED_FILES;
use crate::model::profile::missing::MISSING;
use crate::model::profile::names::by_offset;
use crate::model::profile::{GUEST, Module, NO_STACK, Role, TRUNCATED, VDSO, WOKEN_BY};

/// A module, in a form that is cheap to make for each address.
#[derive(PartialEq, Eq, Hash)]
pub struct ModuleRef<'a> {
    path: Cow<'a, str>,
    build_id: &'a str,
    is_kernel: bool,
    bias: Option<u64>,
    role: Role,
}

impl ModuleRef<'_> {
    pub fn to_module(&self) -> Module {
        let Self { path, build_id, is_kernel, bias, role } = self;
        Module {
            path: path.to_string(),
            build_id: (*build_id).to_owned(),
            is_kernel: *is_kernel,
            bias: *bias,
            role: role.clone(),
        }
    }
}

pub struct Symbolized<'a> {
    pub module: ModuleRef<'a>,
    pub offset: u64,
    pub name: Name<'a>,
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
    /// A script's function, which is shown as it is. `start` is its first line.
    Script {
        start: u64,
        name: &'a str,
        file: &'a str,
        line: u32,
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

pub type JitNames<'a> = HashMap<&'a Arc<JitMap>, HashMap<(u64, WrittenOffsets), Arc<str>>>;

/// Perf maps are read this late because a runtime keeps adding to them.
pub fn read_jit_maps(addresses: &Addresses) -> JitNames<'_> {
    let mut wanted: HashMap<&Arc<JitMap>, Vec<(u64, WrittenOffsets)>> = HashMap::new();
    for (code, offset) in addresses.iter() {
        if let Code::Anonymous(Some(Jit { map, written })) = code {
            wanted.entry(map).or_default().push((offset, *written));
        }
    }
    wanted.into_iter().map(|(map, queries)| (map, map.names(queries))).collect()
}

/// Its module is the dump, and its offsets are those of its code there.
fn dumped(function: &DumpedFunction, offset: u64) -> Symbolized<'_> {
    let (start, path) = (function.code.start, function.file.path.to_string_lossy());
    let module = ModuleRef { path, build_id: "", is_kernel: false, bias: None, role: Role::Native };
    let name = match &*function.texts().name {
        "" => Name::Absent { start, stand_in: by_offset(&module.path, start) },
        name => Name::Symbol { start, mangled: name.into() },
    };
    Symbolized { module, offset: start + offset, name }
}

pub fn look_up<'a>(
    code: &'a Code,
    offset: u64,
    kernel: &'a KernelSymbols,
    objects: &'a Objects,
    jits: &'a JitNames<'a>,
) -> Symbolized<'a> {
    let module = |path: &'a str, build_id: &'a str, is_kernel: bool| ModuleRef {
        path: path.into(),
        build_id,
        is_kernel,
        bias: None,
        role: Role::Native,
    };
    let in_object = |path: Cow<'a, str>| {
        let object = objects.get(code);
        let name = Name::in_object(object, &path, offset);
        let (build_id, bias) = (object.build_id.as_str(), object.layout().bias());
        let role =
            code.interpreted_at(offset).map_or(Role::Native, |it| Role::Interpreter(it.into()));
        Symbolized {
            module: ModuleRef { path, build_id, is_kernel: false, bias, role },
            offset,
            name,
        }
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
    match code {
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
        Code::Dumped(function) => dumped(function, offset),
        Code::Unknown => bare("[unknown]"),
        &Code::Truncated(cut) => Symbolized { offset: cut as u64, ..marker(TRUNCATED, false) },
        Code::Script(function) => {
            let ScriptFunction { language, name, file, first_line, .. } = &**function;
            let built_in = || format!("[{}]", language.to_ascii_lowercase()).into();
            let path = if file.is_empty() { built_in() } else { file.into() };
            Symbolized {
                module: ModuleRef {
                    path,
                    role: Role::Script((*language).into()),
                    ..module("", "", false)
                },
                offset,
                name: Name::Script { start: (*first_line).into(), name, file, line: offset as u32 },
            }
        }
        &Code::Missing(language, cause) => Symbolized {
            module: ModuleRef {
                role: Role::Missing(language.into()),
                ..module(MISSING, "", false)
            },
            offset: cause as u64,
            name: Name::marker(format!("[missing {language} frames]")),
        },
        Code::Guest => marker(GUEST, true),
        Code::MappedFiles => marker(MAPPED_FILES, false),
        Code::NoStack => marker(NO_STACK, true),
        Code::WokenBy => marker(WOKEN_BY, true),
        Code::Bpf(name) => {
            let name = Name::Symbol { start: 0, mangled: (**name).into() };
            Symbolized { module: module(kernel::BPF, "", true), offset, name }
        }
        Code::OtherKernel(name) => {
            Symbolized { module: module(name, "", true), ..marker("[kernel]", true) }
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
