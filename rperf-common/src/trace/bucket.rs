//! Log-linear buckets, with the edges that hdrhistogram has at two significant digits.
//!
//! Values below 256 have a bucket each. Above that, each power of two is cut into 128.

const SUB_BITS: u32 = 7;

/// The bucket of `value`.
#[inline]
#[must_use]
pub fn index(value: u64) -> u32 {
    let shift = highest_bit(value | 1 << SUB_BITS) - SUB_BITS;
    (shift << SUB_BITS) + (value >> shift) as u32
}

/// The least and the greatest value of a bucket.
#[must_use]
pub fn edges(index: u32) -> (u64, u64) {
    let shift = (index >> SUB_BITS).saturating_sub(1);
    let low = u64::from(index - (shift << SUB_BITS)) << shift;
    (low, low + ((1 << shift) - 1))
}

/// eBPF has no instruction for this. It is branchless, since each branch would double the
/// verifier's work.
#[inline]
fn highest_bit(mut value: u64) -> u32 {
    for shift in [1, 2, 4, 8, 16, 32] {
        value |= value >> shift;
    }
    (value >> 1).count_ones()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_follow_one_another_up_to_the_greatest_value() {
        let mut next = 0u64;
        for bucket in 0..=index(u64::MAX) {
            let (low, high) = edges(bucket);
            assert_eq!((low, index(low), index(high)), (next, bucket, bucket));
            assert!(high - low <= low / 128);
            next = high.wrapping_add(1);
        }
        assert_eq!(next, 0);
    }
}
