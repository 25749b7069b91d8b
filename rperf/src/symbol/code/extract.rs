//! Extracts a function's code from its object, with its lines and the names of its targets.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;
use object::ReadRef;

use crate::binary::disassembly;
use crate::binary::elf::{ElfHeaders, own_vdso};
use crate::model::demangle;
use crate::model::profile::Module;
use crate::model::profile::embedded_code::{EmbeddedCode, SourceLine, SourceOrigin};
use crate::model::profile::names::by_offset;
use crate::os::budget;
use crate::os::file::FileReader;
use crate::symbol::dwarf::{DwarfQuery, SourceFrames};
use crate::symbol::object::Object;
use crate::symbol::table::stubs;

/// In bytes.
pub const LONGEST_FUNCTION: u64 = 4 << 20;

/// The function at `offset`, without source lines. [`queries`] asks for those.
pub fn of_object(object: &Object, module: &Module, offset: u64) -> Option<EmbeddedCode> {
    let Some(file) = &object.file else {
        return cut(object, module, offset, &own_vdso().filter(|_| module.is_vdso())?[..]);
    };
    let opened = file.opened.as_ref()?;
    let cut = || cut(object, module, offset, &FileReader::cached(&opened.file));
    let embedded = budget::charge_to(opened.untrusted_owner, cut)??;
    opened
        .is_unchanged()
        .then(|| EmbeddedCode { built: opened.metadata.modified().ok(), ..embedded })
}

fn cut<'a>(
    object: &Object,
    module: &Module,
    offset: u64,
    data: impl ReadRef<'a>,
) -> Option<EmbeddedCode> {
    let (headers, (offsets, _)) = (ElfHeaders::read(data)?, object.function(offset)?);
    let address = object.address_of(offsets.start)?;
    let mut embedded = read(module, offsets, address, &headers, data)?;
    let name_of = |address: u64| {
        let (function, name) = object.function_at(address)?;
        let unnamed =
            || Some(by_offset(&module.path, object.layout().offsets_from(function.start)?.start));
        Some((address - function.start, name.map(|name| demangle::short(&name)).or_else(unnamed)?))
    };
    name_targets(&mut embedded, name_of);
    let unnamed = targets(&embedded).filter(|target| !embedded.targets.contains_key(target));
    for (slot, content) in stubs::slots(&headers, data, unnamed.collect()) {
        let name = match content {
            stubs::GotEntry::Import(name) => Some(demangle::short(&name)),
            stubs::GotEntry::Address(at) => {
                name_of(at).filter(|it| it.0 == 0).map(|(_, name)| name)
            }
        };
        embedded.targets.extend(name.map(|name| (slot, format!("{name}@got"))));
    }
    Some(embedded)
}

/// Reads the code of a function at the link-time `address`.
pub fn read<'a>(
    module: &Module,
    offsets: Range<u64>,
    address: u64,
    headers: &ElfHeaders,
    data: impl ReadRef<'a>,
) -> Option<EmbeddedCode> {
    let length = offsets.end.checked_sub(offsets.start).filter(|&it| it <= LONGEST_FUNCTION)?;
    address.checked_add(length + u64::from(u8::MAX))?;
    Some(EmbeddedCode {
        module: module.clone(),
        offset: offsets.start,
        address,
        instruction_set: disassembly::instruction_set(headers.machine)?,
        code: headers.layout().bytes(data, address, length)?.to_vec(),
        built: None,
        origins: Vec::new(),
        spans: BTreeMap::new(),
        targets: BTreeMap::new(),
        untrusted_owner: None,
    })
}

/// The function's branch and operand targets that lie outside it.
fn targets(embedded: &EmbeddedCode) -> impl Iterator<Item = u64> + use<> {
    let own = embedded.address..embedded.address + embedded.code.len() as u64;
    let instructions =
        disassembly::decode(embedded.instruction_set, &embedded.code, own.start, None);
    let targets = instructions.into_iter().filter_map(|it| Some(it.target?.address()));
    targets.filter(move |target| !own.contains(target))
}

/// Names the targets. `name_of` gives an address's offset within its function, and that function's
/// name.
pub fn name_targets(embedded: &mut EmbeddedCode, name_of: impl Fn(u64) -> Option<(u64, String)>) {
    let named = targets(embedded).filter_map(|target| {
        let (within, name) = name_of(target)?;
        Some((target, if within == 0 { name } else { format!("{name}+{within:#x}") }))
    });
    embedded.targets.extend(named);
}

/// The index of each instruction in the code.
fn starts(embedded: &EmbeddedCode) -> impl Iterator<Item = u32> + use<> {
    let instructions = disassembly::decode(embedded.instruction_set, &embedded.code, 0, None);
    instructions.into_iter().map(|instruction| instruction.address as u32)
}

/// One DWARF query for each instruction.
pub fn queries(embedded: &EmbeddedCode, object: &Object) -> Vec<Option<DwarfQuery>> {
    starts(embedded).map(|index| object.query(embedded.offset.checked_add(index.into())?)).collect()
}

/// Adds the source lines, from the answers to [`queries`].
pub fn add_lines(
    embedded: &mut EmbeddedCode,
    object: &Object,
    answers: &mut impl Iterator<Item = SourceFrames>,
) {
    embedded.untrusted_owner = embedded.untrusted_owner.or(object.untrusted_owner());
    let (mut origins, mut last) = (IndexSet::new(), Vec::new());
    for (index, sources) in starts(embedded).zip(answers) {
        let lines = sources.into_iter().map(|source| SourceLine {
            origin: origins.insert_full((source.function, source.file)).0 as u32,
            number: source.line,
        });
        let lines: Vec<SourceLine> = lines.collect();
        if lines != last {
            last.clone_from(&lines);
            embedded.spans.insert(index, lines);
        }
    }
    let origins = origins.into_iter();
    embedded.origins = origins
        .map(|(name, file)| SourceOrigin { function: demangle::short(&name), file })
        .collect();
}
