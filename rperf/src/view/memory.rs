//! The header's lines for a profile of memory.

use crate::base::text::bytes;
use crate::model::profile::memory::{HeapSource, MemoryAccount, MemoryEvent};
use crate::model::query::summary::Summary;

/// What the bytes are, and how far their sum can be trusted.
pub fn whole(summary: &Summary, event: MemoryEvent) -> String {
    let has_exited = summary.profile.header.memory.is_some_and(|it| it.has_exited);
    let meaning = match event {
        MemoryEvent::Allocated => "allocated, freed or not",
        MemoryEvent::InUse => "allocated in the run and not freed, by its end or by each exit",
        MemoryEvent::Peak => "in use when the heap was largest",
        MemoryEvent::Resident if has_exited => "resident as its largest process exited",
        MemoryEvent::PeakResident => "resident when the most was",
        MemoryEvent::Resident => "made resident in the run and not given back",
    };
    let (total, error) = (summary.total.weight, summary.sampling_error().unwrap_or(0));
    format!("{} ± {} (sampling error at most), {meaning}", bytes(total), bytes(error))
}

/// The totals of the other events, for the one that leads.
pub fn others(summary: &Summary) -> Option<String> {
    let profile =
        Some(summary.profile).filter(|it| it.is_of_memory() && summary.event_id.0 == 0)?;
    let mut totals = vec![0u64; profile.events.len()];
    for sample in profile.samples() {
        let total = &mut totals[usize::from(sample.event.0)];
        *total = total.saturating_add(sample.weight);
    }
    let others = profile.events.iter().zip(totals).skip(1);
    let others = others
        .filter_map(|(event, total)| Some(format!("{} {}", event.memory()?.name(), bytes(total))));
    let others: Vec<String> = others.collect();
    (!others.is_empty()).then(|| format!("{}; see `report --event`", others.join(", ")))
}

pub fn kernels_count(account: &MemoryAccount) -> String {
    let way = if account.resident_growth < 0 { "shrank" } else { "grew" };
    let [growth, before] =
        [account.resident_growth.unsigned_abs(), account.resident_before].map(bytes);
    format!("by its count, resident memory {way} by {growth}, from {before} before the run")
}

pub const FIRST_TOUCH: &str = "each is under its first toucher, who may not be who holds it now";

/// What a reader must know of how the heap was seen.
pub fn heap(account: &MemoryAccount) -> Option<String> {
    let slowdown = 100.0 * account.slowdown;
    Some(match account.heap {
        HeapSource::None => "cannot be seen for this target, so these are its pages".into(),
        HeapSource::Dropped => {
            format!("its probes slowed the target by {slowdown:.0}% and were taken off")
        }
        _ if account.is_heap_hidden => {
            "most memory is in an allocator or a child that cannot be seen, so pages lead".into()
        }
        HeapSource::Probed => format!("seen by probes, which slowed the target by {slowdown:.1}%"),
        HeapSource::Preloaded => return None,
    })
}
