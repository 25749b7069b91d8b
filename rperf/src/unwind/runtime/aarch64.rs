//! arm64.

use object::ReadRef;
use rperf_common::unwind::architecture::AARCH64;
use rperf_common::unwind::rule::{Rule, Saved};

use super::{Draft, Flaw, Image, STUBS, add_trampolines, library_gaps};

/// `mov x8, #__NR_rt_sigreturn; svc #0`
const TRAMPOLINE: [u8; 8] = [0x68, 0x11, 0x80, 0xD2, 0x01, 0x00, 0x00, 0xD4];

/// `stp x16, x30, [sp, #-16]!`, with which the first stub turns to the loader.
const PUSH: [u8; 4] = [0xF0, 0x7B, 0xBF, 0xA9];
const FIRST_STUB: u64 = 32;

const LINK: u8 = 30;

pub fn add<'a>(image: &Image<impl ReadRef<'a>>, draft: &mut Draft) -> Result<(), Flaw> {
    let frameless = Rule::frame(AARCH64.sp as u8, 0, Saved::in_register(LINK));
    for section in STUBS.iter().filter_map(|name| image.outline.section(name)) {
        if !draft.begin(section.addresses()) {
            continue;
        }
        draft.set(section.address, frameless)?;
        let first = image.bytes(section.address, FIRST_STUB).unwrap_or_default();
        if let Some(at) = first.as_chunks().0.iter().position(|code| *code == PUSH) {
            draft.set(section.address + 4 * (at as u64 + 1), Rule { offset: 16, ..frameless })?;
            draft.set(section.address.saturating_add(FIRST_STUB), frameless)?;
        }
    }
    add_trampolines(&library_gaps(image, draft), &TRAMPOLINE, draft)
}
