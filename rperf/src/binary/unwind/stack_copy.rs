//! Copies of user stacks. They may hold secrets, so they are never shown or saved.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use rperf_common::record::{MOST_PAGES, PAGE_SIZE, PageRecord, UserUnwindRecord, slot_of};
use rperf_common::unwind::Memory;

use crate::base::units::Pid;
use crate::os::memory::read_page;

type Page = Rc<[u8; PAGE_SIZE]>;

/// The pages that one CPU has sent, each in its slot. A page is sent again only if it has changed.
pub struct Pages {
    slots: Vec<Option<Page>>,
    /// How many pages have arrived since the last copy was made.
    fresh: usize,
    /// The time of the last page.
    pub time: u64,
}

impl Default for Pages {
    fn default() -> Self {
        Self { slots: vec![None; MOST_PAGES], fresh: 0, time: 0 }
    }
}

impl Pages {
    pub fn add(&mut self, page: &PageRecord) {
        self.slots[slot_of(page.address)] = Some(Rc::new(bytemuck::must_cast(page.words)));
        self.fresh += 1;
        self.time = page.time;
    }

    pub fn copy_for(&mut self, record: &UserUnwindRecord) -> StackCopy {
        let is_present = |index: usize| record.present[index / 64] >> (index % 64) & 1 != 0;
        let length = (0..MOST_PAGES).rposition(is_present).map_or(0, |last| last + 1);
        let pages = (0..length).map(|index| {
            let slot = (slot_of(record.lowest) + index) % MOST_PAGES;
            self.slots[slot].clone().filter(|_| is_present(index))
        });
        let size = (std::mem::take(&mut self.fresh) + 1) * PAGE_SIZE;
        let end = record.lowest.saturating_add((length * PAGE_SIZE) as u64);
        StackCopy::new(record.lowest..end, pages.collect(), size).of_stack_up_to(record.last)
    }
}

pub struct StackCopy {
    lowest: u64,
    /// The end of the copy, which may be within its last page.
    end: u64,
    /// The end of the real stack, which may be beyond the copy.
    last: u64,
    was_too_short: Cell<bool>,
    pages: Vec<Option<Page>>,
    /// Roughly the memory that this copy adds to the earlier ones, with which it shares pages.
    pub size: usize,
}

impl StackCopy {
    fn new(Range { start, end }: Range<u64>, pages: Vec<Option<Page>>, size: usize) -> Self {
        Self { lowest: start, end, last: 0, was_too_short: Cell::new(false), pages, size }
    }

    pub fn of_stack_up_to(self, last: u64) -> Self {
        Self { last, ..self }
    }

    pub fn lowest(&self) -> u64 {
        self.lowest
    }

    /// Whether a walk has asked for a part of the stack that the copy had no room for.
    pub fn was_too_short(&self) -> bool {
        self.was_too_short.get()
    }

    /// A copy of the `bytes` from `sp` on.
    pub fn of_bytes(sp: u64, bytes: &[u8]) -> Self {
        let page = |bytes: &[u8]| {
            let mut page = [0; PAGE_SIZE];
            page[..bytes.len()].copy_from_slice(bytes);
            Some(Rc::new(page))
        };
        let pages: Vec<Option<Page>> = bytes.chunks(PAGE_SIZE).map(page).collect();
        let size = (pages.len() + 1) * PAGE_SIZE;
        Self::new(sp..sp.saturating_add(bytes.len() as u64), pages, size)
    }

    /// Copies a sleeping thread's stack, from `sp` up to the first page that cannot be read.
    pub fn of_sleeper(thread: Pid, sp: u64) -> Self {
        let lowest = sp & !(PAGE_SIZE as u64 - 1);
        let addresses =
            (lowest..lowest.saturating_add((MOST_PAGES * PAGE_SIZE) as u64)).step_by(PAGE_SIZE);
        let pages: Vec<Option<Page>> = addresses
            .map_while(|address| read_page(thread, address))
            .map(|it| Some(Rc::new(it)))
            .collect();
        let size = pages.len() * PAGE_SIZE;
        Self::new(lowest..lowest.saturating_add(size as u64), pages, size)
    }
}

impl Memory for StackCopy {
    fn read(&self, address: u64, mut into: &mut [u8]) -> Option<()> {
        if address.checked_add(into.len() as u64)? > self.end {
            self.was_too_short.update(|was| was || address <= self.last);
            return None;
        }
        let mut at = address.checked_sub(self.lowest)? as usize;
        while !into.is_empty() {
            let bytes = &self.pages.get(at / PAGE_SIZE)?.as_ref()?[at % PAGE_SIZE..];
            let part = into.split_off_mut(..bytes.len().min(into.len()))?;
            part.copy_from_slice(&bytes[..part.len()]);
            at += part.len();
        }
        Some(())
    }
}
