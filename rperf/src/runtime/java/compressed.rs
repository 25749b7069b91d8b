//! HotSpot's streams of small numbers, in the UNSIGNED5 encoding of Pack200.

pub struct CompressedStream<'a> {
    pub bytes: &'a [u8],
    /// From version 20 on no byte of a number is zero, and each is one more than it was.
    pub avoids_zero: bool,
}

impl CompressedStream<'_> {
    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    /// Each byte adds six bits, and the 64 highest values of a byte say that another follows.
    pub fn number(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for shift in (0..30).step_by(6) {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.avoids_zero.into())?) << shift);
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    /// The lowest bit is the sign.
    fn signed(&mut self) -> Option<i32> {
        self.number().map(|it| (it >> 1 ^ (it & 1).wrapping_neg()).cast_signed())
    }

    /// Reads a method's table of lines: each line after its first bytecode, in their order.
    pub fn lines(mut self) -> Vec<(u32, u32)> {
        let (mut bytecode, mut line) = (0u32, 0u32);
        let mut lines: Vec<_> = std::iter::from_fn(|| {
            let (bytecodes, lines) = match self.byte()? {
                0 => return None,
                0xFF => (self.signed()?, self.signed()?),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            (bytecode, line) =
                (bytecode.wrapping_add_signed(bytecodes), line.wrapping_add_signed(lines));
            Some((bytecode, line))
        })
        .collect();
        lines.sort_by_key(|&(bytecode, _)| bytecode);
        lines
    }
}
