//! Cuts a function out of its object, with its lines and the names of what it refers to.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;
use object::ReadRef;

use crate::binary::disassembly;
use crate::binary::elf::{Outline, own_vdso};
use crate::model::demangle;
use crate::model::profile::Module;
use crate::model::profile::embedded_code::{Excerpt, Origin, SourceLine};
use crate::model::profile::names::by_offset;
use crate::os::budget;
use crate::os::file::Reader;
use crate::symbol::dwarf::{Query, Sources};
use crate::symbol::object::Object;
use crate::symbol::table::stubs;

/// In bytes.
pub const LONGEST_FUNCTION: u64 = 4 << 20;

/// Without its lines, which `queries` ask for.
pub fn of_object(object: &Object, module: &Module, offset: u64) -> Option<Excerpt> {
    let Some(file) = &object.file else {
        return cut(object, module, offset, &own_vdso().filter(|_| module.is_vdso())?[..]);
    };
    let opened = file.opened.as_ref()?;
    let cut = || cut(object, module, offset, &Reader::cached(&opened.file));
    let excerpt = budget::on_behalf_of(opened.stranger, cut)??;
    opened.is_unchanged().then(|| Excerpt { built: opened.metadata.modified().ok(), ..excerpt })
}

fn cut<'a>(
    object: &Object,
    module: &Module,
    offset: u64,
    data: impl ReadRef<'a>,
) -> Option<Excerpt> {
    let (outline, (offsets, _)) = (Outline::read(data)?, object.function(offset)?);
    let address = object.address_of(offsets.start)?;
    let mut excerpt = read(module, offsets, address, &outline, data)?;
    let name_of = |address: u64| {
        let (function, name) = object.function_at(address)?;
        let unnamed =
            || Some(by_offset(&module.path, object.layout().offsets_from(function.start)?.start));
        Some((address - function.start, name.map(|name| demangle::short(&name)).or_else(unnamed)?))
    };
    name_targets(&mut excerpt, name_of);
    let unnamed = targets(&excerpt).filter(|target| !excerpt.targets.contains_key(target));
    for (slot, content) in stubs::slots(&outline, data, unnamed.collect()) {
        let name = match content {
            stubs::Slot::Import(name) => Some(demangle::short(&name)),
            stubs::Slot::Address(at) => name_of(at).filter(|it| it.0 == 0).map(|(_, name)| name),
        };
        excerpt.targets.extend(name.map(|name| (slot, format!("{name}@got"))));
    }
    Some(excerpt)
}

/// The code alone, of a function that the linker has put at `address`.
pub fn read<'a>(
    module: &Module,
    offsets: Range<u64>,
    address: u64,
    outline: &Outline,
    data: impl ReadRef<'a>,
) -> Option<Excerpt> {
    let length = offsets.end.checked_sub(offsets.start).filter(|&it| it <= LONGEST_FUNCTION)?;
    address.checked_add(length + u64::from(u8::MAX))?;
    Some(Excerpt {
        module: module.clone(),
        offset: offsets.start,
        address,
        instruction_set: disassembly::instruction_set(outline.machine)?,
        code: outline.layout().bytes(data, address, length)?.to_vec(),
        built: None,
        origins: Vec::new(),
        spans: BTreeMap::new(),
        targets: BTreeMap::new(),
        stranger: None,
    })
}

/// Those outside the function.
fn targets(excerpt: &Excerpt) -> impl Iterator<Item = u64> + use<> {
    let own = excerpt.address..excerpt.address + excerpt.code.len() as u64;
    let instructions = disassembly::decode(excerpt.instruction_set, &excerpt.code, own.start, None);
    let targets = instructions.into_iter().filter_map(|it| Some(it.target?.address()));
    targets.filter(move |target| !own.contains(target))
}

/// `name_of` tells how far into which function an address is.
pub fn name_targets(excerpt: &mut Excerpt, name_of: impl Fn(u64) -> Option<(u64, String)>) {
    let named = targets(excerpt).filter_map(|target| {
        let (within, name) = name_of(target)?;
        Some((target, if within == 0 { name } else { format!("{name}+{within:#x}") }))
    });
    excerpt.targets.extend(named);
}

/// The index of each instruction in the code.
fn starts(excerpt: &Excerpt) -> impl Iterator<Item = u32> + use<> {
    let instructions = disassembly::decode(excerpt.instruction_set, &excerpt.code, 0, None);
    instructions.into_iter().map(|instruction| instruction.address as u32)
}

/// One for each instruction.
pub fn queries(excerpt: &Excerpt, object: &Object) -> Vec<Option<Query>> {
    starts(excerpt).map(|index| object.query(excerpt.offset.checked_add(index.into())?)).collect()
}

/// Takes the answers to `queries`.
pub fn add_lines(
    excerpt: &mut Excerpt,
    object: &Object,
    answers: &mut impl Iterator<Item = Sources>,
) {
    excerpt.stranger = excerpt.stranger.or(object.stranger());
    let (mut origins, mut last) = (IndexSet::new(), Vec::new());
    for (index, sources) in starts(excerpt).zip(answers) {
        let lines = sources.into_iter().map(|source| SourceLine {
            origin: origins.insert_full((source.function, source.file)).0 as u32,
            number: source.line,
        });
        let lines: Vec<SourceLine> = lines.collect();
        if lines != last {
            last.clone_from(&lines);
            excerpt.spans.insert(index, lines);
        }
    }
    let origins = origins.into_iter();
    excerpt.origins =
        origins.map(|(name, file)| Origin { function: demangle::short(&name), file }).collect();
}
