//! Where an x86-64 function is cheap to probe.
//!
//! The kernel emulates a probed `push`, jump or `nop`. It single-steps any other instruction, `ret`
//! included, which takes ten times as long in a virtual machine.

use foldhash::HashSet;
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};

/// The most instructions that are followed, in a function and all that it calls.
const MOST_INSTRUCTIONS: usize = 4096;

/// The most instructions that may run before a function's time starts.
const MOST_SKIPPED: usize = 3;

/// The first instruction of `code` that the kernel emulates, if a probe there sees the same calls
/// and the same stack pointer as one at its start. `is_target` tells where the function jumps to.
pub fn cheap_entry(code: &[u8], start: u64, is_target: impl Fn(u64) -> bool) -> Option<u64> {
    let mut factory = InstructionInfoFactory::new();
    for it in
        Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().take(MOST_SKIPPED + 1)
    {
        if it.ip() != start && is_target(it.ip()) {
            return None;
        }
        let is_push = it.mnemonic() == Mnemonic::Push && it.op0_kind() == OpKind::Register;
        if is_push || it.is_jcc_short_or_near() {
            return Some(it.ip());
        }
        // An access to memory could take long enough to show in the time.
        let info = factory.info(&it);
        let uses_sp = info
            .used_registers()
            .iter()
            .any(|used| used.register().full_register() == Register::RSP);
        if it.flow_control() != FlowControl::Next || uses_sp || !info.used_memory().is_empty() {
            return None;
        }
    }
    None
}

/// An instruction, and how far the stack pointer and the frame pointer are then below the return address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct State {
    address: u64,
    sp: i64,
    fp: Option<i64>,
}

impl State {
    fn called(address: u64) -> Self {
        Self { address, sp: 0, fp: None }
    }

    /// How far below the return address `register` points, if it points into the frame.
    fn depth(self, register: Register) -> Option<i64> {
        match register.full_register() {
            Register::RSP => Some(self.sp),
            Register::RBP => self.fp,
            _ => None,
        }
    }
}

/// Whether the functions at `entries` leave their return address alone until they return to it, so
/// that a return probe may replace it.
///
/// All that they can run must be known: no call through a pointer or to another file, and no system
/// call. So only a signal handler throws through them, unwinds them or switches their stack. They must not recurse
/// either, since the kernel keeps only 64 return addresses.
pub fn only_returns<'a>(entries: &[u64], code_at: impl Fn(u64) -> Option<&'a [u8]>) -> bool {
    let mut pending: Vec<State> = entries.iter().copied().map(State::called).collect();
    let (mut seen, mut factory) = (HashSet::default(), InstructionInfoFactory::new());
    while let Some(state) = pending.pop() {
        if !seen.insert(state) {
            continue;
        }
        let code = code_at(state.address).unwrap_or_default();
        let it = Decoder::with_ip(64, code, state.address, DecoderOptions::NONE).decode();
        let target = Some(it.near_branch_target())
            .filter(|to| it.op0_kind() == OpKind::NearBranch64 && !entries.contains(to));
        let (next, jump) =
            (State { address: it.next_ip(), ..state }, |address| State { address, ..state });
        match (it.flow_control(), target) {
            _ if seen.len() > MOST_INSTRUCTIONS => return false,
            (FlowControl::Return, _) if it.code() == iced_x86::Code::Retnq && state.sp == 0 => {}
            (FlowControl::UnconditionalBranch, Some(to)) => pending.push(jump(to)),
            (FlowControl::ConditionalBranch, Some(to)) => pending.extend([next, jump(to)]),
            (FlowControl::Call, Some(to)) => pending.extend([next, State::called(to)]),
            (FlowControl::Next, _) => match after(&it, next, &mut factory) {
                Some(next) if next.sp >= 0 => pending.push(next),
                _ => return false,
            },
            _ => return false,
        }
    }
    true
}

/// The state after an instruction that does not branch. `None` if it may reach the return address, or
/// loses track of the frame.
fn after(it: &Instruction, state: State, factory: &mut InstructionInfoFactory) -> Option<State> {
    let has_address =
        it.op_kinds().any(|kind| kind == OpKind::Memory) && it.memory_index() == Register::None;
    let depth = state.depth(it.memory_base()).filter(|_| has_address);
    let depth = depth.map(|base| base - it.memory_displacement64().cast_signed());
    if depth.is_some_and(|depth| (-7..=0).contains(&depth)) {
        return None;
    }
    let (State { sp, fp, .. }, to, from) = (state, it.op0_register(), it.op1_register());
    let amount = it.try_immediate(1).ok().map(u64::cast_signed);
    let (sp, fp) = match (it.mnemonic(), to, from) {
        (Mnemonic::Push, ..) if to != Register::RSP => {
            (sp - i64::from(it.stack_pointer_increment()), fp)
        }
        (Mnemonic::Pop, ..) if to != Register::RSP => {
            (sp - i64::from(it.stack_pointer_increment()), fp.filter(|_| to != Register::RBP))
        }
        (Mnemonic::Leave, ..) => (fp? - 8, None),
        (Mnemonic::Sub, Register::RSP, _) => (sp + amount?, fp),
        (Mnemonic::Add, Register::RSP, _) => (sp - amount?, fp),
        (Mnemonic::Lea, Register::RSP, _) => (depth?, fp),
        (Mnemonic::Mov, Register::RSP, Register::RBP) => (fp?, fp),
        (Mnemonic::Mov, Register::RBP, Register::RSP) => (sp, Some(sp)),
        _ => {
            // A copy of the frame pointer, or of a stack pointer that is at the return address, leads there.
            let is_way_there = |register: Register| match register.full_register() {
                Register::RSP => sp == 0,
                Register::RBP => fp.is_some(),
                _ => false,
            };
            let writes_frame = factory.info(it).used_registers().iter().any(|used| {
                !matches!(used.access(), OpAccess::Read | OpAccess::CondRead)
                    && state.depth(used.register()).is_some()
            });
            let copies_frame =
                (0..it.op_count()).any(|operand| is_way_there(it.op_register(operand)));
            (!writes_frame && !copies_frame).then_some((sp, fp))?
        }
    };
    Some(State { sp, fp, ..state })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(code: &str) -> Vec<u8> {
        hex::decode(code.replace([' ', ';'], "")).unwrap()
    }

    fn takes_return_probe(code: &str) -> bool {
        let code = bytes(code);
        only_returns(&[0], |address| code.get(address as usize..))
    }

    #[test]
    fn a_function_whose_code_is_all_known_takes_a_return_probe() {
        for (code, what) in [
            ("488d4701; c3", "lea, ret"),
            ("55; 4889e5; 897dfc; 8b45fc; 5d; c3", "a frame pointer and a local"),
            ("4883ec18; 488b442420; 4883c418; c3", "an argument on the stack"),
            ("53; 90; ffcf; 75fc; 5b; c3", "a loop"),
            ("53; e802000000; 5b; c3; 31c0; c3", "a call of a leaf"),
        ] {
            assert!(takes_return_probe(code), "{what}");
        }
    }

    #[test]
    fn one_that_could_meet_the_probes_address_does_not() {
        for (code, what) in [
            ("488b0424; c3", "it reads its return address"),
            ("55; 4889e5; 488b4508; 5d; c3", "it does so by the frame pointer"),
            ("55; 4889e5; 4889e8; 5d; c3", "it copies the frame pointer"),
            ("4889e0; c3", "it copies the stack pointer"),
            ("5f; 57; c3", "it pops its return address"),
            ("4889fc; c3", "it switches stacks"),
            ("57; c3", "it returns elsewhere"),
            ("53; ffd7; 5b; c3", "it calls through a pointer"),
            ("ff2500000000", "it jumps to another file"),
            ("0f05; c3", "it makes a system call"),
            ("53; e8faffffff; 5b; c3", "it recurses"),
            ("53; e802000000; 5b; c3; 0f0b", "what it calls traps"),
            ("90; 53; ebfd", "its frame grows for ever"),
            ("90", "its code ends"),
        ] {
            assert!(!takes_return_probe(code), "{what}");
        }
    }

    #[test]
    fn the_entry_moves_only_past_what_every_call_runs_once() {
        let entry = |code: &str, target: u64| cheap_entry(&bytes(code), 0, |it| it == target);
        assert_eq!(entry("f30f1efa; 55", 99), Some(4));
        assert_eq!(entry("4885ff; 7401", 99), Some(3));
        assert_eq!(entry("4885ff; 7401", 3), None);
        assert_eq!(entry("4883ec08; 53", 99), None);
        assert_eq!(entry("488b07; 53", 99), None);
        assert_eq!(entry("c3; 53", 99), None);
    }
}
