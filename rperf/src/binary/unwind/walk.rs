//! Walks a copy of a stack in user space.

use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::Rule;
use rperf_common::unwind::{self, Absent, Ending, Frame, Memory, Options, Walk};

use super::Table;
use crate::binary::code::{Address, Code};
use crate::model::profile::Cut;

/// The code of a process, and the tables that are at hand for it.
pub struct Walker<'a, L, T> {
    pub locate: L,
    pub table_of: T,
    pub architecture: &'a Architecture,
    pub options: &'a Options,
}

impl<'a, L: Fn(u64) -> Option<Address>, T: Fn(&Code) -> Option<&'a Table>> Walker<'a, L, T> {
    /// Adds callers to `frames`. If it needs a table first, it gives that table's code, and can go
    /// on from the same `frame` later.
    pub fn walk(
        &self,
        frame: &mut Frame,
        stack: &impl Memory,
        frames: &mut Vec<Address>,
    ) -> Result<Ending, Code> {
        let entered = Address { code: Code::Unknown, offset: 0 };
        let mut callers = Callers { walker: self, entered, entered_at: 0, frames };
        loop {
            match unwind::advance(frame, &mut callers, stack, self.architecture, self.options) {
                Ok(()) => {}
                Err(Ending::Waiting) => return Err(callers.entered.code),
                Err(ending) => return Ok(ending),
            }
        }
    }
}

struct Callers<'w, 'a, L, T> {
    walker: &'w Walker<'a, L, T>,
    entered: Address,
    entered_at: u64,
    frames: &'w mut Vec<Address>,
}

impl<'a, L: Fn(u64) -> Option<Address>, T: Fn(&Code) -> Option<&'a Table>> Walk<'a>
    for Callers<'_, 'a, L, T>
{
    fn enter(&mut self, address: u64) -> Result<(), Absent> {
        self.entered = (self.walker.locate)(address).ok_or(Absent::NoCode)?;
        self.entered_at = address;
        Ok(())
    }

    fn rule(&mut self, _: u64) -> Option<&'a Rule> {
        Some((self.walker.table_of)(&self.entered.code)?.rule(self.entered.offset))
    }

    fn push(&mut self, address: u64) {
        let offset = self.entered.offset.wrapping_add(address.wrapping_sub(self.entered_at));
        self.frames.push(Address { code: self.entered.code.clone(), offset });
    }
}

/// The frame that stands for what a stack lacks.
pub fn marker(ending: Ending) -> Option<Address> {
    let cut = match ending {
        Ending::Whole => return None,
        Ending::NoTable => Cut::NoTable,
        Ending::Waiting => Cut::Behind,
        Ending::UnsupportedRule => Cut::UnsupportedRule,
        Ending::UnreadableMemory => Cut::UnreadableMemory,
        Ending::TooDeep => Cut::TooDeep,
    };
    Some(Address { code: Code::Truncated(cut), offset: 0 })
}
