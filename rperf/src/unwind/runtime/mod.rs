//! Rules for the code that toolchains and C libraries supply without any: entry code, stubs,
//! trampolines, arm64's vDSO, and all of musl.
//!
//! A program's own code is not looked into, unless it is linked together with the C library. It may
//! be anything, and a wrong rule invents frames.

mod aarch64;
mod instruction;
mod state;
mod trace;
mod x86_64;

use std::ops::Range;

use iced_x86::InstructionInfoFactory;
use object::{ReadRef, elf};
use rperf_common::unwind::architecture::{AARCH64, Architecture};
use rperf_common::unwind::rule::{Rule, kind};

use self::instruction::InstructionSet;
use self::trace::Tracer;
use super::Flaw;
use super::draft::Draft;
use super::image::Image;
use crate::elf::STUBS;

/// Gaps are looked into up to this many bytes in all. musl's come to a twentieth.
const MOST_CODE: u64 = 8 << 20;

/// The code that the toolchain adds to a program lies this near to where it is entered.
const REACH: u64 = 256;

/// Where there are more, those that only align a function are not worth reading.
const MANY_GAPS: usize = 256;
const ALIGNMENT: u64 = 16;

pub fn add<'a>(
    image: &Image<impl ReadRef<'a>>,
    architecture: Option<&Architecture>,
    draft: &mut Draft,
) -> Result<(), Flaw> {
    if image.outline.is_go() && architecture.is_some() {
        let chain = Rule::of_kind(kind::CHAIN);
        return draft.gaps().into_iter().try_for_each(|gap| draft.fill(gap, chain));
    }
    let is_arm = match architecture {
        None => return Ok(()),
        Some(architecture) => *architecture == AARCH64,
    };
    let add_stubs = if is_arm { aarch64::add_stubs } else { x86_64::add_stubs };
    for section in STUBS.iter().filter_map(|name| image.outline.section(name)) {
        if let Some(code) = image.bytes(section.address, section.size().min(MOST_CODE))
            && draft.begin(section.address..section.address + code.len() as u64)
        {
            add_stubs(section.address, code, draft)?;
        }
    }
    if is_arm {
        draft.mark_clones(|code| {
            let bytes = image.bytes(code.start, (code.end - code.start).min(REACH));
            image.has_c_library() && bytes.is_some_and(aarch64::calls_clone)
        });
        add_traces(aarch64::Arm, image, draft)
    } else {
        add_traces(x86_64::X86(InstructionInfoFactory::new()), image, draft)
    }
}

fn add_traces<'a, S: InstructionSet>(
    set: S,
    image: &Image<impl ReadRef<'a>>,
    draft: &mut Draft,
) -> Result<(), Flaw> {
    add_trampolines(&library_gaps(image, draft), S::TRAMPOLINE, draft)?;
    let (starts, is_library) = (initialisers(image), image.has_c_library());
    let code =
        if is_library { library_gaps(image, draft) } else { surroundings(image, &starts, draft) };
    let mut tracer = Tracer::new(set, code);
    tracer.trace_from(image.entry(), &starts);
    if is_library {
        tracer.trace_the_rest();
    }
    tracer.rules().try_for_each(|(addresses, rule)| draft.fill(addresses, rule))
}

/// The address and the bytes of each gap in a C library.
fn library_gaps<'a>(image: &Image<impl ReadRef<'a>>, draft: &mut Draft) -> Vec<(u64, &'a [u8])> {
    if !image.has_c_library() {
        return Vec::new();
    }
    let mut left = MOST_CODE;
    let code = image.outline.span_of_code();
    let gaps = draft.gaps().into_iter().map(|gap| gap.start.max(code.start)..gap.end.min(code.end));
    let mut gaps: Vec<Range<u64>> = gaps.filter(|gap| !gap.is_empty()).collect();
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

/// `_init`, `_fini`, and the toolchain's constructor and destructor, which come first.
fn initialisers<'a>(image: &Image<impl ReadRef<'a>>) -> Vec<u64> {
    let arrays = [elf::DT_INIT_ARRAY, elf::DT_FINI_ARRAY].map(|tag| image.dynamic(tag).next());
    let firsts =
        arrays.into_iter().flatten().filter_map(|array| image.bytes(array, 8)?.first_chunk());
    let functions = [elf::DT_INIT, elf::DT_FINI].map(|tag| image.dynamic(tag).next());
    functions.into_iter().flatten().chain(firsts.copied().map(u64::from_le_bytes)).collect()
}

/// The code without rules that lies around `starts` and the entry point.
fn surroundings<'a>(
    image: &Image<impl ReadRef<'a>>,
    starts: &[u64],
    draft: &mut Draft,
) -> Vec<(u64, &'a [u8])> {
    let starts: Vec<u64> = starts.iter().copied().chain(image.entry()).collect();
    let near = draft.gaps().into_iter().filter_map(|gap| {
        let within = || starts.iter().copied().filter(|start| gap.contains(start));
        let start = within().min()?.saturating_sub(REACH).max(gap.start);
        let end = within().max()?.saturating_add(REACH).min(gap.end);
        Some((start, image.bytes(start, (end - start).min(MOST_CODE))?))
    });
    near.collect()
}
