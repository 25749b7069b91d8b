//! Walks on plain arrays.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::architecture::{AARCH64, Architecture, X86_64};
use super::rule::{NO_RULE, Rule, Saved, kind};
use super::*;

const STACK: u64 = 0x7000_0000;

/// Function N has the page at `code(N)`, and the Nth rule.
const fn code(function: u64) -> u64 {
    0x40_0000 + function * 0x1000 + 16
}

struct Stack<'a>(&'a [u64]);

impl Memory for Stack<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let bytes: &[u8] = bytemuck::cast_slice(self.0);
        into.copy_from_slice(bytes.get(address.checked_sub(STACK)? as usize..)?.get(..into.len())?);
        Some(())
    }
}

struct Functions<'a> {
    rules: &'a [Rule],
    entered: usize,
    callers: Vec<usize>,
}

impl<'a> Walk<'a> for Functions<'a> {
    fn enter(&mut self, address: u64) -> Result<(), NoMapping> {
        self.entered = (address.wrapping_sub(0x40_0000) / 0x1000) as usize;
        self.rules.get(self.entered).map(drop).ok_or(NoMapping::NoCode)
    }

    fn rule(&mut self, _: u64) -> Option<&'a Rule> {
        self.rules.get(self.entered)
    }

    fn push(&mut self, _: u64) {
        self.callers.push(self.entered);
    }
}

fn walk(own: &Architecture, rules: &[Rule], stack: &[u64], fp: u64) -> (Vec<usize>, WalkEnd) {
    let mut frame: Frame = bytemuck::zeroed();
    (frame.values[own.ip], frame.values[own.sp], frame.values[own.fp]) = (code(0), STACK, fp);
    frame.begin(8);
    let options = WalkOptions { address_mask: (1 << 48) - 1, method: method::AUTO, frames: 100 };
    let mut functions = Functions { rules, entered: 0, callers: Vec::new() };
    loop {
        if let Err(ending) = advance(&mut frame, &mut functions, &Stack(stack), own, &options) {
            return (functions.callers, ending);
        }
    }
}

const ENTRY: Rule = Rule::of_kind(kind::ENTRY);

fn frame(register: usize, bytes: i32) -> Rule {
    Rule::frame(register as u8, bytes, Saved::in_frame(-8))
}

#[test]
fn a_frame_pointer_that_a_rule_has_saved_leads_through_code_with_none() {
    let saves = Rule { fp: Saved::in_frame(-16), ..frame(X86_64.sp, 16) };
    let stack = [STACK + 24, code(1), 99, 0, code(2), code(3)];
    let rules = [saves, NO_RULE, frame(X86_64.sp, 8), ENTRY];
    assert_eq!(walk(&X86_64, &rules, &stack, 42), (vec![1, 2, 3], WalkEnd::Whole));
}

#[test]
fn on_arm64_the_frame_after_a_chain_is_found_by_its_own_record() {
    let linked = Rule {
        fp: Saved::in_frame(-32),
        return_address: Saved::in_frame(-24),
        ..frame(AARCH64.sp, 32)
    };
    let signature = 0x5A << 48;
    let stack = [STACK + 32, code(1), 9, 9, 0, code(2) | signature, 9, 9, 9, code(3)];
    let rules = [NO_RULE, linked, frame(AARCH64.sp, 16), ENTRY];
    assert_eq!(walk(&AARCH64, &rules, &stack, STACK), (vec![1, 2, 3], WalkEnd::Whole));
    let rules = [NO_RULE, frame(AARCH64.sp, 32), ENTRY];
    assert_eq!(walk(&AARCH64, &rules, &stack, STACK), (vec![1], WalkEnd::NoTable));
}

#[test]
fn a_chain_that_ends_is_whole_only_in_code_that_no_call_leads_to() {
    // The last word is also the code before the return address.
    let ending = |before: u64| {
        let mut frame: Frame = bytemuck::zeroed();
        (frame.values[X86_64.ip], frame.origin) = (STACK + 8, frame::origin::CHAIN);
        frame.word = 8;
        chain::is_fiber_root(&frame, &Stack(&[before]), &X86_64)
    };
    assert!(ending(u64::from_le_bytes([0x90; 8])));
    assert!(!ending(u64::from_le_bytes([0x90, 0x90, 0x90, 0xE8, 1, 2, 3, 4])));
    assert!(!ending(u64::from_le_bytes([0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0xFF, 0xD0])));
    assert_eq!(walk(&X86_64, &[NO_RULE; 2], &[0, code(1)], STACK), (vec![1], WalkEnd::NoTable));
}

#[test]
fn code_that_keeps_no_frame_pointer_does_not_borrow_its_callers() {
    let rules = [Rule::of_kind(kind::UNLINKED), ENTRY];
    assert_eq!(walk(&X86_64, &rules, &[0, code(1)], STACK), (vec![], WalkEnd::NoTable));
}

#[test]
fn a_call_into_c_leads_back_to_the_goroutines_stack() {
    let switch = Rule { kind: kind::GO_CGO, index: 8, scale: 0, ..frame(X86_64.sp, 8) };
    let (goroutine, top) = (STACK + 16, STACK + 56);
    let stack = [16, goroutine, 0, top, 0, code(1), 0];
    assert_eq!(walk(&X86_64, &[switch, ENTRY], &stack, 0), (vec![1], WalkEnd::Whole));
}

#[test]
fn a_register_that_is_no_frame_pointer_gives_no_frame() {
    let stack = [STACK + 16, code(1), 0, STACK];
    for fp in [0, 42, STACK + 4, STACK + 16, STACK - 16, STACK + (1 << 30), u64::MAX - 7] {
        assert_eq!(walk(&X86_64, &[NO_RULE; 2], &stack, fp), (vec![], WalkEnd::NoTable));
    }
}

#[test]
fn a_frame_that_leads_to_itself_is_given_once() {
    assert_eq!(walk(&X86_64, &[NO_RULE; 2], &[STACK, code(1)], STACK).0, [1]);
    let rules = [frame(X86_64.fp, 16); 2];
    assert_eq!(walk(&X86_64, &rules, &[0, code(1)], STACK), (vec![1], WalkEnd::UnreadableMemory));
}

#[test]
fn a_register_that_a_callee_has_saved_is_not_believed() {
    let by_r8 = Rule { offset: (STACK + 16) as i32, ..frame(0, 0) };
    let mut rules = [frame(X86_64.sp, 8), by_r8, ENTRY];
    assert_eq!(walk(&X86_64, &rules, &[code(1), code(2)], 0), (vec![1, 2], WalkEnd::Whole));
    rules[0].saves_others = 1;
    assert_eq!(walk(&X86_64, &rules, &[code(1), code(2)], 0), (vec![1], WalkEnd::UnsupportedRule));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_short_rule_steps_as_its_full_one_does(
        (is_by_fp, size, saves_others) in (any::<bool>(), 0..8i32, 0..2u8),
        places in prop::array::uniform3(prop::option::weighted(0.8, -4..1i32)),
        (known, unread) in any::<(u64, u64)>(),
        words in prop::collection::vec(0..36u64, 32 + 33),
    ) {
        let words: Vec<u64> = words.iter().map(|at| STACK + at * 8).collect();
        let (stack, registers) = (Stack(&words[..32]), &words[32..]);
        let [return_address, fp, base] = places.map(|it| it.map_or(Saved::UNCHANGED, |at| Saved::in_frame(at * 8)));
        for own in [&X86_64, &AARCH64] {
            let rule = frame(if is_by_fp { own.fp } else { own.sp }, size * 8);
            let rule = Rule { saves_others, return_address, fp, base, ..rule };
            let short = short::ShortRule::of(&rule, own);
            prop_assert_eq!(short.is_some(), places[0].is_some());
            let mut full = Frame { known: known | 1 << own.sp, unread: unread & !(1 << own.sp), ..bytemuck::zeroed() };
            full.values.copy_from_slice(registers);
            (full.origin, full.word) = (frame::origin::RULE, 8);
            let mut quick = full;
            let is_taken = step(&mut full, &rule, &stack, own, u64::MAX).is_ok();
            let word = |address| stack.next_word(address);
            prop_assert_eq!(short.is_some_and(|it| it.step(&mut quick, word, own, u64::MAX).is_ok()), is_taken);
            let state = |frame: &Frame| (0..own.ip).map(|it| frame.get(it, &stack)).collect::<Vec<_>>();
            prop_assert!(!is_taken || (state(&quick), quick.site(own)) == (state(&full), full.site(own)));
        }
    }

    #[test]
    fn any_rules_give_no_more_frames_than_the_limit(
        rules in prop::collection::vec(prop::array::uniform32(prop_oneof![4 => 0..3u8, 1 => any::<u8>()]), 4),
        words in prop::collection::vec(0..36u64, 32),
    ) {
        let rules: Vec<Rule> = rules.iter().map(|bytes| bytemuck::pod_read_unaligned(bytes)).collect();
        let stack: Vec<u64> = words.iter().map(|&at| if at < 4 { code(at) } else { STACK + at * 8 }).collect();
        for architecture in [&X86_64, &AARCH64] {
            prop_assert!(walk(architecture, &rules, &stack, STACK).0.len() < 100);
        }
    }
}
