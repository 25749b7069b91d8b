//! Sends user space what it needs to finish a walk: the registers, and the rest of the stack.

use aya_ebpf::programs::PerfEventContext;
use rperf_common::counts::Count;
use rperf_common::record::{HandoverRecord, PAGE_SIZE, PageRecord, kind};
use rperf_common::unwind::{Memory, method};

use crate::arch::ARCHITECTURE;
use crate::maps::COPIES;
use crate::memory::{UserMemory, read};
use crate::repeat::{CONTINUE, STOP, repeat};
use crate::ring::{Full, output};
use crate::walk::Walker;

/// The most pages that are sent, and the most that are tried: a frame's large buffer may have
/// pages that were never touched.
const MOST_SENT: u64 = 32;
const MOST_TRIED: u32 = 128;

/// A function that calls nothing may keep its saved registers this far below the stack pointer.
const RED_ZONE: u64 = 128;

#[repr(C)]
pub struct Handover {
    record: HandoverRecord,
    /// The last address that is worth sending.
    last: u64,
    sent: u64,
    page: PageRecord,
}

impl Handover {
    #[inline(never)]
    pub fn send(
        &mut self,
        context: &PerfEventContext,
        walker: &mut Walker,
        count: &Count,
    ) -> Result<(), Full> {
        walker.frame.settle(&UserMemory, &ARCHITECTURE);
        let record = &mut self.record;
        (record.kind, record.count) = (kind::HANDOVER, *count);
        (record.frame, record.file) = (walker.frame, walker.callers.code.mapping.file);
        if config!(unwinding.method) != method::NONE {
            let (sp, tree) = (walker.frame.values[ARCHITECTURE.sp], &mut walker.callers.tree);
            // Above the first frame of the main thread lie only its arguments and environment.
            let first_frame: u64 = read(tree.mm, config!(offsets.mm_start_stack));
            let last = tree.end_of(sp).wrapping_sub(1);
            self.last = if first_frame < sp { last } else { last.min(first_frame) };
            self.sent = 0;
            (self.page.kind, self.page.time) = (kind::PAGE, count.first);
            self.page.address = sp.wrapping_sub(RED_ZONE) & !(PAGE_SIZE as u64 - 1);
            repeat(MOST_TRIED, (&mut *self, context), send_page);
        }
        output(context, &COPIES, &self.record, size_of::<HandoverRecord>())
    }
}

extern "C" fn send_page(_: u32, (copy, context): &mut (&mut Handover, &PerfEventContext)) -> u64 {
    let page = &mut copy.page;
    if UserMemory.read(page.address, &mut page.bytes).is_some() {
        if output(context, &COPIES, page, size_of::<PageRecord>()).is_err() {
            return STOP;
        }
        copy.sent += 1;
    }
    page.address = page.address.wrapping_add(PAGE_SIZE as u64);
    if page.address <= copy.last && copy.sent < MOST_SENT { CONTINUE } else { STOP }
}
