//! One step up a user stack.
//!
//! Memory is read through a callback, so the same step runs in the kernel and on plain arrays.

use bytemuck::{Pod, Zeroable};

/// The kernel lets nothing be mapped in the first page.
const LOWEST_CODE: u64 = 4096;

/// The usual limit of a whole stack. A frame pointer that is further away is some other pointer.
const LARGEST_FRAME: u64 = 8 << 20;

/// The registers that unwinding needs.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Registers {
    /// The instruction pointer.
    pub ip: u64,
    /// The stack pointer.
    pub sp: u64,
    /// The frame pointer, if the code keeps one.
    pub fp: u64,
    /// The size of a pointer in this program: 8, or 4 for a 32-bit one.
    pub word: u64,
}

/// What a frame pointer points to.
#[derive(Clone, Copy, Debug)]
pub struct FrameRecord {
    /// The caller's frame pointer.
    pub fp: u64,
    /// Where the caller goes on.
    pub return_address: u64,
}

/// Gives the caller's registers, or `None` where the chain of frame pointers ends.
///
/// Code without frame pointers keeps anything in that register, so a step must move up the stack.
/// Whether it returns into executable memory is for user space to check, which has the mappings.
#[must_use]
pub fn step(now: &Registers, read: impl FnOnce(u64) -> Option<FrameRecord>) -> Option<Registers> {
    let aligned = now.fp & now.word.wrapping_sub(1) == 0;
    if !aligned || now.fp.checked_sub(now.sp)? > LARGEST_FRAME {
        return None;
    }
    let record = read(now.fp).filter(|record| record.return_address >= LOWEST_CODE)?;
    Some(Registers {
        ip: record.return_address,
        sp: now.fp.checked_add(2 * now.word)?,
        fp: record.fp,
        word: now.word,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BASE: u64 = 0x7000_0000;

    fn callers(stack: &[u64], fp: u64) -> Vec<u64> {
        let read = |address: u64| {
            let index = (address.checked_sub(BASE)? / 8) as usize;
            Some(FrameRecord { fp: *stack.get(index)?, return_address: *stack.get(index + 1)? })
        };
        let leaf = Registers { ip: 0x40_0000, sp: BASE, fp, word: 8 };
        std::iter::successors(step(&leaf, read), |now| step(now, read))
            .map(|registers| registers.ip)
            .take(1000)
            .collect()
    }

    #[test]
    fn follows_the_chain_to_its_end() {
        let stack = [BASE + 24, 0x40_1000, 99, 0, 0x40_2000];
        assert_eq!(callers(&stack, BASE), [0x40_1000, 0x40_2000]);
    }

    #[test]
    fn a_chain_that_loops_gives_each_frame_once() {
        assert_eq!(callers(&[BASE, 0x40_1000], BASE), [0x40_1000]);
    }

    #[test]
    fn a_register_that_is_no_frame_pointer_gives_no_frame() {
        for fp in [0, 42, BASE + 4, BASE - 16, BASE + (1 << 30), u64::MAX - 7] {
            assert_eq!(callers(&[BASE + 16, 0x40_1000, 0, 0x40_2000], fp), [0; 0]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_word_of_a_stack_serves_two_frames(slots in prop::collection::vec(0..32u64, 32)) {
            let stack: Vec<_> = slots.iter().map(|slot| BASE + slot * 8).collect();
            prop_assert!(callers(&stack, BASE).len() <= stack.len() / 2);
        }
    }
}
