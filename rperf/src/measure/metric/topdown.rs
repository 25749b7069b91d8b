//! The top-down method: what became of the slots in which a core could have issued an operation.
//!
//! The formulas are those of Intel's optimisation manual, of the pipeline utilisation tables in AMD's
//! programming references, and of Arm's telemetry specifications. Each count is divided only by one
//! of its own group, and each group leaves a counter for the NMI watchdog.

use super::definition::{CoreEvents, Metric};
use super::formula::Formula;
use crate::model::stat::figure::Category::{
    self, BackEnd, BadSpeculation, CoreBound, FetchBandwidth, FetchLatency, FrontEnd, Heavy, Light,
    MachineClears, MemoryBound, Mispredicts, Retiring, Sibling,
};

pub const LEVELS: [&[&str]; 2] =
    [&["TopdownL1", "PipelineL1", "TmaL1"], &["TopdownL2", "PipelineL2", "TmaL2"]];

/// How a core's hardware threads are counted. Before Ice Lake, they have no slots of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    One,
    /// Every thread of each core is in the same row.
    Together,
    Apart,
    /// Nor may the user count what the other thread does.
    OwnOnly,
}

type Shares = Vec<(Category, Formula)>;

pub fn metrics(own: &CoreEvents, threads: Threads) -> Vec<Metric> {
    let id = &own.core.id;
    // A newer core keeps the codes of these events.
    let like = |model: &str, recipe: &dyn Fn(&CoreEvents) -> Option<Shares>| {
        recipe(&CoreEvents { machine: own.machine, core: &own.core.like(model)? })
    };
    let shares = match (id.intel(), id.amd(), id.arm()) {
        (Some(numbers), ..) => like("spr", &|it| intel_counted(own, it, numbers))
            .or_else(|| intel_derived(own, threads)),
        (_, Some((25, _)), _) if own.core.model() == Some("zen4") => zen(own, 6.0, true),
        (_, Some((26, _)), _) => like("zen4", &|it| zen(it, 8.0, false)),
        (.., Some((0x41, 0xd0c))) => neoverse_n1(own),
        (.., Some((0x41 | 0x6d, part))) => like("arm_v2", &|it| neoverse(it, part, id.stepping())),
        _ => None,
    };
    let prefix = if id.intel().is_some() { "tma_" } else { "" };
    let metric = |(category, formula): (Category, Formula)| {
        let (name, groups) = (format!("{prefix}{}", category.name()), LEVELS[category.level() - 1]);
        let leader = own.any("slots", "slots");
        let metric = own.metric(groups, &name, category.meaning(), formula);
        Metric { is_share: true, category: Some(category), leader, ..metric }
    };
    shares.into_iter().flatten().map(metric).collect()
}

/// From Ice Lake and Tremont on, the core sorts its slots itself, and the kernel names the counters.
fn intel_counted(own: &CoreEvents, newer: &CoreEvents, numbers: (u32, u32)) -> Option<Shares> {
    let names = ["topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"];
    let [retiring, bad, front, back] = own.all("slots", names)?;
    let all = &retiring + bad + &front + &back;
    let per_slot = |events: &CoreEvents, name: &str| {
        Some(events.any("slots", name)? / own.any("slots", "slots")?)
    };
    // Operations that were dropped after a wrong guess are counted against the front end.
    let dropped = match numbers {
        (6, 0x97 | 0x9a | 0xaa | 0xac..=0xae | 0xb5 | 0xb7 | 0xba | 0xbf) => {
            per_slot(newer, "int_misc.uop_dropping")
        }
        _ if own.core.model().is_some() => per_slot(own, "int_misc.uop_dropping"),
        _ => None,
    };
    let less_dropped = |share: Formula| dropped.iter().fold(share, |share, it| share - it);
    // Ice Lake counts some slots of the back end as lost to each clear.
    let is_ice_lake = matches!(own.core.model(), Some("icl" | "icx"));
    let cleared = is_ice_lake.then(|| per_slot(own, "int_misc.clears_count")).flatten();
    let back = cleared.into_iter().fold(back / &all, |share, it| share + 5.0 * it);
    let (retiring, front) = (retiring / &all, less_dropped(front / &all));
    let bad = (1.0 - (&front + &back + &retiring)).not_below_zero();
    let mut shares =
        vec![(Retiring, retiring), (BadSpeculation, bad), (FrontEnd, front), (BackEnd, back)];
    let names =
        ["topdown-heavy-ops", "topdown-br-mispredict", "topdown-fetch-lat", "topdown-mem-bound"];
    if let Some([heavy, mispredicts, latency, memory]) = own.all("slots", names) {
        let parts = [heavy / &all, mispredicts / &all, less_dropped(latency / &all), memory / &all];
        add_second_level(&mut shares, parts);
    }
    Some(shares)
}

/// Sandy Bridge to Cascade Lake, which have four slots in a cycle.
fn intel_derived(events: &CoreEvents, threads: Threads) -> Option<Shares> {
    // With two threads, each has only four counters.
    let other = if threads == Threads::One { "issue" } else { "fetch" };
    let slots = |group: &str| {
        Some(match threads {
            Threads::One => 4.0 * events.any(group, "cpu_clk_unhalted.thread")?,
            Threads::Together => 2.0 * events.any(group, "cpu_clk_unhalted.thread_any")?,
            Threads::Apart | Threads::OwnOnly => {
                let names = ["cpu_clk_unhalted.one_thread_active", "cpu_clk_unhalted.ref_xclk"];
                let [alone, running] = events.all(other, names)?;
                2.0 * events.any(group, "cpu_clk_unhalted.thread")? * (1.0 + alone / running)
            }
        })
    };
    let [issued, retired] =
        events.all("issue", ["uops_issued.any", "uops_retired.retire_slots"])?;
    let recovering = match threads {
        Threads::One | Threads::OwnOnly => 4.0 * events.any("issue", "int_misc.recovery_cycles")?,
        _ => 2.0 * events.any("issue", "int_misc.recovery_cycles_any")?,
    };
    let front = events.any(other, "idq_uops_not_delivered.core")? / slots(other)?;
    let bad = (issued - &retired + recovering) / slots("issue")?;
    let retiring = retired / slots("issue")?;
    let back = 1.0 - (&front + &bad + &retiring);
    Some(vec![(Retiring, retiring), (BadSpeculation, bad), (FrontEnd, front), (BackEnd, back)])
}

fn zen(events: &CoreEvents, width: f64, has_second_level: bool) -> Option<Shares> {
    let per_slot = |group: &str, count: Formula| {
        Some(count / (width * events.any(group, "ls_not_halted_cyc")?))
    };
    let stalled = |why: &str| events.any("stall", &format!("de_no_dispatch_per_slot.{why}"));
    let [dispatched, retired] = events.all("issue", ["de_src_op_disp.all", "ex_ret_ops"])?;
    let (retiring, bad) =
        (per_slot("issue", retired.clone())?, per_slot("issue", dispatched - &retired)?);
    let back = per_slot("stall", stalled("backend_stalls")?)?;
    let front = per_slot("stall", stalled("no_ops_from_frontend")?)?;
    let mut shares =
        vec![(Retiring, retiring), (BadSpeculation, bad), (FrontEnd, front), (BackEnd, back)];
    if has_second_level {
        let [mispredicts, restarts] =
            events.all("cause", ["ex_ret_brn_misp", "resyncs_or_nc_redirects"])?;
        let [loads, waiting] =
            events.all("cause", ["ex_no_retire.load_not_complete", "ex_no_retire.not_complete"])?;
        let parts = [
            per_slot("issue", events.any("issue", "ex_ret_ucode_ops")?)?,
            &shares[1].1 * &mispredicts / (&mispredicts + restarts),
            per_slot("stall", width * stalled("no_ops_from_frontend:c=6")?)?,
            &shares[3].1 * loads / waiting,
        ];
        add_second_level(&mut shares, parts);
    }
    shares.insert(4, (Sibling, per_slot("stall", stalled("smt_contention")?)?));
    Some(shares)
}

/// Divides each of the first four shares in one of the `parts` and the rest.
fn add_second_level(shares: &mut Shares, parts: [Formula; 4]) {
    let categories = [
        (Heavy, Light),
        (Mispredicts, MachineClears),
        (FetchLatency, FetchBandwidth),
        (MemoryBound, CoreBound),
    ];
    for (index, (part, (of_part, of_rest))) in parts.into_iter().zip(categories).enumerate() {
        let rest = (&shares[index].1 - &part).not_below_zero();
        shares.extend([(of_part, part), (of_rest, rest)]);
    }
}

fn neoverse(events: &CoreEvents, part: u32, revision: u32) -> Option<Shares> {
    // The slots in a cycle, and the cycles that a flush takes from the front end and the back end.
    let (width, flushes, of_front, of_back) = match part {
        0xd40 => (8.0, "br_mis_pred", 4.0, 0.0),
        0xd49 => (5.0, "br_mis_pred", 1.0, 3.0),
        0xd4f => (8.0, "br_mis_pred", 1.0, 3.0),
        // STALL_FRONTEND_FLUSH, which is newer than the table.
        0xd8e => (5.0, "r8162", 1.0, 0.0),
        0xd83 | 0xd84 => (10.0, "r8162", 1.0, 0.0),
        _ => return None,
    };
    let names = ["cpu_cycles", "stall_slot", "stall_slot_frontend", "stall_slot_backend", flushes];
    let [cycles, mut stalled, mut front, back, flushes] = events.all("stall", names)?;
    // Before r0p3, the N2 counts a sixth slot that it does not have.
    if part == 0xd49 && revision < 3 {
        (stalled, front) = (stalled - &cycles, front - &cycles);
    }
    let [retired, issued] = events.all("issue", ["op_retired", "op_spec"])?;
    let (slots, per_cycle, kept) = (&cycles * width, flushes / &cycles, retired / issued);
    let used = 1.0 - stalled / &slots;
    Some(vec![
        (Retiring, &used * &kept),
        (BadSpeculation, used * (1.0 - kept) + &per_cycle * (of_front + of_back)),
        (FrontEnd, front / &slots - &per_cycle * of_front),
        (BackEnd, back / slots - per_cycle * of_back),
    ])
}

/// It counts no slots, so these are shares of its cycles.
fn neoverse_n1(events: &CoreEvents) -> Option<Shares> {
    let [cycles, front, back] =
        events.all("stall", ["cpu_cycles", "stall_frontend", "stall_backend"])?;
    let [retired, issued] = events.all("issue", ["inst_retired", "inst_spec"])?;
    let (front, back, kept) = (front / &cycles, back / cycles, retired / issued);
    let used = 1.0 - (&front + &back);
    Some(vec![
        (Retiring, &used * &kept),
        (BadSpeculation, used * (1.0 - kept)),
        (FrontEnd, front),
        (BackEnd, back),
    ])
}
