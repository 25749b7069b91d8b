//! Spends its time in a method whose name holds `[u8; 32]`.

use std::hint::black_box;

trait Churn {
    fn churn(&mut self);
}

impl Churn for [u8; 32] {
    #[inline(never)]
    fn churn(&mut self) {
        for turn in 0..300_000_000_usize {
            self[turn % 32] ^= black_box(1);
        }
    }
}

fn main() {
    black_box([0_u8; 32]).churn();
}
