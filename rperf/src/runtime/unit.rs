//! What a [unit's](rperf_common::runtime::jit::unit) id stands for: the functions and lines at each place in its code.

use std::sync::Arc;

use rperf_common::runtime::jit::unit::UnitRecord;
use rperf_common::runtime::jit::{JitRuntime, Reader};

use super::peek::Peek;
use crate::binary::code::{Address, Code};
use crate::binary::held::HeldBytes;
use crate::binary::script::ScriptFunction;

/// HotSpot inlines a hundred deep at most.
const DEEPEST_INLINING: u16 = 256;

/// Reads the units of one process.
pub trait UnitReader: Send {
    /// `None` if the unit has gone since it ran, or is not what it should be. `cached` is quicker than `memory`,
    /// but may give what was there at the start of the batch.
    fn read(&mut self, record: &UnitRecord, memory: Peek, cached: Peek) -> Option<Unit>;

    /// Called after each batch of units.
    fn end_batch(&mut self) {}

    /// Called now and then, to drop what it has cached.
    fn forget(&mut self) {}
}

/// A process's runtime, but for its program.
pub type Described = (JitRuntime, Box<dyn UnitReader>);

pub enum Undescribed {
    /// The runtime is still starting.
    NotYet,
    Unknown,
}

/// A runtime whose `fields` have the values that `value` gives.
pub fn reader_for(
    language: u64,
    fields: &[&str],
    value: impl Fn(&str) -> Option<u64>,
) -> Option<Box<Reader>> {
    let mut reader: Box<Reader> = Box::new(bytemuck::zeroed());
    reader.runtime.language = language;
    for (word, name) in reader.runtime.layout.iter_mut().zip(fields) {
        *word = value(name)?.try_into().ok()?;
    }
    Some(reader)
}

/// An index into [`Unit::scopes`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ScopeId(u32);

/// A line of a function, which may have been inlined at another.
struct Scope {
    function: Arc<ScriptFunction>,
    line: u32,
    caller: Option<ScopeId>,
    depth: u16,
}

pub struct Unit {
    /// The low half of the position that has the offset zero.
    base: u32,
    /// Each scope, after the offset at which it ends.
    spans: Vec<(u32, ScopeId)>,
    /// The first is the outermost function, with no line.
    scopes: Vec<Scope>,
    held: Option<HeldBytes>,
}

impl Unit {
    pub fn new(function: Arc<ScriptFunction>, base: u64) -> Self {
        let scopes = vec![Scope { function, line: 0, caller: None, depth: 0 }];
        Self { base: base as u32, spans: Vec::new(), scopes, held: None }
    }

    /// `None` if it lies too deep.
    pub fn add_scope(
        &mut self,
        function: &Arc<ScriptFunction>,
        line: u32,
        caller: Option<ScopeId>,
    ) -> Option<ScopeId> {
        let depth = caller.map_or(0, |it| self.scopes[it.0 as usize].depth + 1);
        self.scopes.push(Scope { function: Arc::clone(function), line, caller, depth });
        (depth < DEEPEST_INLINING).then_some(ScopeId(self.scopes.len() as u32 - 1))
    }

    /// Gives a scope to the code from the last span's end up to `end`.
    pub fn add_span(&mut self, end: u32, scope: ScopeId) {
        match self.spans.last_mut() {
            Some((last, _)) if *last >= end => {}
            Some((last, own)) if *own == scope => *last = end,
            _ => self.spans.push((end, scope)),
        }
    }

    /// The same for a line of the outermost function.
    pub fn add_line(&mut self, end: u32, line: u32) {
        let last =
            self.spans.last().map(|it| it.1).filter(|it| self.scopes[it.0 as usize].line == line);
        let function = Arc::clone(&self.scopes[0].function);
        if let Some(scope) = last.or_else(|| self.add_scope(&function, line, None)) {
            self.add_span(end, scope);
        }
    }

    /// `None` if too much is held.
    pub fn finished(mut self) -> Option<Self> {
        self.spans.shrink_to_fit();
        self.scopes.shrink_to_fit();
        self.held = Some(HeldBytes::take(
            size_of::<Self>() + size_of_val(&*self.spans) + size_of_val(&*self.scopes),
        )?);
        Some(self)
    }

    /// The innermost first. Without a known place, there is only the outermost function.
    ///
    /// A function without a name is left out. It is the runtime's own, such as the one that resumes an `await`.
    pub fn frames(&self, position: Option<u32>) -> impl Iterator<Item = Address> {
        let span = position.and_then(|position| {
            self.spans.get(
                self.spans.partition_point(|&(end, _)| end <= position.wrapping_sub(self.base)),
            )
        });
        let scope = |id: ScopeId| &self.scopes[id.0 as usize];
        let innermost = scope(span.map_or(ScopeId(0), |it| it.1));
        let scopes = std::iter::successors(Some(innermost), move |inner| inner.caller.map(scope));
        scopes.filter(|it| !it.function.name.is_empty()).map(|it| Address {
            code: Code::Script(Arc::clone(&it.function)),
            offset: it.line.into(),
        })
    }
}
