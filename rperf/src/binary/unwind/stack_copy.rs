//! What the kernel side has sent of a stack. It may hold secrets, so it is never shown or saved.

use std::cell::Cell;
use std::io::IoSliceMut;
use std::ops::Range;
use std::rc::Rc;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use rperf_common::record::{HandoverRecord, MOST_PAGES, PAGE_SIZE, PageRecord, slot_of};
use rperf_common::unwind::Memory;

use crate::base::units::Pid;

type Page = Rc<[u8; PAGE_SIZE]>;

/// The pages that one CPU has sent, each in its slot. It sends one again only if that has changed.
pub struct Pages {
    slots: Vec<Option<Page>>,
    /// How many have come since the last copy was made.
    fresh: usize,
    /// The time of the last.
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

    pub fn copy_for(&mut self, record: &HandoverRecord) -> StackCopy {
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
    /// Its last page may be filled only this far.
    end: u64,
    /// The stack itself goes on to this address, which may be beyond the limit of a copy.
    last: u64,
    was_too_short: Cell<bool>,
    pages: Vec<Option<Page>>,
    /// About the bytes that it adds to the copies before it.
    pub size: usize,
}

impl StackCopy {
    fn new(Range { start, end }: Range<u64>, pages: Vec<Option<Page>>, size: usize) -> Self {
        Self { lowest: start, end, last: 0, was_too_short: Cell::new(false), pages, size }
    }

    pub fn of_stack_up_to(self, last: u64) -> Self {
        Self { last, ..self }
    }

    /// Whether a walk has asked for a part of the stack that the copy had no room for.
    pub fn was_too_short(&self) -> bool {
        self.was_too_short.get()
    }

    /// `bytes` are from `sp` on.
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

    /// That of a thread that is asleep, from `sp` up to the first page that cannot be read.
    pub fn of_sleeper(thread: Pid, sp: u64) -> Self {
        let lowest = sp & !(PAGE_SIZE as u64 - 1);
        let addresses =
            (lowest..lowest.saturating_add((MOST_PAGES * PAGE_SIZE) as u64)).step_by(PAGE_SIZE);
        let pages: Vec<Option<Page>> = addresses
            .map_while(|address| {
                let (mut page, from) =
                    ([0; PAGE_SIZE], RemoteIoVec { base: address as usize, len: PAGE_SIZE });
                let thread = nix::unistd::Pid::from_raw(thread.0.cast_signed());
                let length =
                    process_vm_readv(thread, &mut [IoSliceMut::new(&mut page)], &[from]).ok()?;
                (length == PAGE_SIZE).then(|| Some(Rc::new(page)))
            })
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
