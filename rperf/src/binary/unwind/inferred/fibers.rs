//! Recognises, by its bytes, the code that starts fibers and switches between them.
//!
//! Boost.Context has no call frame information, and many programs hold a copy of it.

use std::ops::Range;

use memchr::memmem::{find, find_iter};
use rperf_common::unwind::architecture::X86_64;
use rperf_common::unwind::rule::{Rule, Saved, kind};

/// What a fiber's first function returns to.
pub struct Exit {
    pub code: &'static [u8],
    /// The offsets from the start of `code` that get the exit rule. They include the byte before
    /// the return address.
    pub marked: Range<i64>,
}

/// glibc's `__start_context`, behind the padding before it: `mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi`.
/// It may have an `endbr64` first.
pub const GLIBC_X86: [Exit; 2] = [
    Exit { code: b"\xF3\x0F\x1E\xFA\x48\x89\xDC\x48\x8B\x3C\x24\x48\x85\xFF", marked: -1..0 },
    Exit { code: b"\x48\x89\xDC\x48\x8B\x3C\x24\x48\x85\xFF", marked: -1..0 },
];

/// glibc's `__startcontext` on arm64: `nop` or `bti c`, then `mov x0, x19`.
pub const GLIBC_ARM: [Exit; 2] = [
    Exit { code: b"\x1F\x20\x03\xD5\x1F\x20\x03\xD5\xE0\x03\x13\xAA", marked: 3..4 },
    Exit { code: b"\x5F\x24\x03\xD5\xE0\x03\x13\xAA", marked: -1..0 },
];

/// The end of `make_fcontext`: `ret`; the trampoline, `push %rbp; jmp *%rbx`; and `xor %rdi, %rdi`. The
/// last two may each have an `endbr64` first.
pub const BOOST_X86: [Exit; 2] = [
    Exit { code: b"\xC3\x55\xFF\xE3\x48\x31\xFF", marked: 0..4 },
    Exit { code: b"\x55\xFF\xE3\xF3\x0F\x1E\xFA\x48\x31\xFF", marked: -5..3 },
];

/// The same on arm64: `str x1, [x0, #0x98]; ret; mov x0, #0`.
pub const BOOST_ARM: [Exit; 1] =
    [Exit { code: b"\x01\x4C\x00\xF9\xC0\x03\x5F\xD6\x00\x00\x80\xD2", marked: 7..8 }];

/// The exit rules for `bytes`, which lie at `address`.
pub fn exits<'a>(
    address: u64,
    bytes: &'a [u8],
    exits: &'a [Exit],
) -> impl Iterator<Item = (Range<u64>, Rule)> + 'a {
    exits.iter().flat_map(move |Exit { code, marked }| {
        find_iter(bytes, code).map(move |at| {
            let place = |distance: i64| (address + at as u64).wrapping_add_signed(distance);
            (place(marked.start)..place(marked.end), Rule::of_kind(kind::FIBER_EXIT))
        })
    })
}

/// `jump_fcontext` and `ontop_fcontext` of x86-64. Each saves the registers in a frame, takes the
/// stack pointer of another fiber, which has the same frame, and jumps through r8.
pub fn switches(address: u64, bytes: &[u8]) -> impl Iterator<Item = (Range<u64>, Rule)> {
    /// `lea OFFSET(%rsp), %rsp`, less the offset.
    const MOVE: &[u8] = b"\x48\x8D\x64\x24";
    const STMXCSR: &[u8] = b"\x0F\xAE\x1C\x24";
    /// `mov %rsp, %rax; mov %rdi, %rsp`
    const SWITCH: &[u8] = b"\x48\x89\xE0\x48\x89\xFC";
    const JUMP: &[u8] = b"\x41\xFF\xE0";
    const LONGEST: usize = 256;
    let switch = move |start: usize| {
        let code = &bytes[start..bytes.len().min(start + LONGEST)];
        let size =
            -i32::from(code.get(4).filter(|_| code[5..].starts_with(STMXCSR))?.cast_signed());
        let switched = find(code, SWITCH)? + SWITCH.len();
        let left = switched + find(&code[switched..], MOVE)? + 5;
        let end = left + find(code.get(left..)?, JUMP)? + JUMP.len();

        let sp = X86_64.sp as u8;
        let frame = Rule { saves_others: 1, ..Rule::frame(sp, size + 8, Saved::in_frame(-8)) };
        let others = Rule { fp: Saved::in_frame(-16), base: Saved::in_frame(-24), ..frame };
        let called = Rule::frame(sp, 8, Saved::in_frame(-8));
        // `ontop_fcontext` leaves the return address on the stack, for the function that it jumps to.
        let has_popped = i32::from(code[left - 1]) > size;
        let last = if has_popped { Rule::frame(sp, 0, Saved::in_register(0)) } else { called };
        let stages =
            [(0..5, called), (5..switched, frame), (switched..left, others), (left..end, last)];
        let first = address + start as u64;
        Some(stages.map(|(it, rule)| (first + it.start as u64..first + it.end as u64, rule)))
    };
    find_iter(bytes, MOVE).filter_map(switch).flatten()
}
