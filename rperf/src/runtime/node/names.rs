//! Reads V8's units: a function's bytecode, its baseline code, or optimised code with what it has inlined.

use std::sync::Arc;

use foldhash::HashMap;
use rperf_common::runtime::jit::unit::{UnitRecord, tier};
use rperf_common::runtime::jit::{Reader, v8};

use super::functions::{Functions, JsFunction};
use super::heap::V8Heap;
use super::layout::V8Layout;
use super::maglev;
use super::positions::{SourcePosition, baseline_ends, source_positions};
use crate::binary::script::JitFile;
use crate::runtime::peek::{Peek, confirmed, field};
use crate::runtime::unit::{Described, ScopeId, Undescribed, Unit, UnitReader};

/// An `InliningPosition` has the position of a call, and the index of its function among the literals.
const INLINING_BYTES: usize = 16;

/// The offset of the bytecode in an `InterpreterData`.
const INTERPRETED_BYTECODE: u64 = 8;

struct NodeNames {
    layout: V8Layout,
    reader: Box<Reader>,
    functions: Functions,
}

pub fn describe(file: &JitFile, _: u64, _: Peek) -> Result<Described, Undescribed> {
    let layout = V8Layout::of(file);
    let reader = layout.reader().ok_or(Undescribed::Unknown)?;
    Ok((reader.runtime, Box::new(NodeNames { layout, reader, functions: Functions::default() })))
}

impl UnitReader for NodeNames {
    /// A unit takes some seventy small reads, and must be read before its process exits.
    fn read(&mut self, record: &UnitRecord, memory: Peek, cached: Peek) -> Option<Unit> {
        let unit = confirmed(memory, cached, |memory| self.read_from(record, memory)).flatten();
        self.functions.settle(unit.is_some());
        unit.or_else(|| {
            let unit = self.read_from(record, memory);
            self.functions.settle(true);
            unit
        })
    }

    fn forget(&mut self) {
        self.functions.forget();
    }
}

impl NodeNames {
    fn read_from(&mut self, record: &UnitRecord, memory: Peek) -> Option<Unit> {
        let heap = V8Heap { layout: &self.layout, memory };
        let mut stamp = || {
            self.reader.status = 0;
            let code = (record.tier != tier::INTERPRETED).then(|| {
                v8::stamp_code(&mut self.reader, memory, record.code);
                self.reader.found[v8::CODE]
            });
            if record.tier != tier::OPTIMISED {
                v8::stamp_function(&mut self.reader, memory, record.function);
            }
            (self.reader.status >= 0 && self.reader.stamp == record.stamp).then_some(code)
        };
        let code = stamp()?;
        let unit = match code {
            Some(code) if record.tier == tier::OPTIMISED => {
                optimised(heap, &mut self.functions, record, heap.of_type(code, "TYPE_CODE")?)
            }
            _ => unoptimised(
                heap,
                &self.functions.get(heap, record.tid, record.function)?,
                record,
                code,
            ),
        };
        unit.filter(|_| stamp() == Some(code))
    }
}

/// `code` is the function's baseline code, if that is the unit.
fn unoptimised(
    heap: V8Heap,
    function: &JsFunction,
    record: &UnitRecord,
    code: Option<u64>,
) -> Option<Unit> {
    let data = heap.at(record.function, v8::FUNCTION_DATA)?;
    let bytecode = bytecode_of(heap, data);
    // In a copy of a stack, the closure may be another by now. The frame's bytecode tells.
    let is_another =
        code.is_none() && record.code != 0 && data & 1 != 0 && bytecode != Some(record.code);
    if is_another || code.is_some_and(|code| code != data) {
        return None;
    }
    let table = bytecode.and_then(|it| {
        heap.bytes(heap.of_type(heap.field(it, "BYTECODE_POSITIONS")?, "TYPE_BYTES")?)
    });
    let positions = source_positions(&table.unwrap_or_default());
    let line = |position: SourcePosition| position.in_script().map_or(0, |it| function.line(it));
    let header = heap.layout.get("BYTECODE_HEADER");
    let base = if code.is_some() { record.code.wrapping_add(1) } else { header.wrapping_sub(1) };
    let mut unit = Unit::new(Arc::clone(&function.shown), base);
    let length = bytecode.and_then(|it| heap.length(it)).unwrap_or(0);
    if let Some(code) = code {
        let bytes = heap.memory.bytes(bytecode?.wrapping_add(header).wrapping_sub(1), length)?;
        let table = heap.bytes(heap.field(code, "CODE_POSITIONS")?)?;
        for (end, offset) in
            baseline_ends(&table, &bytes, &heap.layout.bytecode_sizes).unwrap_or_default()
        {
            let last = positions[..positions.partition_point(|&(start, _)| start <= offset)].last();
            unit.add_line(end, last.map_or(0, |it| line(it.1)));
        }
    } else {
        spans(&positions, length as u32)
            .for_each(|(end, position)| unit.add_line(end, line(position)));
    }
    Some(unit)
}

fn bytecode_of(heap: V8Heap, mut data: u64) -> Option<u64> {
    if heap.of_type(data, "TYPE_CODE").is_some() {
        data = heap.field(data, "CODE_DATA")?;
    }
    if heap.of_type(data, "TYPE_INTERPRETER_DATA").is_some() {
        data = heap.at(data, INTERPRETED_BYTECODE)?;
    }
    heap.of_type(data, "TYPE_BYTECODE")
}

/// Each position after the offset at which it ends.
fn spans(
    positions: &[(u32, SourcePosition)],
    length: u32,
) -> impl Iterator<Item = (u32, SourcePosition)> {
    positions.iter().skip(1).map(|it| it.0).chain([length]).zip(positions.iter().map(|it| it.1))
}

fn optimised(
    heap: V8Heap,
    functions: &mut Functions,
    record: &UnitRecord,
    code: u64,
) -> Option<Unit> {
    let data = heap.field(code, "CODE_DATA")?;
    let mut outermost = heap.field(data, "DATA_FUNCTION")?;
    if heap.layout.get("WRAPPER_FUNCTION") != 0 {
        outermost = heap.field(outermost, "WRAPPER_FUNCTION")?;
    }
    let outermost = functions.get(heap, record.tid, outermost)?;
    // A position is the address after an instruction.
    let mut unit = Unit::new(Arc::clone(&outermost.shown), record.code.wrapping_add(1));
    let mut scopes: HashMap<(Option<u16>, u32), ScopeId> = HashMap::default();
    // Each inlined call's function and scope. A call comes after the one that it is in.
    let mut calls: Vec<(JsFunction, ScopeId)> = Vec::new();
    let mut scope_of = |position: SourcePosition,
                        calls: &[(JsFunction, ScopeId)],
                        unit: &mut Unit| {
        let (function, caller) = match position.inlining() {
            Some(index) => {
                calls.get(usize::from(index)).map(|(function, caller)| (function, Some(*caller)))?
            }
            None => (&outermost, None),
        };
        let key = (position.inlining(), position.in_script().map_or(0, |it| function.line(it)));
        let scope =
            scopes.get(&key).copied().or_else(|| unit.add_scope(&function.shown, key.1, caller))?;
        Some(*scopes.entry(key).or_insert(scope))
    };
    for inlining in heap.bytes(heap.field(data, "DATA_INLININGS")?)?.as_chunks::<INLINING_BYTES>().0
    {
        let function = match u64::try_from(field::<i32>(inlining, 8)?) {
            Ok(index) => functions.get(
                heap,
                record.tid,
                heap.element(heap.field(data, "DATA_LITERALS")?, index)?,
            )?,
            Err(_) => outermost.clone(),
        };
        let caller = scope_of(SourcePosition(field(inlining, 0)?), &calls, &mut unit)?;
        calls.push((function, caller));
    }
    let table = heap
        .of_type(heap.field(code, "CODE_POSITIONS")?, "TYPE_BYTES")
        .and_then(|it| heap.bytes(it));
    let positions = source_positions(&table.unwrap_or_default());
    let length = heap.field(code, "CODE_LENGTH")? as u32;
    let is_maglev =
        heap.field(code, "CODE_FLAGS")? & v8::KIND_MASK == heap.layout.get("KIND_BASELINE") + 1;
    let spans = if is_maglev && positions.is_empty() {
        maglev::spans(heap, data, record.code, length).unwrap_or_default()
    } else {
        spans(&positions, length).collect()
    };
    for (end, position) in spans {
        let scope = scope_of(position, &calls, &mut unit)?;
        unit.add_span(end, scope);
    }
    Some(unit)
}
