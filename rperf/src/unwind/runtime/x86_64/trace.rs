//! Follows the stack pointer along every way through code that has no rules.
//!
//! A trace is kept only if all its ways agree where they meet, and each return finds the stack as
//! the call left it.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic,
};
use rperf_common::unwind::rule::{Rule, kind};

use super::state::State;

/// How many instructions are looked at in all, which bounds the time that a crafted file takes.
const MOST_STEPS: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Traced {
    state: State,
    length: u8,
    /// Whether it is between a system call and the return of a function that also starts threads.
    follows_clone: bool,
}

#[derive(Default)]
struct Trace {
    start: u64,
    found: HashMap<u64, Traced>,
    /// Whether a return, or code that was traced before, has borne it out.
    is_confirmed: bool,
    callees: Vec<u64>,
    /// Where it goes on after a call and padding, unless that call is the last of its function.
    sequels: Vec<(u64, State)>,
}

pub struct Tracer<'a> {
    /// Addresses and bytes, in order.
    code: Vec<(u64, &'a [u8])>,
    traced: HashMap<u64, Traced>,
    /// Where functions start.
    starts: HashSet<u64>,
    steps: usize,
    factory: InstructionInfoFactory,
}

impl<'a> Tracer<'a> {
    pub fn new(code: Vec<(u64, &'a [u8])>) -> Self {
        let (traced, starts) = Default::default();
        Self { code, traced, starts, steps: 0, factory: InstructionInfoFactory::new() }
    }

    /// Traces the entry code, the functions at `starts`, and what these call.
    pub fn trace_from(&mut self, entry: Option<u64>, starts: &[u64]) {
        let mut starts = starts.to_vec();
        self.starts.extend(&starts);
        // The entry code has no return to end it, so the functions after it must be known first.
        let calls = self.instructions().filter(Instruction::is_call_near);
        self.starts.extend(calls.map(|call| call.near_branch_target()).collect::<Vec<u64>>());
        if let Some(trace) = entry.and_then(|entry| self.trace(entry, State::ENTRY)) {
            self.keep(trace);
        }
        while let Some(start) = starts.pop() {
            if let Some(mut trace) = self.trace(start, State::CALLED) {
                starts.append(&mut trace.callees);
                self.keep(trace);
            }
        }
    }

    /// Traces whatever is called or has its address taken, and then tries what is left.
    pub fn trace_the_rest(&mut self) {
        let taken = self.instructions().filter(|instruction| {
            instruction.mnemonic() == Mnemonic::Lea && instruction.is_ip_rel_memory_operand()
        });
        let taken: Vec<u64> = taken.map(|lea| lea.ip_rel_memory_address()).collect();
        self.starts.extend(taken);
        let mut starts: Vec<u64> = self.starts.iter().copied().collect();
        starts.sort_unstable();
        for start in starts {
            if let Some(trace) = self.trace(start, State::CALLED) {
                self.keep(trace);
            }
        }
        // It is a case of the last `switch`, or a function that only other code calls.
        let (mut switch, mut is_reached) = (None, false);
        for instruction in self.instructions().collect::<Vec<Instruction>>() {
            let address = instruction.ip();
            if self.starts.contains(&address) {
                switch = None;
            }
            if !is_reached && !is_padding(&instruction) {
                let mut tries = switch.into_iter().chain([State::CALLED]);
                let confirmed = |state| self.trace(address, state).filter(|it| it.is_confirmed);
                if let Some(trace) = tries.find_map(confirmed) {
                    self.keep(trace);
                }
            }
            let traced = self.traced.get(&address);
            if instruction.flow_control() == FlowControl::IndirectBranch {
                switch = traced.map(|traced| traced.state).filter(|state| !state.is_unwound());
            }
            // What only follows code that could not be traced is of that code's function.
            is_reached = if is_padding(&instruction) {
                is_reached
            } else {
                traced.is_none() && goes_on(&instruction)
            };
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = (Range<u64>, Rule)> {
        let mut runs: Vec<(Range<u64>, Rule)> = Vec::new();
        for (&address, traced) in in_order(&self.traced) {
            let mut rule = traced.state.rule();
            if traced.follows_clone && rule.kind == kind::FRAME {
                rule.kind = kind::CLONE;
            }
            let end = address + u64::from(traced.length);
            match runs.last_mut() {
                Some((run, same)) if run.end == address && *same == rule => run.end = end,
                _ => runs.push((address..end, rule)),
            }
        }
        runs.into_iter()
    }

    /// Keeps a trace, and those of its sequels that are confirmed.
    fn keep(&mut self, trace: Trace) {
        let mut sequels = self.keep_only(trace);
        while let Some((address, state)) = sequels.pop() {
            if let Some(trace) = self.trace(address, state).filter(|trace| trace.is_confirmed) {
                sequels.extend(self.keep_only(trace));
            }
        }
    }

    /// Gives its sequels.
    fn keep_only(&mut self, mut trace: Trace) -> Vec<(u64, State)> {
        // musl's `clone` holds the new thread's entry code. glibc's lacks rules from its call on.
        let first = self.decode(trace.start).map(|first| first.mnemonic());
        if first == Some(Mnemonic::Syscall) || trace.found.values().any(|it| it.state.is_entry) {
            let mut follows_clone = false;
            for (&address, traced) in in_order(&mut trace.found) {
                traced.follows_clone = follows_clone;
                match self.decode(address).map(|instruction| instruction.mnemonic()) {
                    Some(Mnemonic::Syscall) => follows_clone = true,
                    Some(Mnemonic::Ret) => follows_clone = false,
                    _ => {}
                }
            }
        }
        self.traced.extend(trace.found);
        trace.sequels
    }

    fn trace(&mut self, start: u64, state: State) -> Option<Trace> {
        if self.traced.contains_key(&start) {
            return None;
        }
        let mut trace = Trace { start, ..Trace::default() };
        // A call may never return, so what follows one waits until the jumps have had their say.
        let (mut ways, mut after_calls) = (vec![(start, state)], Vec::new());
        while let Some((is_sure, (address, mut state))) =
            ways.pop().map(|way| (true, way)).or_else(|| Some((false, after_calls.pop()?)))
        {
            self.steps = Some(self.steps + 1).filter(|&steps| steps < MOST_STEPS)?;
            let is_other_function = address != start && self.starts.contains(&address);
            let Some(instruction) = self.decode(address).filter(|_| !is_other_function) else {
                continue;
            };
            if let Some(before) = self.traced.get(&address).or(trace.found.get(&address)) {
                let is_old = self.traced.contains_key(&address);
                match before.state.meet(&state) {
                    None if is_sure => return None,
                    Some(both) if both != before.state && !is_old => state = both,
                    both => {
                        trace.is_confirmed |= is_old && is_sure && both.is_some();
                        continue;
                    }
                }
            }
            let length = instruction.len() as u8;
            trace.found.insert(address, Traced { state, length, follows_clone: false });
            let after = state.after(&instruction, &mut self.factory)?;
            let next = (instruction.next_ip(), after);
            match instruction.flow_control() {
                FlowControl::Return if !state.is_unwound() || state.is_entry => return None,
                FlowControl::Return => trace.is_confirmed = true,
                FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                    ways.push((instruction.near_branch_target(), after));
                }
                _ if instruction.is_call_near() => {
                    trace.callees.push(instruction.near_branch_target());
                }
                _ => {}
            }
            if instruction.mnemonic() == Mnemonic::Call {
                let is_padded = self.decode(next.0).is_some_and(|next| is_padding(&next));
                if is_padded { &mut trace.sequels } else { &mut after_calls }.push(next);
            } else if goes_on(&instruction) {
                ways.push(next);
            }
        }
        Some(trace)
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        let part = self.code.partition_point(|(start, _)| *start <= address).checked_sub(1)?;
        let (start, bytes) = self.code[part];
        let bytes = bytes.get((address - start) as usize..)?;
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }

    fn instructions(&self) -> impl Iterator<Item = Instruction> {
        let decoder = |&(start, bytes)| Decoder::with_ip(64, bytes, start, DecoderOptions::NONE);
        self.code.iter().flat_map(decoder).take(MOST_STEPS / 4)
    }
}

fn in_order<'a, T>(traced: impl IntoIterator<Item = (&'a u64, T)>) -> Vec<(&'a u64, T)> {
    let mut traced = Vec::from_iter(traced);
    traced.sort_unstable_by_key(|(address, _)| **address);
    traced
}

fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

/// Whether the next instruction can run after it.
fn goes_on(instruction: &Instruction) -> bool {
    use FlowControl::{Exception, IndirectBranch, Interrupt, Return, UnconditionalBranch};
    instruction.mnemonic() != Mnemonic::Hlt
        && !matches!(
            instruction.flow_control(),
            Return | UnconditionalBranch | IndirectBranch | Interrupt | Exception
        )
}
