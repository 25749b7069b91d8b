//! Walks a copy of a stack in user space.

use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{Rule, kind};
use rperf_common::unwind::{self, Frame, Memory, NoMapping, Walk, WalkEnd, WalkOptions};

use super::UnwindTable;
use crate::binary::code::{Address, Code};
use crate::model::profile::Truncation;

/// The code of a process, and the tables that are at hand for it.
pub struct Walker<'a, L, T> {
    pub locate: L,
    pub table_of: T,
    pub architecture: &'a Architecture,
    pub options: &'a WalkOptions,
    /// Whether code that may be a JIT's counts as lacking its table.
    pub stops_at_jits: bool,
}

impl<'a, L: Fn(u64) -> Option<Address>, T: Fn(&Code) -> Option<&'a UnwindTable>> Walker<'a, L, T> {
    /// Adds callers to `frames`. If a table is missing, it fails with the code that needs one, and
    /// can resume from the same `frame` later.
    pub fn walk(
        &self,
        frame: &mut Frame,
        stack: &impl Memory,
        frames: &mut impl Extend<Address>,
    ) -> Result<WalkEnd, Code> {
        let entered = Address { code: Code::Unknown, offset: 0 };
        let mut callers = CallerList { walker: self, entered, entered_at: 0, frames };
        loop {
            match unwind::advance(frame, &mut callers, stack, self.architecture, self.options) {
                Ok(()) => {}
                Err(WalkEnd::Waiting) => return Err(callers.entered.code),
                Err(ending) => return Ok(ending),
            }
        }
    }
}

struct CallerList<'w, 'a, L, T, F> {
    walker: &'w Walker<'a, L, T>,
    entered: Address,
    entered_at: u64,
    frames: &'w mut F,
}

impl<'a, L: Fn(u64) -> Option<Address>, T: Fn(&Code) -> Option<&'a UnwindTable>, F: Extend<Address>>
    Walk<'a> for CallerList<'_, 'a, L, T, F>
{
    fn enter(&mut self, address: u64) -> Result<(), NoMapping> {
        self.entered = (self.walker.locate)(address).ok_or(NoMapping::NoCode)?;
        self.entered_at = address;
        Ok(())
    }

    fn rule(&mut self, _: u64) -> Option<&'a Rule> {
        let rule = (self.walker.table_of)(&self.entered.code)?.rule(self.entered.offset);
        let may_be_jit =
            rule.kind == kind::BUILTIN || matches!(self.entered.code, Code::Anonymous(_));
        (!(self.walker.stops_at_jits && may_be_jit)).then_some(rule)
    }

    fn push(&mut self, address: u64) {
        let offset = self.entered.offset.wrapping_add(address.wrapping_sub(self.entered_at));
        self.frames.extend([Address { code: self.entered.code.clone(), offset }]);
    }
}

/// The `[truncated]` frame for a walk that ended early.
pub fn marker(ending: WalkEnd) -> Option<Address> {
    let cut = match ending {
        WalkEnd::Whole => return None,
        WalkEnd::NoTable => Truncation::NoTable,
        WalkEnd::Waiting => Truncation::Behind,
        WalkEnd::UnsupportedRule => Truncation::UnsupportedRule,
        WalkEnd::UnreadableMemory => Truncation::UnreadableMemory,
        WalkEnd::TooDeep => Truncation::TooDeep,
    };
    Some(Address { code: Code::Truncated(cut), offset: 0 })
}
