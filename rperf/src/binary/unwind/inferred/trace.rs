//! Follows the stack pointer along every way through code that has no rules.
//!
//! A trace is kept only if all its ways agree where they meet, and each return finds the stack as
//! the call left it.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rperf_common::unwind::rule::{Rule, kind};

use super::instruction::{Instruction, InstructionSet, Kind};
use super::state::State;

/// How many instructions are looked at in all, which bounds the time that a crafted file takes.
const MOST_STEPS: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Traced {
    state: State,
    instruction: Instruction,
    /// Whether it is between a system call and the return of a function that also starts threads.
    follows_clone: bool,
}

#[derive(Default)]
struct Trace {
    start: u64,
    found: HashMap<u64, Traced>,
    /// Whether a return, a call of any kind, or code that was traced before, has borne it out.
    is_confirmed: bool,
    callees: Vec<u64>,
    /// Where it goes on after a call and padding, unless that call is the last of its function.
    sequels: Vec<(u64, State)>,
}

pub struct Tracer<'a, S> {
    set: S,
    /// Addresses and bytes, in order.
    code: Vec<(u64, &'a [u8])>,
    /// As a sweep from the start of each part finds them.
    instructions: Vec<Instruction>,
    traced: HashMap<u64, Traced>,
    /// Where functions start.
    starts: HashSet<u64>,
    steps: usize,
}

impl<'a, S: InstructionSet> Tracer<'a, S> {
    pub fn new(set: S, code: Vec<(u64, &'a [u8])>) -> Self {
        let sweeps = code.iter().flat_map(|&(start, bytes)| {
            let mut at = 0;
            std::iter::from_fn(move || {
                let found =
                    (at..bytes.len()).find_map(|at| S::decode(&bytes[at..], start + at as u64))?;
                at = (found.end() - start) as usize;
                Some(found)
            })
        });
        let instructions: Vec<Instruction> = sweeps.take(MOST_STEPS / 4).collect();
        let callees = instructions.iter().filter_map(|it| match it.kind {
            Kind::Call(callee) => callee,
            _ => None,
        });
        Self {
            set,
            starts: callees.collect(),
            code,
            instructions,
            traced: HashMap::default(),
            steps: 0,
        }
    }

    /// Traces the entry code, the functions at `starts`, and what these call.
    pub fn trace_from(&mut self, entry: Option<u64>, starts: &[u64]) {
        let mut starts = starts.to_vec();
        self.starts.extend(&starts);
        if let Some(trace) = entry.and_then(|entry| self.trace(entry, State::entry())) {
            self.keep(trace);
        }
        while let Some(start) = starts.pop() {
            if let Some(mut trace) = self.trace(start, State::called::<S>()) {
                starts.append(&mut trace.callees);
                self.keep(trace);
            }
        }
    }

    /// Traces whatever is called or has its address taken, and then tries what is left.
    pub fn trace_the_rest(&mut self) {
        let instructions = std::mem::take(&mut self.instructions);
        self.starts.extend(instructions.iter().filter_map(|it| match it.kind {
            Kind::Mention(address) => Some(address),
            _ => None,
        }));
        let mut starts: Vec<u64> = self.starts.iter().copied().collect();
        starts.sort_unstable();
        for start in starts {
            if let Some(trace) = self.trace(start, State::called::<S>()) {
                self.keep(trace);
            }
        }
        // It is a case of the last `switch`, or a function that only other code calls.
        let (mut switch, mut is_reached) = (None, false);
        for instruction in instructions.into_iter().filter(|it| it.kind != Kind::Padding) {
            let address = instruction.address;
            if self.starts.contains(&address) {
                switch = None;
            }
            if !is_reached {
                let mut tries = switch.into_iter().chain([State::called::<S>()]);
                let confirmed = |state| self.trace(address, state).filter(|it| it.is_confirmed);
                if let Some(trace) = tries.find_map(confirmed) {
                    self.keep(trace);
                }
            }
            let state = self.traced.get(&address).map(|traced| traced.state);
            if instruction.kind == Kind::Jump(None) {
                switch = state.filter(|it| !it.can_return::<S>() && !it.is_lost() && !it.is_entry);
            }
            // What only follows code that could not be traced is of that code's function.
            is_reached = state.is_none() && instruction.goes_on();
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = (Range<u64>, Rule)> {
        let mut runs: Vec<(Range<u64>, Rule)> = Vec::new();
        for (&address, traced) in in_order(&self.traced) {
            let mut rule = traced.state.rule(S::ARCHITECTURE);
            if traced.follows_clone && rule.kind == kind::FRAME {
                rule.kind = kind::CLONE;
            }
            let end = traced.instruction.end();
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
        // Such code may have been entered in a way of its own, as the loader's resolver is.
        let lost = trace.found.values().map(|traced| traced.state).find(State::is_lost);
        if let Some(lost) = lost.filter(|_| !trace.is_confirmed) {
            trace.found.values_mut().for_each(|traced| traced.state = lost);
        }
        // musl's `clone` holds the new thread's entry code. glibc's lacks rules from its call on.
        let first = trace.found.get(&trace.start).map(|first| first.instruction.kind);
        if first == Some(Kind::SystemCall) || trace.found.values().any(|it| it.state.is_entry) {
            let mut follows_clone = false;
            for (_, traced) in in_order(&mut trace.found) {
                traced.follows_clone = follows_clone;
                match traced.instruction.kind {
                    Kind::SystemCall => follows_clone = true,
                    Kind::Return => follows_clone = false,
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
        let is_function = state == State::called::<S>();
        let mut trace = Trace { start, ..Trace::default() };
        // A call may never return, so what follows one waits until the jumps have had their say.
        let (mut ways, mut after_calls) = (vec![(start, state)], Vec::new());
        while let Some((is_sure, (address, mut state))) =
            ways.pop().map(|way| (true, way)).or_else(|| Some((false, after_calls.pop()?)))
        {
            self.steps = Some(self.steps + 1).filter(|&steps| steps < MOST_STEPS)?;
            let is_other_function = address != start && self.starts.contains(&address);
            trace.is_confirmed |= is_other_function && is_sure && state.can_return::<S>();
            let bytes = self.bytes_at(address);
            let Some(instruction) = S::decode(bytes, address).filter(|_| !is_other_function) else {
                continue;
            };
            if let Some(before) = self.traced.get(&address).or(trace.found.get(&address)) {
                let is_old = self.traced.contains_key(&address);
                match before.state.meet(&state) {
                    None if is_sure => return None,
                    Some(both) if both != before.state && !is_old && is_sure => state = both,
                    both => {
                        trace.is_confirmed |=
                            is_old && is_sure && both.is_some_and(|it| !it.is_lost());
                        continue;
                    }
                }
            }
            trace.found.insert(address, Traced { state, instruction, follows_clone: false });
            let mut after = state;
            self.set.effects(bytes, |effect| after.apply(effect, S::ARCHITECTURE));
            let next = Some((instruction.end(), after)).filter(|_| after.is_possible())?;
            match instruction.kind {
                Kind::Return if state.can_return::<S>() => trace.is_confirmed = true,
                Kind::Return if !state.is_lost() => return None,
                Kind::Jump(Some(target)) => ways.push((target, after)),
                Kind::Branch(target) => ways.extend([(target, after), next]),
                Kind::Call(callee) => {
                    trace.callees.extend(callee);
                    // Code from the middle of a function would not seem ready for one.
                    trace.is_confirmed |= is_function && state.can_call();
                    let following = S::decode(self.bytes_at(next.0), next.0);
                    let is_padded = following.is_some_and(|it| it.kind == Kind::Padding);
                    if is_padded { &mut trace.sequels } else { &mut after_calls }.push(next);
                }
                _ => ways.extend(instruction.goes_on().then_some(next)),
            }
        }
        Some(trace)
    }

    /// Empty outside the code.
    fn bytes_at(&self, address: u64) -> &'a [u8] {
        let part = self.code[..self.code.partition_point(|(start, _)| *start <= address)].last();
        part.and_then(|(start, bytes)| bytes.get((address - start) as usize..)).unwrap_or_default()
    }
}

fn in_order<'a, T>(traced: impl IntoIterator<Item = (&'a u64, T)>) -> Vec<(&'a u64, T)> {
    let mut traced = Vec::from_iter(traced);
    traced.sort_unstable_by_key(|(address, _)| **address);
    traced
}
