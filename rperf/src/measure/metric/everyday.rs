//! The ratios that any processor can give. Where it has them, they use its vendor's more exact events.

use super::definition::{CoreEvents, Metric};

const IPC: &[&str] = &["ipc"];
const BRANCHES: &[&str] = &["branches", "branch_prediction", "BrMispredicts"];
const CACHES: &[&str] = &["caches", "cache", "CacheMisses"];
const TLB: &[&str] = &["tlb", "MemoryTLB"];

/// A metric's group, name and meaning, and the events for its misses on Intel, AMD, Arm and any other.
const PER_THOUSAND: [(&[&str], &str, &str, &str); 7] = [
    (BRANCHES, "branch_mpki", "Mispredicted branches for each 1000 instructions.", "branch-misses"),
    (
        CACHES,
        "l1d_mpki",
        "Misses in the first-level data cache for each 1000 instructions.",
        "mem_load_retired.l1_miss mem_load_uops_retired.l1_miss l1d_cache_refill L1-dcache-load-misses",
    ),
    (
        CACHES,
        "l1i_mpki",
        "Misses in the instruction cache for each 1000 instructions.",
        "l2_rqsts.all_code_rd l2_request_g1.cacheable_ic_read l1i_cache_refill L1-icache-load-misses",
    ),
    (
        CACHES,
        "l2_mpki",
        "Misses in the second-level cache for each 1000 instructions.",
        "mem_load_retired.l2_miss mem_load_uops_retired.l2_miss l2_cache_req_stat.ls_rd_blk_c l2d_cache_refill",
    ),
    (
        CACHES,
        "llc_mpki",
        "Loads that miss the last-level cache for each 1000 instructions.",
        "mem_load_retired.l3_miss mem_load_uops_retired.l3_miss ls_dmnd_fills_from_sys.dram_io_near.dram_io_far \
         ls_dmnd_fills_from_sys.mem_io_local.mem_io_remote ll_cache_miss_rd LLC-load-misses",
    ),
    (
        TLB,
        "dtlb_mpki",
        "Walks of the page tables for data, for each 1000 instructions.",
        "dtlb_load_misses.walk_completed ls_l1_d_tlb_miss.all_l2_miss l2_dtlb_misses dtlb_walk dTLB-load-misses",
    ),
    (
        TLB,
        "itlb_mpki",
        "Walks of the page tables for code, for each 1000 instructions.",
        "itlb_misses.walk_completed itlb_walk iTLB-load-misses",
    ),
];

pub fn metrics(events: &CoreEvents) -> Vec<Metric> {
    let mut all = Vec::new();
    if let Some([instructions, cycles]) = events.all("ipc", ["instructions", "cycles"]) {
        all.push(events.metric(
            IPC,
            "ipc",
            "Instructions for each cycle.",
            &instructions / &cycles,
        ));
        all.push(events.metric(IPC, "cpi", "Cycles for each instruction.", cycles / instructions));
    }
    if let Some([misses, branches]) = events.all("branch_mpki", ["branch-misses", "branches"]) {
        let meaning = "The share of the branches that were mispredicted.";
        let metric = events.metric(BRANCHES, "branch_miss_rate", meaning, misses / branches);
        all.push(Metric { is_share: true, ..metric });
    }
    // Each has a group to itself, so that an event which the PMU refuses costs no other metric.
    all.extend(PER_THOUSAND.iter().filter_map(|&(groups, name, meaning, misses)| {
        let [misses, instructions] = events.all(name, [misses, "instructions"])?;
        Some(events.metric(groups, name, meaning, 1000.0 * misses / instructions))
    }));
    all
}
