//! Evaluates call frame information: `.eh_frame`, and `.debug_frame` for the code that it lacks.

use std::ops::Range;

use gimli::{
    BaseAddresses, CallFrameInstruction as Instruction, CieOrFde, CommonInformationEntry,
    DebugFrame, EhFrame, FrameDescriptionEntry, LittleEndian, UnwindOffset, UnwindSection, Vendor,
};
use object::{ReadRef, elf};
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{NO_RULE, Rule, kind};

use super::builder::TableBuilder;
use super::error::TableError;
use super::expression::Bytes;
use super::image::Image;
use super::interpreter::CfiInterpreter;

/// The longest CIE. It is evaluated again for each FDE, so a long one would take quadratic time.
const LONGEST_COMMON_ENTRY: usize = 256;
const MOST_COMMON_ENTRIES: usize = 1 << 20;

/// The size of an entry of the PLT.
const STUB: u64 = 16;

/// With no `architecture`, as for a 32-bit program, only the entry code is marked.
pub fn add_eh_frame<'a>(
    image: &Image<impl ReadRef<'a>>,
    architecture: Option<&'static Architecture>,
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    let mut evaluation = Evaluation { architecture, entry: image.entry(), builder };
    for (index, (section, bases)) in eh_frames(image)?.into_iter().enumerate() {
        // What follows a terminator may be anything.
        if index == 0 || is_sound(&section, &bases) {
            evaluation.add_section(&section, &bases)?;
        }
    }
    Ok(())
}

/// For a section that is in no file, and is meant to be at `address`.
pub fn add_bare_eh_frame(
    bytes: &[u8],
    address: u64,
    architecture: &'static Architecture,
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_vendor(if architecture.link.is_some() { Vendor::AArch64 } else { Vendor::Default });
    let bases = BaseAddresses::default().set_eh_frame(address);
    Evaluation { architecture: Some(architecture), entry: None, builder }
        .add_section(&section, &bases)
}

pub fn add_debug_frame<'a>(
    image: &Image<impl ReadRef<'a>>,
    architecture: &'static Architecture,
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    // Nothing needs `.debug_frame` to run, so damage there must not cost the rest of the table.
    let Ok(Some(bytes)) = image.debug_frame() else { return Ok(()) };
    let (mut section, bases) = (DebugFrame::new(&bytes, LittleEndian), BaseAddresses::default());
    section.set_address_size(image.address_size());
    section.set_vendor(vendor(image));
    let mut evaluation =
        Evaluation { architecture: Some(architecture), entry: image.entry(), builder };
    if is_sound(&section, &bases) { evaluation.add_section(&section, &bases) } else { Ok(()) }
}

/// Each run of entries as a section of its own. The first has priority.
pub fn eh_frames<'a>(
    image: &Image<impl ReadRef<'a>>,
) -> Result<Vec<(EhFrame<Bytes<'a>>, BaseAddresses)>, TableError> {
    let sections = image.eh_frames()?.into_iter().map(|(address, bytes)| {
        let mut section = EhFrame::new(bytes, LittleEndian);
        section.set_address_size(image.address_size());
        section.set_vendor(vendor(image));
        (section, BaseAddresses::default().set_eh_frame(address))
    });
    Ok(sections.collect())
}

fn vendor<R>(image: &Image<R>) -> Vendor {
    if image.headers.machine == elf::EM_AARCH64 { Vendor::AArch64 } else { Vendor::Default }
}

fn is_sound<'a>(section: &impl UnwindSection<Bytes<'a>>, bases: &BaseAddresses) -> bool {
    for_each_function(section, bases, |_| Ok(())).is_ok()
}

pub fn for_each_function<'a, S: UnwindSection<Bytes<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    mut visit: impl FnMut(&FrameDescriptionEntry<Bytes<'a>>) -> Result<(), TableError>,
) -> Result<(), TableError> {
    // The CIEs, by offset. Tools put each before the FDEs that use it.
    let mut common: Vec<CommonInformationEntry<Bytes>> = Vec::new();
    let mut entries = section.entries(bases);
    while let Some(entry) = entries.next()? {
        match entry {
            CieOrFde::Cie(entry) => {
                if entry.entry_len() > LONGEST_COMMON_ENTRY || common.len() == MOST_COMMON_ENTRIES {
                    return Err("its CIEs are too long or too many".into());
                }
                common.push(entry);
            }
            CieOrFde::Fde(function) => {
                let offset = UnwindOffset::into(function.cie_offset());
                let found = common.binary_search_by_key(&offset, CommonInformationEntry::offset);
                let found = found.map_err(|_| "an FDE has no CIE")?;
                visit(&function.parse(|_, _, _| Ok(common[found].clone()))?)?;
            }
        }
    }
    Ok(())
}

struct Evaluation<'d> {
    architecture: Option<&'static Architecture>,
    entry: Option<u64>,
    builder: &'d mut TableBuilder,
}

impl Evaluation<'_> {
    fn add_section<'a>(
        &mut self,
        section: &impl UnwindSection<Bytes<'a>>,
        bases: &BaseAddresses,
    ) -> Result<(), TableError> {
        let mut trampolines = Vec::new();
        for_each_function(section, bases, |function| {
            let start = function.initial_address();
            // A function that the linker has dropped is left at address zero.
            if start == 0 || !self.builder.begin(start..function.end_address()) {
                return Ok(());
            }
            match self.architecture {
                // An entry point that is written in C claims to have a caller.
                _ if self.entry == Some(start) => {
                    self.builder.set(start, Rule::of_kind(kind::ENTRY))
                }
                None => self.builder.set(start, NO_RULE),
                _ if function.is_signal_trampoline() && is_short(function) => {
                    trampolines.push(function.end_address());
                    self.builder.set(start, Rule::of_kind(kind::SIGNAL))
                }
                Some(architecture) => self.add_rows(function, architecture, section, bases),
            }
        })?;
        self.builder.settle();
        // A thread that is in a trampoline's system call is at the byte after it.
        for end in trampolines {
            self.builder.fill(end..end.saturating_add(1), Rule::of_kind(kind::SIGNAL))?;
        }
        self.builder.settle();
        Ok(())
    }

    fn add_rows<'a>(
        &mut self,
        function: &FrameDescriptionEntry<Bytes<'a>>,
        architecture: &'static Architecture,
        section: &impl UnwindSection<Bytes<'a>>,
        bases: &BaseAddresses,
    ) -> Result<(), TableError> {
        let (common, end) = (function.cie(), function.end_address());
        let mut interpreter = CfiInterpreter::new(common, architecture);
        let mut is_sound = (common.instructions(section, bases))
            .all(|next| next.is_ok_and(|next| interpreter.run(&next, section).is_some()));
        interpreter.begin_function();
        let mut instructions = function.instructions(section, bases);
        let mut address = function.initial_address();
        while is_sound && address < end {
            let next = match instructions.next() {
                Ok(None) => end,
                Ok(Some(Instruction::AdvanceLoc { delta })) => {
                    let distance = common.code_alignment_factor().saturating_mul(delta.into());
                    address.saturating_add(distance)
                }
                Ok(Some(Instruction::SetLoc { address: next })) if next >= address => next,
                other => {
                    is_sound =
                        matches!(other, Ok(Some(ref it)) if interpreter.run(it, section).is_some());
                    continue;
                }
            };
            self.add_row(address..next.min(end), interpreter.rule())?;
            address = next;
        }
        if is_sound { Ok(()) } else { self.builder.set(address, Rule::of_kind(kind::UNSUPPORTED)) }
    }

    fn add_row(
        &mut self,
        Range { start, end }: Range<u64>,
        (rule, pushed_at): (Rule, Option<u8>),
    ) -> Result<(), TableError> {
        let Some(pushed_at) = pushed_at else { return self.builder.set(start, rule) };
        let pushed = Rule { offset: rule.offset.wrapping_add(8), ..rule };
        for stub in (start - start % STUB..end).step_by(STUB as usize) {
            let push = stub + u64::from(pushed_at);
            if push > start {
                self.builder.set(stub.max(start), rule)?;
            }
            if push < end {
                self.builder.set(push.max(start), pushed)?;
            }
        }
        Ok(())
    }
}

/// A signal trampoline is one system call. Longer code with that mark, such as some runtimes' stack
/// switches, has no signal frame below it.
fn is_short(function: &FrameDescriptionEntry<Bytes>) -> bool {
    function.len() <= 16
}
