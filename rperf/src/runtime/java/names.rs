//! Reads HotSpot's units: a method's bytecode, or an `nmethod` with the methods that it has inlined.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use rperf_common::runtime::jit::unit::{UnitRecord, tier};
use rperf_common::runtime::jit::{Reader, hotspot};

use super::compressed::CompressedStream;
use super::methods::Method;
use super::tables::VmStructs;
use crate::binary::disassembly::{NATIVE_SET, decode};
use crate::binary::script::JitFile;
use crate::model::instruction::{Flow, Instruction, InstructionSet, InstructionTarget};
use crate::runtime::peek::{Peek, field};
use crate::runtime::unit::{Described, ScopeId, Undescribed, Unit, UnitReader};

const OLDEST: u32 = 11;
const NEWEST: u32 = 25;

/// A `PcDesc` has four numbers: an offset in the code, and then that of its innermost scope. The last has no scope.
const PC_DESCRIPTION: usize = 16;

/// A loop's jump back comes within so many bytes of its safepoint.
const LOOP_END: usize = 24;

struct JavaNames {
    tables: VmStructs,
    reader: Box<Reader>,
    avoids_zero: bool,
    /// By address. Every unit of a batch ran before the batch, so a method that it still has was there all along.
    methods: HashMap<u64, Arc<Method>>,
}

/// The debug information of an `nmethod`.
struct Compilation {
    method: u64,
    code: u64,
    instructions: Vec<u8>,
    pcs: Vec<u8>,
    scopes: Vec<u8>,
    /// The address of the array that a scope's method is in.
    metadata: u64,
}

pub fn describe(file: &JitFile, base: u64, memory: Peek) -> Result<Described, Undescribed> {
    let tables = VmStructs::read(file, base, memory).ok_or(Undescribed::Unknown)?;
    if !tables.has_started(memory).ok_or(Undescribed::Unknown)? {
        return Err(Undescribed::NotYet);
    }
    let names = JavaNames::new(tables, memory).ok_or(Undescribed::Unknown)?;
    Ok((names.reader.runtime, Box::new(names)))
}

/// A runtime whose tables are made up.
#[cfg(any(test, fuzzing))]
pub fn invented(
    value: impl Fn(&str) -> Option<u64> + Send + 'static,
    memory: Peek,
) -> Option<Described> {
    let tables = VmStructs(Box::new(value));
    let mut reader = tables.reader(memory)?;
    reader.runtime.addresses = [8, 16, 0, 1 << 20, 24, 0, 0, 0, 1 << 20, 0, 0, 0, 0, 0, 0, 0];
    let names = JavaNames {
        avoids_zero: tables.has_offsets(),
        tables,
        reader,
        methods: HashMap::default(),
    };
    Some((names.reader.runtime, Box::new(names)))
}

impl UnitReader for JavaNames {
    fn read(&mut self, record: &UnitRecord, memory: Peek, cached: Peek) -> Option<Unit> {
        let unit = if record.tier == tier::INTERPRETED {
            self.interpreted(record.function, cached)
        } else {
            self.compiled(record.code, cached)
        };
        // What is still there was there all along, and so were the methods that it refers to.
        let is_there = if record.tier == tier::INTERPRETED {
            hotspot::stamp_method(&mut self.reader, memory, record.function)
        } else {
            hotspot::stamp_blob(&mut self.reader, memory, record.code)
        };
        let [first, second] = self.reader.stamp;
        if !is_there || record.stamp != [first, second] && record.stamp != [first, 0] {
            return None;
        }
        unit
    }

    fn end_batch(&mut self) {
        self.methods = HashMap::default();
    }
}

impl JavaNames {
    fn new(tables: VmStructs, memory: Peek) -> Option<Self> {
        let version: u32 = memory.get(tables.get("Abstract_VM_Version::_vm_major_version")?, 0)?;
        let mut reader = tables.reader(memory).filter(|_| (OLDEST..=NEWEST).contains(&version))?;
        reader.runtime.addresses = tables.addresses(memory)?;
        Some(Self { tables, reader, avoids_zero: version >= 20, methods: HashMap::default() })
    }

    fn method(&mut self, address: u64, memory: Peek) -> Option<Arc<Method>> {
        if !self.methods.contains_key(&address) {
            self.methods.insert(
                address,
                Method::read(&self.tables, self.avoids_zero, memory, address)?.into(),
            );
        }
        self.methods.get(&address).cloned()
    }

    fn interpreted(&mut self, address: u64, memory: Peek) -> Option<Unit> {
        let method = self.method(address, memory)?;
        let mut unit = Unit::new(Arc::clone(&method.function), method.bytecode);
        let ends = method.lines.iter().skip(1).map(|&(start, _)| start).chain([method.length]);
        ends.zip(&method.lines).for_each(|(end, &(_, line))| unit.add_line(end, line));
        Some(unit)
    }

    /// The compilers describe only calls and safepoints. Any other instruction counts as part of the next such.
    fn compiled(&mut self, block: u64, memory: Peek) -> Option<Unit> {
        let compilation = Compilation::read(
            &self.tables,
            memory,
            block.wrapping_add(self.tables.get("HeapBlock")?),
        )?;
        let outermost = self.method(compilation.method, memory)?;
        // A position is the address after an instruction.
        let mut unit = Unit::new(Arc::clone(&outermost.function), compilation.code.wrapping_add(1));
        let mut scopes = Scopes::default();
        let all: Vec<[u32; 4]> = compilation
            .pcs
            .as_chunks::<PC_DESCRIPTION>()
            .0
            .iter()
            .copied()
            .map(bytemuck::must_cast)
            .collect();
        for pair in all.windows(2).filter(|pair| pair[0][1] != 0) {
            let ([offset, scope, ..], [next, ..]) = (pair[0], pair[1]);
            let scope = self.scope(&compilation, scope, &mut scopes, &mut unit, memory)?;
            let poll =
                poll_length(compilation.instructions.get(offset as usize..).unwrap_or_default());
            unit.add_span(
                offset.saturating_add(poll).min(next.saturating_sub(1)).max(offset),
                scope,
            );
        }
        Some(unit)
    }

    /// A scope starts with the offset of its caller's, the number of its method, and its bytecode plus one.
    fn scope(
        &mut self,
        compilation: &Compilation,
        mut offset: u32,
        scopes: &mut Scopes,
        unit: &mut Unit,
        memory: Peek,
    ) -> Option<ScopeId> {
        let mut inner = Vec::new();
        while offset != 0 && !scopes.by_offset.contains_key(&offset) {
            let mut stream = CompressedStream {
                bytes: compilation.scopes.get(offset as usize..)?,
                avoids_zero: self.avoids_zero,
            };
            let caller = stream.number().filter(|&caller| caller < offset)?;
            inner.push((offset, stream.number()?, stream.number()?.saturating_sub(1)));
            offset = caller;
        }
        let mut scope = scopes.by_offset.get(&offset).copied();
        for (offset, number, bytecode) in inner.into_iter().rev() {
            let method = match scopes.methods.entry(number) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let address =
                        memory.word(compilation.metadata, 8 * u64::from(number.checked_sub(1)?))?;
                    new.insert(self.method(address, memory)?)
                }
            };
            let key = (number, method.line(bytecode), scope);
            scope = scopes
                .by_line
                .get(&key)
                .copied()
                .or_else(|| unit.add_scope(&method.function, key.1, scope));
            scopes.by_line.insert(key, scope?);
            scopes.by_offset.insert(offset, scope?);
        }
        scope
    }
}

/// A call is described at its end, but a safepoint at the instruction that polls. If `code` starts with such, this gives
/// its bytes, and those of the jump that ends its loop.
fn poll_length(code: &[u8]) -> u32 {
    // `test [r], eax`, or `ldr wzr, [x]`.
    let is_poll = match (NATIVE_SET, code) {
        (InstructionSet::Aarch64, [low, high, 0x40, 0xB9, ..]) => {
            low & 0x1F == 0x1F && high >> 2 == 0
        }
        (InstructionSet::X86_64, [0x85, 0..8, ..] | [0x41, 0x85, 0..8, ..]) => true,
        _ => false,
    };
    if !is_poll {
        return 0;
    }
    let (start, code) = (u64::from(u32::MAX), &code[..code.len().min(LOOP_END)]);
    let instructions = decode(NATIVE_SET, code, start, None);
    let is_back =
        |it: &&Instruction| matches!(it.target, Some(InstructionTarget::Branch(to)) if to < start);
    let last = instructions
        .iter()
        .find(|it| it.flow != Flow::Onward)
        .filter(is_back)
        .or(instructions.first());
    last.map_or(0, |it| (it.address - start) as u32 + it.length as u32)
}

/// What has been read of one compilation.
#[derive(Default)]
struct Scopes {
    methods: HashMap<u32, Arc<Method>>,
    by_offset: HashMap<u32, ScopeId>,
    /// Scopes also differ in their variables, which are of no interest.
    by_line: HashMap<(u32, u32, Option<ScopeId>), ScopeId>,
}

impl Compilation {
    fn read(tables: &VmStructs, memory: Peek, blob: u64) -> Option<Self> {
        let head = memory.bytes(blob, tables.get("nmethod")?)?;
        let word = |name: &str| field::<u64>(&head, tables.get(name)?);
        let offset = |name: &str| field::<u32>(&head, tables.get(name)?).map(u64::from);
        let part = |base: u64, start: u64, end: u64| {
            memory.bytes(base.wrapping_add(start), end.checked_sub(start)?)
        };
        let (pcs, stubs) =
            (offset("nmethod::_scopes_pcs_offset")?, offset("nmethod::_stub_offset")?);
        if !tables.has_offsets() {
            let scopes = word("CompiledMethod::_scopes_data_begin")?.wrapping_sub(blob);
            let code = word("CodeBlob::_code_begin")?;
            return Some(Self {
                method: word("CompiledMethod::_method")?,
                code,
                instructions: part(blob, code.wrapping_sub(blob), stubs)?,
                pcs: part(blob, pcs, offset("nmethod::_dependencies_offset")?)?,
                scopes: part(blob, scopes, pcs)?,
                metadata: blob.wrapping_add(offset("nmethod::_metadata_offset")?),
            });
        }
        let (data, scopes) =
            (word("nmethod::_immutable_data")?, offset("nmethod::_scopes_data_offset")?);
        let metadata = match word("CodeBlob::_mutable_data") {
            Some(mutable) => mutable.wrapping_add(offset("CodeBlob::_relocation_size")?),
            None => blob.wrapping_add(
                offset("CodeBlob::_data_offset")? + (offset("nmethod::_metadata_offset")? & 0xFFFF),
            ),
        };
        Some(Self {
            method: word("nmethod::_method")?,
            code: blob.wrapping_add(offset("CodeBlob::_code_offset")?),
            instructions: part(blob, offset("CodeBlob::_code_offset")?, stubs)?,
            pcs: part(data, pcs, scopes)?,
            scopes: part(data, scopes, offset("nmethod::_immutable_data_size")?)?,
            metadata,
        })
    }
}
