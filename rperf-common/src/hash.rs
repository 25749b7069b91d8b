//! The 64-bit hash that identifies tasks and stacks.

const ODD: u64 = 0x9E37_79B9_7F4A_7C15;

/// Folds one more word into a hash.
///
/// For a given `hash` no two words give the same result, and the reverse, so stacks that differ in
/// one frame never collide. Two multiplications, because after one a change in a word's top bit
/// could be undone by the next word whatever the seed.
#[must_use]
pub fn mix(hash: u64, word: u64) -> u64 {
    let mut mixed = (hash ^ word).wrapping_mul(ODD);
    mixed = (mixed ^ (mixed >> 32)).wrapping_mul(ODD);
    mixed ^ (mixed >> 29)
}

/// The hash of two words. [`mix`] would give the same for all pairs with the same exclusive or, such as an address
/// and a counter that differ from another's in the same bits.
#[inline]
#[must_use]
pub fn pair(first: u64, second: u64) -> u64 {
    mix(mix(0, first), second)
}

/// One round of [`mix`], for a chain of words that ends with a whole one.
#[inline]
#[must_use]
pub fn mix_lightly(hash: u64, word: u64) -> u64 {
    let mixed = (hash ^ word).wrapping_mul(ODD);
    mixed ^ (mixed >> 32)
}

/// One of `2^bits` slots for `word`. Words that are close get slots that are not.
#[inline]
#[must_use]
pub fn slot(word: u64, bits: u32) -> usize {
    (word.wrapping_mul(ODD) >> (u64::BITS - bits)) as usize
}

/// Folds many addresses into a hash, at an eighth of the cost of [`mix`]. Differences in the words'
/// top bits alone can cancel, but addresses do not differ there.
#[inline]
#[must_use]
pub fn mix_quickly(hash: u64, words: &[u64]) -> u64 {
    // Four independent lanes, so that the multiplications overlap.
    let mut lanes = [hash; 4];
    for words in words.as_chunks::<4>().0 {
        for (lane, word) in lanes.iter_mut().zip(words) {
            *lane = (*lane ^ word).wrapping_mul(ODD);
        }
    }
    lanes.into_iter().fold(hash, mix)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn addresses_and_counters_that_differ_alike_get_distinct_ids() {
        let ids = (0..1u64 << 16).map(|it| pair(0x7F00_0000_0000 + it / 256, it % 256));
        assert_eq!(ids.collect::<HashSet<_>>().len(), 1 << 16);
    }

    #[test]
    fn a_million_paths_through_the_same_two_calls_get_distinct_ids() {
        let ids: HashSet<_> = (0..1u32 << 20)
            .map(|path| {
                (0..20).fold(7, |hash, level| {
                    mix(hash, 0x5555_0000_1000 + u64::from(path >> level & 1) * 16)
                })
            })
            .collect();
        assert_eq!(ids.len(), 1 << 20);
    }
}
