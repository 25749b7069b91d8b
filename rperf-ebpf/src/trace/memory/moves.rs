//! Knows the pages that the kernel's own threads free because they have moved them.
//!
//! `khugepaged` takes a huge page, copies small ones into it, and frees those. `kcompactd` takes its pages
//! where no tracepoint tells of it.

use aya_ebpf::btf_maps::Array;
use aya_ebpf::macros::btf_map;

use crate::helper::memory::read;
use crate::kernel::task::{KernelTask, PF_KTHREAD};
use crate::trace::plan;

/// The starts of those names.
const COLLAPSER: u64 = u64::from_ne_bytes(*b"khugepag");
const COMPACTOR: u64 = u64::from_ne_bytes(*b"kcompact");

#[repr(C)]
struct HugePage {
    first: u64,
    count: u64,
    /// How many samples have been moved into it.
    moved: u64,
}

/// The last that `khugepaged` has taken.
#[btf_map]
static COLLAPSING: Array<HugePage, 1> = Array::new();

fn kernel_thread() -> Option<u64> {
    let task = KernelTask::current();
    (task.flags() & PF_KTHREAD != 0).then(|| read(task.name(), 0))
}

fn huge_page() -> Option<&'static mut HugePage> {
    // SAFETY: the value is in the map, and there is only one such thread.
    COLLAPSING.get_ptr_mut(0).map(|page| unsafe { &mut *page })
}

#[inline(never)]
pub fn see_large_page(first: u64, order: u64) -> Option<()> {
    kernel_thread().filter(|&name| name == COLLAPSER && first != 0)?;
    *huge_page()? = HugePage { first, count: 1 << order, moved: 0 };
    Some(())
}

/// If the page that is being freed has been moved, a key for its sample, or zero if there is none.
#[inline(always)]
pub fn destination() -> Option<u64> {
    match kernel_thread()? {
        COLLAPSER => Some(huge_page().filter(|page| page.count != 0).map_or(0, |page| {
            page.moved += 1;
            // An odd step reaches every part once, and leaves the samples about as far apart as before.
            let step = u64::from(plan().memory.pages_apart | 1);
            page.first + ((page.moved * step) & (page.count - 1))
        })),
        COMPACTOR => Some(0),
        _ => None,
    }
}
