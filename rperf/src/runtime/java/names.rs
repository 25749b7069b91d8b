//! Reads HotSpot's units: a method's bytecode, or an `nmethod` with the methods that it has inlined.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use rperf_common::runtime::jit::unit::{UnitRecord, tier};
use rperf_common::runtime::jit::{Reader, hotspot};

use super::compressed::Stream;
use super::methods::Method;
use super::tables::Tables;
use crate::binary::script::JitFile;
use crate::runtime::peek::{Peek, field};
use crate::runtime::unit::{Described, Names, ScopeId, Undescribed, Unit};

const OLDEST: u32 = 11;
const NEWEST: u32 = 25;

/// A `PcDesc` has four numbers: an offset in the code, and then that of its innermost scope. The last has no scope.
const PC_DESCRIPTION: usize = 16;

/// A safepoint's offset is that of the instruction that polls, which takes up to this many bytes.
const POLL: u32 = 4;

struct JavaNames {
    tables: Tables,
    reader: Box<Reader>,
    avoids_zero: bool,
    /// By address. Every unit of a batch ran before the batch, so a method that it still has was there all along.
    methods: HashMap<u64, Arc<Method>>,
}

/// The debug information of an `nmethod`.
struct Compilation {
    method: u64,
    code: u64,
    pcs: Vec<u8>,
    scopes: Vec<u8>,
    /// The address of the array that a scope's method is in.
    metadata: u64,
}

pub fn describe(file: &JitFile, base: u64, memory: Peek) -> Result<Described, Undescribed> {
    let tables = Tables::read(file, base, memory).ok_or(Undescribed::Unknown)?;
    if !tables.has_started(memory).ok_or(Undescribed::Unknown)? {
        return Err(Undescribed::NotYet);
    }
    let names = JavaNames::new(tables, memory).ok_or(Undescribed::Unknown)?;
    Ok((names.reader.runtime, Box::new(names)))
}

impl Names for JavaNames {
    fn read(&mut self, record: &UnitRecord, memory: Peek) -> Option<Unit> {
        let unit = if record.tier == tier::INTERPRETED {
            self.interpreted(record.function, memory)
        } else {
            self.compiled(record.code, memory)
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
    fn new(tables: Tables, memory: Peek) -> Option<Self> {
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
            unit.add_span(
                offset.saturating_add(POLL).min(next.saturating_sub(1)).max(offset),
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
            let mut stream = Stream {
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

/// What has been read of one compilation.
#[derive(Default)]
struct Scopes {
    methods: HashMap<u32, Arc<Method>>,
    by_offset: HashMap<u32, ScopeId>,
    /// Scopes also differ in their variables, which are of no interest.
    by_line: HashMap<(u32, u32, Option<ScopeId>), ScopeId>,
}

impl Compilation {
    fn read(tables: &Tables, memory: Peek, blob: u64) -> Option<Self> {
        let head = memory.bytes(blob, tables.get("nmethod")?)?;
        let word = |name: &str| field::<u64>(&head, tables.get(name)?);
        let offset = |name: &str| field::<u32>(&head, tables.get(name)?).map(u64::from);
        let part = |base: u64, start: u64, end: u64| {
            memory.bytes(base.wrapping_add(start), end.checked_sub(start)?)
        };
        let pcs = offset("nmethod::_scopes_pcs_offset")?;
        if !tables.has_offsets() {
            let scopes = word("CompiledMethod::_scopes_data_begin")?.wrapping_sub(blob);
            return Some(Self {
                method: word("CompiledMethod::_method")?,
                code: word("CodeBlob::_code_begin")?,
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
            pcs: part(data, pcs, scopes)?,
            scopes: part(data, scopes, offset("nmethod::_immutable_data_size")?)?,
            metadata,
        })
    }
}
