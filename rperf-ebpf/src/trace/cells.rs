//! Adds an event to its histogram.

use rperf_common::hash::mix;
use rperf_common::trace::bucket;
use rperf_common::trace::state::{Cell, PROBES, TraceEvent, tag};

use super::{CELLS, Handler, KEYS, USED, plan};
use crate::helper::atomic::Atomic;

/// How often a compare-and-swap is retried.
const TRIES: usize = 8;

pub fn key_id(event: &TraceEvent) -> u64 {
    let words = event.key.iter().take(plan().key_words as usize);
    words.fold(config!(seed), |hash, &word| mix(hash, word)) | 1
}

#[inline(never)]
pub fn add(handler: &mut Handler) {
    let event = &mut handler.work.event;
    // No other event writes to the shard of a CPU's first level, if each CPU has one.
    let is_own = plan().has_own_shards != 0 && handler.level == 0;
    let is_nested = plan().has_own_shards != 0 && !is_own;
    let shard = if is_nested { plan().shard_mask + 1 } else { handler.cpu & plan().shard_mask };
    let shard = u64::from(shard) << tag::SHARD_SHIFT;
    event.tag = event.tag & !tag::BUCKET | u64::from(bucket::index(event.value)) | shard;
    let value = event.value;
    let Some(cell) = find(handler) else {
        handler.state.full.fetch_add(1);
        return;
    };
    let sum = if is_own {
        cell.count += 1;
        let sum = cell.sum;
        cell.sum = sum.wrapping_add(value);
        sum
    } else {
        cell.count.fetch_add(1);
        cell.sum.fetch_add(value)
    };
    if sum.checked_add(value).is_none() {
        cell.carries.fetch_add(1);
    }
    // Most values are no new extreme.
    if cell.greatest.load() < value {
        raise(&mut cell.greatest, value);
    }
    if cell.inverted_least.load() < !value {
        raise(&mut cell.inverted_least, !value);
    }
}

#[inline(never)]
fn raise(word: &mut u64, value: u64) {
    let mut seen = word.load();
    for _ in 0..TRIES {
        if seen >= value {
            break;
        }
        let before = word.compare_exchange(seen, value);
        seen = if before == seen { value } else { before };
    }
}

#[inline(always)]
fn find(handler: &mut Handler) -> Option<&'static mut Cell> {
    let (event, plan) = (&handler.work.event, plan());
    let (table, key) = (handler.control.epoch.load() as usize & 1, key_id(event));
    let (first, id) = (table as u32 * plan.cells, mix(key, event.tag) | 1);
    let index = find_place(first, id);
    // SAFETY: the cell is in the map. Only whoever claims it writes to it other than atomically.
    let cell = unsafe { &mut *CELLS.get_ptr_mut(index)? };
    if cell.id.load() == id {
        return Some(cell);
    }
    let slot = define(table as u32 * plan.keys, key, event);
    if slot == u32::MAX {
        return None;
    }
    let index = claim(first, id);
    // SAFETY: as above.
    let cell = unsafe { &mut *CELLS.get_ptr_mut(index & !IS_NEW)? };
    if index & IS_NEW != 0 {
        (cell.tag, cell.key) = (event.tag, slot.into());
        let used = handler.control.used[table].fetch_add(1) as u32;
        // SAFETY: the word is in the map, and is this event's.
        unsafe { *USED.get_ptr_mut(first + used)? = (index & !IS_NEW).into() };
    }
    Some(cell)
}

/// The cell of a histogram that has no key, if it is in use and in its first place.
#[inline(always)]
pub fn known_without_key(epoch: u64, tag: u64) -> Option<&'static mut Cell> {
    let (cells, id) = (plan().cells, mix(config!(seed) | 1, tag) | 1);
    // SAFETY: the cell is in the map.
    let cell = unsafe { &mut *CELLS.get_ptr_mut(index((epoch as u32 & 1) * cells, id, 0, cells))? };
    (cell.id.load() == id).then_some(cell)
}

const IS_NEW: u32 = 1 << 31;

fn index(first: u32, id: u64, distance: u32, size: u32) -> u32 {
    // Quadratic probing, so that full cells do not cluster.
    first + (((id >> 32) as u32).wrapping_add(distance * (distance + 1) / 2) & (size - 1))
}

/// The index of the cell of `id`, or else of a free cell, or else `u32::MAX`.
#[inline(never)]
fn find_place(first: u32, id: u64) -> u32 {
    for distance in 0..PROBES {
        let index = index(first, id, distance, plan().cells);
        let Some(cell) = CELLS.get(index) else { break };
        if [id, 0].contains(&cell.id.load()) {
            return index;
        }
    }
    u32::MAX
}

/// Finds or claims the cell of `id`. The index has [`IS_NEW`] if this call claimed it.
#[inline(never)]
fn claim(first: u32, id: u64) -> u32 {
    for _ in 0..TRIES {
        let index = find_place(first, id);
        let Some(cell) = CELLS.get_ptr_mut(index) else { break };
        // SAFETY: the cell is in the map.
        match unsafe { (*cell).id.compare_exchange(0, id) } {
            0 => return index | IS_NEW,
            owner if owner == id => return index,
            _ => {}
        }
    }
    u32::MAX
}

/// Finds or claims the slot of the event's key. Gives `u32::MAX` if there is no room.
#[inline(never)]
fn define(first: u32, id: u64, event: &TraceEvent) -> u32 {
    for distance in 0..PROBES {
        let index = index(first, id, distance, plan().keys);
        // SAFETY: the slot is in the map. Only whoever claims it writes its words.
        let Some(slot) = KEYS.get_ptr_mut(index).map(|slot| unsafe { &mut *slot }) else { break };
        match slot.id.compare_exchange(0, id) {
            0 => slot.words = event.key,
            owner if owner == id => {}
            _ => continue,
        }
        return index;
    }
    u32::MAX
}
