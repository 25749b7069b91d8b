//! x86-64.

mod state;
mod trace;

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};
use object::{ReadRef, elf};
use rperf_common::unwind::rule::Rule;

use self::state::State;
use self::trace::Tracer;
use super::{Draft, Flaw, Image, MOST_CODE, STUBS, add_trampolines, library_gaps};

/// `mov $__NR_rt_sigreturn, %rax; syscall`
const TRAMPOLINE: [u8; 9] = [0x48, 0xC7, 0xC0, 0x0F, 0, 0, 0, 0x0F, 0x05];

const STUB: u64 = 16;

/// The code that the toolchain adds to a program lies this near to where it is entered.
const REACH: u64 = 256;

pub fn add<'a>(image: &Image<impl ReadRef<'a>>, draft: &mut Draft) -> Result<(), Flaw> {
    for section in STUBS.iter().filter_map(|name| image.outline.section(name)) {
        if let Some(code) = image.bytes(section.address, section.size().min(MOST_CODE))
            && draft.begin(section.address..section.address + code.len() as u64)
        {
            add_stubs(section.address, code, draft)?;
        }
    }
    add_trampolines(&library_gaps(image, draft), &TRAMPOLINE, draft)?;

    let starts = initialisers(image);
    let mut tracer = if image.has_c_library() {
        Tracer::new(library_gaps(image, draft))
    } else {
        Tracer::new(surroundings(image, &starts, draft))
    };
    tracer.trace_from(image.entry(), &starts);
    if image.has_c_library() {
        tracer.trace_the_rest();
    }
    tracer.rules().try_for_each(|(addresses, rule)| draft.fill(addresses, rule))
}

/// A stub only pushes and jumps. The first is jumped to by the others, after their push.
fn add_stubs(address: u64, code: &[u8], draft: &mut Draft) -> Result<(), Flaw> {
    let instructions = || Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
    let first = instructions().find(|first| first.mnemonic() != Mnemonic::Endbr64);
    let is_resolver = first.is_some_and(|first| {
        first.mnemonic() == Mnemonic::Push && first.op0_kind() == OpKind::Memory
    });
    let called = State::CALLED.rule();
    let mut pushed = if is_resolver { 8 } else { 0 };
    for instruction in instructions() {
        if instruction.ip() != address && (instruction.ip() - address).is_multiple_of(STUB) {
            pushed = 0;
        }
        draft.set(instruction.ip(), Rule { offset: called.offset + pushed, ..called })?;
        pushed += if instruction.mnemonic() == Mnemonic::Push { 8 } else { 0 };
    }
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
