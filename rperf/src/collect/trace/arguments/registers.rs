//! Where each general register is in `pt_regs`, as a byte offset.

const IS_X86: bool = cfg!(target_arch = "x86_64");

/// In DWARF's order: the 64-bit name, the stem of the others, and the word of `pt_regs`.
const X86: [(&str, &str, u32); 17] = [
    ("rax", "a", 10),
    ("rdx", "d", 12),
    ("rcx", "c", 11),
    ("rbx", "b", 5),
    ("rsi", "si", 13),
    ("rdi", "di", 14),
    ("rbp", "bp", 4),
    ("rsp", "sp", 19),
    ("r8", "r8", 9),
    ("r9", "r9", 8),
    ("r10", "r10", 7),
    ("r11", "r11", 6),
    ("r12", "r12", 3),
    ("r13", "r13", 2),
    ("r14", "r14", 1),
    ("r15", "r15", 0),
    ("rip", "ip", 16),
];

const ARM_SP: u16 = 31;

/// DWARF's numbers of the registers that hold C's integer arguments.
pub const OF_C: &[u16] = if IS_X86 { &[5, 4, 1, 2, 8, 9] } else { &[0, 1, 2, 3, 4, 5, 6, 7] };

/// And Go's.
pub const OF_GO: &[u16] = if IS_X86 { &[0, 3, 2, 5, 4, 8, 9, 10, 11] } else { OF_C };

/// And of the one that holds the result, in both.
pub const OF_RESULT: u16 = 0;

pub fn by_number(number: u16) -> Option<u32> {
    if IS_X86 {
        X86.get(usize::from(number)).map(|(.., word)| 8 * word)
    } else {
        (number <= ARM_SP).then(|| 8 * u32::from(number))
    }
}

/// By its name in assembly, which may be that of a part of it.
pub fn by_name(name: &str) -> Option<u32> {
    if !IS_X86 {
        let number = name.strip_prefix(['x', 'w']).and_then(|digits| digits.parse().ok());
        return by_number(if name == "sp" { ARM_SP } else { number? });
    }
    X86.iter().find_map(|&(whole, stem, word)| {
        let part = name.strip_prefix('e').unwrap_or(name).strip_prefix(stem);
        match part {
            _ if name == whole => Some(8 * word),
            Some("h") => Some(8 * word + 1),
            Some("" | "x" | "l" | "d" | "w" | "b") => Some(8 * word),
            _ => None,
        }
    })
}
