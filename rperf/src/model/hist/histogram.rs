//! One distribution. It keeps only the buckets in use, since a run may have very many.

use std::collections::BTreeMap;

use rperf_common::trace::bucket;
use rperf_common::trace::state::{Cell, tag};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// By the bucket of the magnitude, negated for values below zero.
    buckets: BTreeMap<i32, u64>,
    pub count: u64,
    pub sum: i128,
    /// The least and the greatest value.
    pub extremes: Option<(i128, i128)>,
    pub errors: u64,
    /// The first hits of a gap histogram, which have no value.
    firsts: u64,
}

impl Histogram {
    pub fn empty() -> &'static Self {
        static EMPTY: Histogram = Histogram {
            buckets: BTreeMap::new(),
            count: 0,
            sum: 0,
            extremes: None,
            errors: 0,
            firsts: 0,
        };
        &EMPTY
    }

    pub fn of(value: u64) -> Self {
        let (buckets, sum) = ([(bucket::index(value).cast_signed(), 1)].into(), value.into());
        Self { buckets, count: 1, sum, extremes: Some((sum, sum)), ..Self::default() }
    }

    pub fn hits(&self) -> u64 {
        self.count + self.firsts
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum as f64 / self.count as f64)
    }

    pub fn add_cell(&mut self, cell: &Cell) {
        if cell.tag & tag::FIRST != 0 {
            self.firsts += cell.count;
            return;
        }
        let sign: i32 = if cell.tag & tag::NEGATIVE == 0 { 1 } else { -1 };
        *self.buckets.entry(sign * i32::from((cell.tag & tag::BUCKET) as u16)).or_default() +=
            cell.count;
        self.count += cell.count;
        self.errors += if cell.tag & tag::ERROR == 0 { 0 } else { cell.count };
        let signed = |magnitude: i128| i128::from(sign) * magnitude;
        self.sum += signed(i128::from(cell.carries) << 64 | i128::from(cell.sum));
        let [one, other] = [!cell.inverted_least, cell.greatest].map(|it| signed(it.into()));
        self.widen((one.min(other), one.max(other)));
    }

    pub fn add(&mut self, other: &Self) {
        for (&bucket, count) in &other.buckets {
            *self.buckets.entry(bucket).or_default() += count;
        }
        self.count += other.count;
        self.sum += other.sum;
        self.errors += other.errors;
        self.firsts += other.firsts;
        other.extremes.inspect(|&extremes| self.widen(extremes));
    }

    fn widen(&mut self, (least, most): (i128, i128)) {
        let (own_least, own_most) = self.extremes.unwrap_or((least, most));
        self.extremes = Some((own_least.min(least), own_most.max(most)));
    }

    /// Each bucket's least value, greatest value and count, in order.
    pub fn buckets(&self) -> impl Iterator<Item = (i128, i128, u64)> {
        self.buckets.iter().map(|(&index, &count)| {
            let (low, high) = bucket::edges(index.unsigned_abs());
            let (low, high) = (i128::from(low), i128::from(high));
            if index < 0 { (-high, -low, count) } else { (low, high, count) }
        })
    }

    /// The value at each quantile, within 1%.
    pub fn quantiles<const N: usize>(&self, shares: [f64; N]) -> Option<[i128; N]> {
        let (least, most) = self.extremes?;
        // hdrhistogram holds no negative values, so their magnitudes get a histogram of their own.
        let [below, above] = [-1, 1].map(|sign: i32| {
            let own = self.buckets.iter().filter(|(index, _)| (**index < 0) == (sign < 0));
            let values: Vec<(u64, u64)> =
                own.map(|(index, &count)| (bucket::edges(index.unsigned_abs()).0, count)).collect();
            let greatest = values.iter().map(|&(value, _)| value).max().unwrap_or(0).max(2);
            let mut side = hdrhistogram::Histogram::<u64>::new_with_max(greatest, 2)
                .expect("any value above one can be the greatest");
            for (value, count) in values {
                side.saturating_record_n(value, count);
            }
            side
        });
        let at = |side: &hdrhistogram::Histogram<u64>, rank: f64| {
            i128::from(side.value_at_quantile((rank - 0.5) / side.len() as f64))
        };
        Some(shares.map(|share| {
            // Without the small amount, 0.9 of 100 could round up to 91.
            let (rank, negative) =
                ((share * self.count as f64 - 1e-6).ceil().max(1.0), below.len() as f64);
            let value = if rank <= negative {
                -at(&below, negative - rank + 1.0)
            } else {
                at(&above, rank - negative)
            };
            value.clamp(least, most)
        }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn of(values: &[i128]) -> Histogram {
        let mut histogram = Histogram::default();
        for &value in values {
            let magnitude = value.unsigned_abs() as u64;
            histogram.add_cell(&Cell {
                tag: u64::from(bucket::index(magnitude))
                    | if value < 0 { tag::NEGATIVE } else { 0 },
                count: 1,
                sum: magnitude,
                inverted_least: !magnitude,
                greatest: magnitude,
                ..bytemuck::zeroed()
            });
        }
        histogram
    }

    fn value() -> impl Strategy<Value = i128> {
        (any::<u64>(), 0..64u32, any::<bool>()).prop_map(|(word, shift, is_signed)| {
            if is_signed { (word.cast_signed() >> shift).into() } else { (word >> shift).into() }
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn percentiles_are_within_one_percent_and_the_rest_is_exact(mut values in prop::collection::vec(value(), 1..300)) {
            let (first, second) = values.split_at(values.len() / 2);
            let mut histogram = of(first);
            histogram.add(&of(second));
            values.sort_unstable();
            prop_assert_eq!(histogram.sum, values.iter().sum::<i128>());
            prop_assert_eq!(histogram.extremes, Some((values[0], values[values.len() - 1])));
            let found = histogram.quantiles([0.001, 0.5, 0.9, 0.999]).unwrap();
            for (thousandths, found) in [1, 500, 900, 999].into_iter().zip(found) {
                let exact = values[(values.len() * thousandths).div_ceil(1000) - 1];
                prop_assert!((found - exact).abs() * 100 <= exact.abs(), "{found} for {exact}");
            }
        }

        #[test]
        fn a_bucket_has_the_edges_of_hdrhistograms(value in value()) {
            let magnitude = value.unsigned_abs() as u64;
            let peer = hdrhistogram::Histogram::<u64>::new(2).unwrap();
            let edges = (peer.lowest_equivalent(magnitude), peer.highest_equivalent(magnitude));
            prop_assert_eq!(bucket::edges(bucket::index(magnitude)), edges);
        }
    }
}
