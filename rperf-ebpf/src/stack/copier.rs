//! Sends what a user-space unwind needs: the registers, and the rest of the stack.
//!
//! Most of a large stack is as it was at the last sample, so a page is sent only if its hash is
//! new.

use core::ffi::c_void;

use rperf_common::counts::Count;
use rperf_common::hash::{mix, mix_quickly};
use rperf_common::record::{MOST_PAGES, PAGE_SIZE, PageRecord, UserUnwindRecord, kind, slot_of};
use rperf_common::unwind::{Memory, directory};

use super::walk::KernelWalker;
use crate::arch::ARCHITECTURE;
use crate::helper::memory::{UserMemory, read};
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::KernelTask;
use crate::maps::COPIES;
use crate::ring::{Full, output};

/// A function that calls nothing may keep its saved registers this far below the stack pointer.
const RED_ZONE: u64 = 128;

/// A page is hashed in this many parts, to keep the loop's body short for the verifier.
const PARTS: usize = 16;

#[repr(C)]
pub struct StackCopier {
    record: UserUnwindRecord,
    is_full: bool,
    hash: u64,
    /// The hash of the page that user space has in each slot.
    sent: [u64; MOST_PAGES],
    page: PageRecord,
}

impl StackCopier {
    #[inline(never)]
    pub fn send(
        &mut self,
        context: *mut c_void,
        walker: &mut KernelWalker,
        count: &Count,
    ) -> Result<(), Full> {
        if config!(reads_stacks) != 0 {
            walker.frame.settle(&UserMemory, &ARCHITECTURE);
        }
        let (sp, record) = (walker.frame.values[ARCHITECTURE.sp], &mut self.record);
        (record.kind, record.count) = (kind::USER_UNWIND, *count);
        (record.frame, record.code) = (walker.frame, walker.callers.mapping);
        record.lowest = sp.wrapping_sub(RED_ZONE) & !(PAGE_SIZE as u64 - 1);
        record.present = bytemuck::zeroed();
        if count.samples == 0 {
            record.sleep = KernelTask::current().sleep();
        }

        // Above the first frame of the main thread lie only its arguments and environment.
        let tree = &mut walker.callers.tree;
        let first_frame: u64 = read(tree.mm, config!(offsets.mm_start_stack));
        let last = tree.end_of(sp).wrapping_sub(1);
        record.last = if first_frame < sp { last } else { last.min(first_frame) };
        (self.page.kind, self.page.time) = (kind::PAGE, count.first);
        if config!(reads_stacks) != 0 {
            self.is_full = false;
            repeat(config!(copied_pages), (&mut *self, context), send_page);
            if self.is_full {
                return Err(Full);
            }
        }
        output(context, &COPIES, &self.record, size_of::<UserUnwindRecord>())
    }
}

extern "C" fn send_page(index: u32, (copy, context): &mut (&mut StackCopier, *mut c_void)) -> u64 {
    let address = copy.record.lowest.wrapping_add(u64::from(index) * PAGE_SIZE as u64);
    if address > copy.record.last {
        return STOP;
    }
    // A frame's large buffer may have pages that were never touched.
    if UserMemory.read(address, bytemuck::bytes_of_mut(&mut copy.page.words)).is_none() {
        return CONTINUE;
    }
    // Mixing in the tick resends each page every second, so user space can drop old ones.
    copy.hash = mix(config!(seed), directory::tick(copy.page.time));
    repeat(PARTS as u32, &mut **copy, hash_part);
    copy.page.address = address;
    if copy.sent[slot_of(address)] != copy.hash {
        if output(*context, &COPIES, &copy.page, size_of::<PageRecord>()).is_err() {
            copy.is_full = true;
            return STOP;
        }
        copy.sent[slot_of(address)] = copy.hash;
    }
    copy.record.present[index as usize % MOST_PAGES / 64] |= 1 << (index % 64);
    CONTINUE
}

extern "C" fn hash_part(index: u32, copy: &mut &mut StackCopier) -> u64 {
    const WORDS: usize = PAGE_SIZE / 8 / PARTS;
    let parts: &[[u64; WORDS]; PARTS] = bytemuck::must_cast_ref(&copy.page.words);
    copy.hash = mix_quickly(copy.hash, &parts[index as usize % PARTS]);
    CONTINUE
}
