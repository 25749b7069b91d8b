//! The generic cache events: a cache, an operation and a result, such as `L1-dcache-load-misses`.
//!
//! In each table, an entry's index is the kernel's number for it.

struct Cache {
    names: &'static [&'static str],
    /// The numbers of the operations that this cache has.
    operations: &'static [usize],
    meaning: &'static str,
}

#[rustfmt::skip]
const CACHES: [Cache; 7] = [
    Cache { names: &["L1-dcache", "L1-data", "l1-d", "l1d"], operations: &[0, 1, 2],
        meaning: "the first-level data cache" },
    Cache { names: &["L1-icache", "L1-instruction", "l1-i", "l1i"], operations: &[0, 2],
        meaning: "the first-level instruction cache" },
    Cache { names: &["LLC", "L2"], operations: &[0, 1, 2],
        meaning: "the last-level cache" },
    Cache { names: &["dTLB", "d-tlb", "Data-TLB"], operations: &[0, 1, 2],
        meaning: "the cache of data's address translations" },
    Cache { names: &["iTLB", "i-tlb", "Instruction-TLB"], operations: &[0],
        meaning: "the cache of instructions' address translations" },
    Cache { names: &["branch", "branches", "bpu", "btb", "bpc"], operations: &[0],
        meaning: "the branch predictor" },
    Cache { names: &["node"], operations: &[0, 1, 2],
        meaning: "the local NUMA node's memory" },
];

/// The singular, the plural, then other names.
const OPERATIONS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];

const RESULTS: [&[&str]; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

pub struct CacheEvent {
    pub name: String,
    pub meaning: String,
}

/// The operation and the result may come in either order, and default to loads and accesses.
pub fn find(name: &str) -> Option<u64> {
    let mut rest = name;
    let cache = take(&mut rest, CACHES.iter().map(|cache| cache.names))?;
    let early_result = take(&mut rest, RESULTS.into_iter());
    let operation = take(&mut rest, OPERATIONS.into_iter()).unwrap_or(0);
    let result = early_result.or_else(|| take(&mut rest, RESULTS.into_iter())).unwrap_or(0);
    let is_valid =
        rest.is_empty() && !name.ends_with('-') && CACHES[cache].operations.contains(&operation);
    is_valid.then_some((cache | operation << 8 | result << 16) as u64)
}

pub fn all() -> Vec<CacheEvent> {
    let mut events = Vec::new();
    for Cache { names, operations, meaning } in &CACHES {
        for &operation in *operations {
            let [cache, singular, plural] =
                [names[0], OPERATIONS[operation][0], OPERATIONS[operation][1]];
            events.push(CacheEvent {
                name: format!("{cache}-{plural}"),

                meaning: format!("All {plural} that looked in {meaning}."),
            });
            events.push(CacheEvent {
                name: format!("{cache}-{singular}-misses"),

                meaning: format!("The {plural} that missed {meaning}."),
            });
        }
    }
    events
}

/// Takes one of the table's names and its dash off the front, and gives the entry's index.
fn take(
    rest: &mut &str,
    mut table: impl Iterator<Item = &'static [&'static str]>,
) -> Option<usize> {
    table.position(|names| {
        let after = names.iter().find_map(|name| {
            let (start, after) = rest.split_at_checked(name.len())?;
            let after = if after.is_empty() { after } else { after.strip_prefix('-')? };
            start.eq_ignore_ascii_case(name).then_some(after)
        });
        after.inspect(|after| *rest = after).is_some()
    })
}
