//! Infers rules for the code that toolchains and C libraries ship without any: entry code, PLT
//! stubs, trampolines, arm64's vDSO, all of musl, and HotSpot's assembly.
//!
//! A program's own code is not analysed, unless it is linked together with the C library. It may be
//! anything, and a wrong rule invents frames.

mod aarch64;
mod analysis;
mod fibers;
pub mod instruction;
mod state;
mod x86_64;

use std::ops::Range;

use iced_x86::InstructionInfoFactory;
use object::{ReadRef, elf};
use rperf_common::unwind::architecture::{AARCH64, Architecture};
use rperf_common::unwind::rule::{Rule, kind};

use self::analysis::FlowAnalyser;
use self::instruction::InstructionDecoder;
use super::builder::TableBuilder;
use super::error::TableError;
use super::image::Image;
use crate::binary::elf::STUBS;

/// The most bytes of gaps that are analysed. musl's are a twentieth of this.
const MOST_CODE: u64 = 8 << 20;

/// glibc's code is a third of this.
const LARGEST_C_LIBRARY: u64 = 4 << 20;

/// The code that the toolchain adds to a program lies within this distance of its entry points.
const REACH: u64 = 256;

/// Past this many gaps, those that are only alignment padding are skipped.
const MANY_GAPS: usize = 256;
const ALIGNMENT: u64 = 16;

/// `is_runtime` says that the file's assembly is a known runtime's.
pub fn add<'a>(
    image: &Image<impl ReadRef<'a>>,
    is_runtime: bool,
    architecture: &Architecture,
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    let is_arm = *architecture == AARCH64;
    let add_stubs = if is_arm { aarch64::add_stubs } else { x86_64::add_stubs };
    for section in STUBS.iter().filter_map(|name| image.headers.section(name)) {
        if let Some(code) = image.bytes(section.address, section.size().min(MOST_CODE))
            && builder.begin(section.address..section.address + code.len() as u64)
        {
            add_stubs(section.address, code, builder)?;
        }
    }
    if is_arm {
        builder.mark_clones(|code| {
            let bytes = image.bytes(code.start, (code.end - code.start).min(REACH));
            image.has_c_library() && bytes.is_some_and(aarch64::calls_clone)
        });
        add_to_gaps(aarch64::Arm, image, is_runtime, builder)
    } else {
        add_to_gaps(x86_64::X86(InstructionInfoFactory::new()), image, is_runtime, builder)
    }
}

fn add_to_gaps<'a, S: InstructionDecoder>(
    set: S,
    image: &Image<impl ReadRef<'a>>,
    is_runtime: bool,
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    let gaps = gaps(image, builder);
    add_fibers::<S>(image, &gaps, builder)?;
    if image.has_c_library() {
        add_trampolines(&gaps, S::TRAMPOLINE, builder)?;
    }
    add_analysed(set, image, is_runtime, &gaps, builder)?;
    // Up to the first instruction that sets a frame pointer, the one in the register is a caller's.
    for (start, bytes) in still_free(&gaps, builder) {
        let end = start + S::first_link(bytes).unwrap_or(bytes.len()) as u64;
        builder.fill(start..end, Rule::of_kind(kind::UNLINKED))?;
    }
    Ok(())
}

fn add_fibers<'a, S: InstructionDecoder>(
    image: &Image<impl ReadRef<'a>>,
    gaps: &[(u64, &[u8])],
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    let is_arm = *S::ARCHITECTURE == AARCH64;
    let (boost, glibc): (&[_], _) = if is_arm {
        (&fibers::BOOST_ARM, &fibers::GLIBC_ARM)
    } else {
        (&fibers::BOOST_X86, &fibers::GLIBC_X86)
    };
    let mut rules = Vec::new();
    for &(start, bytes) in gaps {
        rules.extend(fibers::exits(start, bytes, boost));
        rules.extend(fibers::switches(start, bytes).filter(|_| !is_arm));
    }
    // A static program has the C library last.
    if let Some(text) = image.headers.section(".text").filter(|_| image.has_c_library()) {
        let length = text.size().min(LARGEST_C_LIBRARY);
        let start = text.addresses().end - length;
        rules.extend(fibers::exits(start, image.bytes(start, length).unwrap_or_default(), glibc));
    }
    rules.into_iter().try_for_each(|(addresses, rule)| builder.fill(addresses, rule))?;
    builder.settle();
    Ok(())
}

fn add_analysed<'a, S: InstructionDecoder>(
    set: S,
    image: &Image<impl ReadRef<'a>>,
    is_runtime: bool,
    gaps: &[(u64, &'a [u8])],
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    let (starts, is_library) = (initialisers(image), is_runtime || image.has_c_library());
    let code =
        if is_library { still_free(gaps, builder) } else { surroundings(image, &starts, builder) };
    let mut analyser = FlowAnalyser::new(set, code);
    analyser.analyse_from(image.entry(), &starts);
    if is_library {
        analyser.analyse_the_rest();
    }
    analyser.rules().try_for_each(|(addresses, rule)| builder.fill(addresses, rule))
}

/// The parts of `gaps` that still have no rule.
fn still_free<'a>(gaps: &[(u64, &'a [u8])], builder: &mut TableBuilder) -> Vec<(u64, &'a [u8])> {
    let free = builder.gaps();
    let parts = gaps.iter().flat_map(|&(start, bytes)| {
        let end = start + bytes.len() as u64;
        let within = free[free.partition_point(|it| it.end <= start)..].iter();
        within.take_while(move |it| it.start < end).map(move |it| {
            let first = it.start.max(start);
            (first, &bytes[(first - start) as usize..(it.end.min(end) - start) as usize])
        })
    });
    parts.collect()
}

/// The address and the bytes of each stretch of code that has no rule.
fn gaps<'a>(image: &Image<impl ReadRef<'a>>, builder: &mut TableBuilder) -> Vec<(u64, &'a [u8])> {
    let mut left = MOST_CODE;
    let code = image.headers.span_of_code();
    let gaps =
        builder.gaps().into_iter().map(|gap| gap.start.max(code.start)..gap.end.min(code.end));
    let mut gaps: Vec<Range<u64>> = gaps.filter(|gap| !gap.is_empty()).collect();
    if gaps.len() > MANY_GAPS {
        gaps.retain(|gap| gap.end - gap.start >= ALIGNMENT || gap.end % ALIGNMENT != 0);
    }
    let gaps = gaps.into_iter().filter_map(|gap| {
        // A gap costs at least 64 bytes, for the read itself.
        left = left.checked_sub((gap.end - gap.start).max(64))?;
        Some((gap.start, image.bytes(gap.start, gap.end - gap.start)?))
    });
    gaps.collect()
}

/// Marks each copy of the code that returns from a signal.
fn add_trampolines(
    gaps: &[(u64, &[u8])],
    code: &[u8],
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    for (start, bytes) in gaps {
        for at in memchr::memmem::find_iter(bytes, code) {
            // A return address is looked up by the byte before it, and a thread that is in the
            // system call is at the byte after.
            let addresses = at.saturating_sub(1)..bytes.len().min(at + code.len() + 1);
            let addresses = start + addresses.start as u64..start + addresses.end as u64;
            builder.fill(addresses, Rule::of_kind(kind::SIGNAL))?;
        }
    }
    builder.settle();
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
    builder: &mut TableBuilder,
) -> Vec<(u64, &'a [u8])> {
    let starts: Vec<u64> = starts.iter().copied().chain(image.entry()).collect();
    let near = builder.gaps().into_iter().filter_map(|gap| {
        let within = || starts.iter().copied().filter(|start| gap.contains(start));
        let start = within().min()?.saturating_sub(REACH).max(gap.start);
        let end = within().max()?.saturating_add(REACH).min(gap.end);
        Some((start, image.bytes(start, (end - start).min(MOST_CODE))?))
    });
    near.collect()
}
