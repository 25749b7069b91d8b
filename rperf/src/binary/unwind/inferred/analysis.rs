//! Flow analysis: follows the stack pointer along every path through code that has no rules.
//!
//! An analysis is kept only if all its paths agree where they meet, and each return finds the stack
//! as the call left it.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rperf_common::unwind::rule::{Rule, kind};

use super::instruction::{ControlFlow, Decoded, InstructionDecoder};
use super::state::FrameState;

/// How many instructions are looked at in all, which bounds the time that a crafted file takes.
const MOST_STEPS: usize = 1 << 21;

#[derive(Clone, Copy)]
struct Visited {
    state: FrameState,
    instruction: Decoded,
    /// Whether the instruction is between a system call and the return, in a function that starts
    /// threads.
    follows_clone: bool,
}

#[derive(Default)]
struct Analysis {
    start: u64,
    found: HashMap<u64, Visited>,
    /// Whether a return, a call, or code that was analysed before confirms the analysis.
    is_confirmed: bool,
    callees: Vec<u64>,
    /// The places after a call and padding, which belong to this function unless that call was its
    /// last.
    sequels: Vec<(u64, FrameState)>,
}

pub struct FlowAnalyser<'a, S> {
    set: S,
    /// Addresses and bytes, in order.
    code: Vec<(u64, &'a [u8])>,
    /// The instructions found by a linear sweep of each part.
    instructions: Vec<Decoded>,
    visited: HashMap<u64, Visited>,
    /// Where functions start.
    starts: HashSet<u64>,
    steps: usize,
}

impl<'a, S: InstructionDecoder> FlowAnalyser<'a, S> {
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
        let instructions: Vec<Decoded> = sweeps.take(MOST_STEPS / 4).collect();
        let callees = instructions.iter().filter_map(|it| match it.kind {
            ControlFlow::Call(callee) => callee,
            _ => None,
        });
        Self {
            set,
            starts: callees.collect(),
            code,
            instructions,
            visited: HashMap::default(),
            steps: 0,
        }
    }

    /// Analyses the entry code, the functions at `starts`, and their callees.
    pub fn analyse_from(&mut self, entry: Option<u64>, starts: &[u64]) {
        let mut starts = starts.to_vec();
        self.starts.extend(&starts);
        if let Some(analysis) = entry.and_then(|entry| self.analyse(entry, FrameState::entry())) {
            self.keep(analysis);
        }
        while let Some(start) = starts.pop() {
            if let Some(mut analysis) = self.analyse(start, FrameState::called::<S>()) {
                starts.append(&mut analysis.callees);
                self.keep(analysis);
            }
        }
    }

    /// Analyses whatever is called or has its address taken, and then tries what is left.
    pub fn analyse_the_rest(&mut self) {
        let instructions = std::mem::take(&mut self.instructions);
        self.starts.extend(instructions.iter().filter_map(|it| match it.kind {
            ControlFlow::Mention(address) => Some(address),
            _ => None,
        }));
        let mut starts: Vec<u64> = self.starts.iter().copied().collect();
        starts.sort_unstable();
        for start in starts {
            if let Some(analysis) = self.analyse(start, FrameState::called::<S>()) {
                self.keep(analysis);
            }
        }
        // Code that is left is a case of the last `switch`, or a function that only other files
        // call.
        let (mut switch, mut is_reached) = (None, false);
        for instruction in instructions.into_iter().filter(|it| it.kind != ControlFlow::Padding) {
            let address = instruction.address;
            if self.starts.contains(&address) {
                switch = None;
            }
            if !is_reached {
                let mut tries = switch.into_iter().chain([FrameState::called::<S>()]);
                let confirmed = |state| self.analyse(address, state).filter(|it| it.is_confirmed);
                if let Some(analysis) = tries.find_map(confirmed) {
                    self.keep(analysis);
                }
            }
            let state = self.visited.get(&address).map(|visited| visited.state);
            if instruction.kind == ControlFlow::Jump(None) {
                switch = state.filter(|it| !it.can_return::<S>() && !it.is_lost() && !it.is_entry);
            }
            // Code that follows an unanalysed instruction belongs to the same function, so it is
            // skipped.
            is_reached = state.is_none() && instruction.goes_on();
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = (Range<u64>, Rule)> {
        let mut runs: Vec<(Range<u64>, Rule)> = Vec::new();
        for (&address, visited) in in_order(&self.visited) {
            let mut rule = visited.state.rule(S::ARCHITECTURE);
            if visited.follows_clone && rule.kind == kind::FRAME {
                rule.kind = kind::CLONE;
            }
            let end = visited.instruction.end();
            match runs.last_mut() {
                Some((run, same)) if run.end == address && *same == rule => run.end = end,
                _ => runs.push((address..end, rule)),
            }
        }
        runs.into_iter()
    }

    /// Keeps an analysis, and those of its sequels that are confirmed.
    fn keep(&mut self, analysis: Analysis) {
        let mut sequels = self.keep_only(analysis);
        while let Some((address, state)) = sequels.pop() {
            if let Some(analysis) =
                self.analyse(address, state).filter(|analysis| analysis.is_confirmed)
            {
                sequels.extend(self.keep_only(analysis));
            }
        }
    }

    /// Keeps one analysis, and gives its sequels.
    fn keep_only(&mut self, mut analysis: Analysis) -> Vec<(u64, FrameState)> {
        // Code that loses its frame may have a calling convention of its own, as the loader's
        // resolver does.
        let lost = analysis.found.values().map(|visited| visited.state).find(FrameState::is_lost);
        if let Some(lost) = lost.filter(|_| !analysis.is_confirmed) {
            analysis.found.values_mut().for_each(|visited| visited.state = lost);
        }
        // musl's `clone` holds the new thread's entry code. glibc's lacks rules from its call on.
        let first = analysis.found.get(&analysis.start).map(|first| first.instruction.kind);
        if first == Some(ControlFlow::SystemCall)
            || analysis.found.values().any(|it| it.state.is_entry)
        {
            let mut follows_clone = false;
            for (_, visited) in in_order(&mut analysis.found) {
                visited.follows_clone = follows_clone;
                match visited.instruction.kind {
                    ControlFlow::SystemCall => follows_clone = true,
                    ControlFlow::Return => follows_clone = false,
                    _ => {}
                }
            }
        }
        self.visited.extend(analysis.found);
        analysis.sequels
    }

    fn analyse(&mut self, start: u64, state: FrameState) -> Option<Analysis> {
        if self.visited.contains_key(&start) {
            return None;
        }
        let is_function = state == FrameState::called::<S>();
        let mut analysis = Analysis { start, ..Analysis::default() };
        // A call may never return, so the code after one is tried only after all jumps.
        let (mut ways, mut after_calls) = (vec![(start, state)], Vec::new());
        while let Some((is_sure, (address, mut state))) =
            ways.pop().map(|way| (true, way)).or_else(|| Some((false, after_calls.pop()?)))
        {
            self.steps = Some(self.steps + 1).filter(|&steps| steps < MOST_STEPS)?;
            let is_other_function = address != start && self.starts.contains(&address);
            analysis.is_confirmed |= is_other_function && is_sure && state.can_return::<S>();
            let bytes = self.bytes_at(address);
            let Some(instruction) = S::decode(bytes, address).filter(|_| !is_other_function) else {
                continue;
            };
            if let Some(before) = self.visited.get(&address).or(analysis.found.get(&address)) {
                let is_old = self.visited.contains_key(&address);
                match before.state.meet(&state) {
                    None if is_sure => return None,
                    Some(both) if both != before.state && !is_old && is_sure => state = both,
                    both => {
                        analysis.is_confirmed |=
                            is_old && is_sure && both.is_some_and(|it| !it.is_lost());
                        continue;
                    }
                }
            }
            analysis.found.insert(address, Visited { state, instruction, follows_clone: false });
            let mut after = state;
            self.set.effects(bytes, |effect| after.apply(effect, S::ARCHITECTURE));
            let next = Some((instruction.end(), after)).filter(|_| after.is_possible())?;
            match instruction.kind {
                ControlFlow::Return if state.can_return::<S>() => analysis.is_confirmed = true,
                ControlFlow::Return if !state.is_lost() => return None,
                ControlFlow::Jump(Some(target)) => ways.push((target, after)),
                ControlFlow::Branch(target) => ways.extend([(target, after), next]),
                ControlFlow::Call(callee) => {
                    analysis.callees.extend(callee);
                    // An analysis that began in the middle of a function would not find the stack
                    // ready for a call.
                    analysis.is_confirmed |= is_function && state.can_call();
                    let following = S::decode(self.bytes_at(next.0), next.0);
                    let is_padded = following.is_some_and(|it| it.kind == ControlFlow::Padding);
                    if is_padded { &mut analysis.sequels } else { &mut after_calls }.push(next);
                }
                _ => ways.extend(instruction.goes_on().then_some(next)),
            }
        }
        Some(analysis)
    }

    /// The bytes from `address` on. Empty outside the code.
    fn bytes_at(&self, address: u64) -> &'a [u8] {
        let part = self.code[..self.code.partition_point(|(start, _)| *start <= address)].last();
        part.and_then(|(start, bytes)| bytes.get((address - start) as usize..)).unwrap_or_default()
    }
}

fn in_order<'a, T>(visited: impl IntoIterator<Item = (&'a u64, T)>) -> Vec<(&'a u64, T)> {
    let mut visited = Vec::from_iter(visited);
    visited.sort_unstable_by_key(|(address, _)| **address);
    visited
}
