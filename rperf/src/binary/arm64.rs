//! The fields of an arm64 instruction.

#[derive(Clone, Copy)]
pub struct ArmWord(pub u32);

impl ArmWord {
    pub fn is(self, mask: u32, bits: u32) -> bool {
        self.0 & mask == bits
    }

    pub fn field(self, lowest: u32, width: u32) -> u32 {
        self.0 >> lowest & ((1 << width) - 1)
    }

    pub fn signed(self, lowest: u32, width: u32) -> i32 {
        (self.0 << (32 - lowest - width)).cast_signed() >> (32 - width)
    }

    pub fn register(self, lowest: u32) -> usize {
        self.field(lowest, 5) as usize
    }

    /// The destination of a direct jump, call or branch.
    pub fn target(self, address: u64) -> Option<u64> {
        let words = match self {
            // b and bl
            _ if self.is(0x7C00_0000, 0x1400_0000) => self.signed(0, 26),
            // b.cond, cbz and cbnz
            _ if self.is(0xFF00_0000, 0x5400_0000) || self.is(0x7E00_0000, 0x3400_0000) => {
                self.signed(5, 19)
            }
            // tbz and tbnz
            _ if self.is(0x7E00_0000, 0x3600_0000) => self.signed(5, 14),
            _ => return None,
        };
        Some(address.wrapping_add_signed(i64::from(words) * 4))
    }
}
