//! Rules for the code that toolchains and C libraries supply without any: entry code, stubs,
//! trampolines, and all of musl.
//!
//! A program's own code is never looked into. It may be anything, and a wrong rule invents frames.

mod aarch64;
mod x86_64;

use object::ReadRef;
use rperf_common::unwind::architecture::{AARCH64, Architecture, X86_64};
use rperf_common::unwind::rule::{Rule, kind};

use super::Flaw;
use super::draft::Draft;
use super::image::Image;

/// The sections in which linkers put the stubs that jump to other files.
const STUBS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

/// Gaps are looked into up to this many bytes in all. musl's come to a twentieth.
const MOST_CODE: u64 = 8 << 20;

/// Where there are more, those that only align a function are not worth reading.
const MANY_GAPS: usize = 256;
const ALIGNMENT: u64 = 16;

pub fn add<'a>(
    image: &Image<impl ReadRef<'a>>,
    architecture: Option<&Architecture>,
    draft: &mut Draft,
) -> Result<(), Flaw> {
    if image.is_go() && architecture.is_some() {
        let chain = Rule::of_kind(kind::CHAIN);
        return draft.gaps().into_iter().try_for_each(|gap| draft.fill(gap, chain));
    }
    match architecture {
        Some(&X86_64) => x86_64::add(image, draft),
        Some(&AARCH64) => aarch64::add(image, draft),
        _ => Ok(()),
    }
}

/// The address and the bytes of each gap in a C library.
fn library_gaps<'a>(image: &Image<impl ReadRef<'a>>, draft: &mut Draft) -> Vec<(u64, &'a [u8])> {
    if !image.has_c_library() {
        return Vec::new();
    }
    let mut left = MOST_CODE;
    let mut gaps = draft.gaps();
    if gaps.len() > MANY_GAPS {
        gaps.retain(|gap| gap.end - gap.start >= ALIGNMENT || gap.end % ALIGNMENT != 0);
    }
    let gaps = gaps.into_iter().filter_map(|gap| {
        // The least that is counted stands for the cost of reading at all.
        left = left.checked_sub((gap.end - gap.start).max(64))?;
        Some((gap.start, image.bytes(gap.start, gap.end - gap.start)?))
    });
    gaps.collect()
}

/// Marks each copy of the code that returns from a signal.
fn add_trampolines(gaps: &[(u64, &[u8])], code: &[u8], draft: &mut Draft) -> Result<(), Flaw> {
    for (start, bytes) in gaps {
        for at in memchr::memmem::find_iter(bytes, code) {
            // A return address is looked up by the byte before it, and a thread that is in the
            // system call is at the byte after.
            let addresses = at.saturating_sub(1)..bytes.len().min(at + code.len() + 1);
            let addresses = start + addresses.start as u64..start + addresses.end as u64;
            draft.fill(addresses, Rule::of_kind(kind::SIGNAL))?;
        }
    }
    draft.settle();
    Ok(())
}
