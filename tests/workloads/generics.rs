//! Work for a compiler: collections of many types. `--cfg more` makes more of it.

use std::collections::{BTreeMap, HashMap};

fn tally<const SIZE: usize>(seed: u8) -> String {
    let keys = || (0..seed).map(|byte| [byte; SIZE]);
    let ordered: BTreeMap<[u8; SIZE], usize> = keys().zip(0..).collect();
    let hashed: HashMap<[u8; SIZE], usize> = keys().zip(0..).collect();
    let mut sorted: Vec<([u8; SIZE], usize)> = hashed.into_iter().collect();
    sorted.sort_unstable();
    format!("{ordered:?} {sorted:?}")
}

macro_rules! tally {
    ($seed:expr, $($size:literal)*) => { $(println!("{}", tally::<$size>($seed));)* };
}

fn main() {
    let seed = u8::try_from(std::env::args().count()).unwrap_or(0);
    tally!(seed, 1 2 3 4);
    #[cfg(more)]
    tally!(seed, 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30);
}
