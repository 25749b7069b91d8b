//! Turns a file's call frame information into a table of rules, and walks copies of stacks by them.

mod builder;
mod cfi;
pub mod error;
mod expression;
mod functions;
mod go;
mod image;
pub mod inferred;
mod interpreter;
pub mod registers;
mod stack_copy;
#[cfg(test)]
mod tests;
mod walk;

use object::{ReadRef, elf};
use rperf_common::unwind::architecture::{AARCH64, Architecture, X86_64};
use rperf_common::unwind::rule::{NO_RULE, Rule, kind};
use rperf_common::unwind::table::{self, Block};

use self::builder::TableBuilder;
use self::error::TableError;
pub use self::functions::function_ranges;
use self::image::Image;
pub use self::stack_copy::{Pages, StackCopy};
pub use self::walk::{Walker, marker};
use super::code::Code;
use super::elf::{LoadSegments, Region, own_vdso};
use super::script::JitFile;
use crate::os::budget;
use crate::os::file::{FileReader, Kept};

/// The architecture of this machine.
pub const NATIVE: &Architecture = if cfg!(target_arch = "aarch64") { &AARCH64 } else { &X86_64 };

/// One file's unwinding table, in the form that the kernel programs read.
#[derive(Default)]
pub struct UnwindTable {
    pub blocks: Vec<Block>,
}

impl UnwindTable {
    pub fn of(code: &Code) -> Result<Self, TableError> {
        let table = budget::charge_to(code.untrusted_owner(), || Self::build(code));
        table.unwrap_or_else(|| Err("its owner's files have used up their budget".into()))
    }

    fn build(code: &Code) -> Result<Self, TableError> {
        match code {
            Code::Vdso => Self::read(&own_vdso().ok_or("it cannot be read")?[..], None),
            Code::File(file) => {
                let opened = file.opened.as_ref().ok_or("it cannot be opened")?;
                let table =
                    Self::read(&FileReader::cached(&opened.file), code.jit().map(AsRef::as_ref));
                if opened.kept() >= Kept::Symbols {
                    table
                } else {
                    Err("it has been overwritten".into())
                }
            }
            Code::Dumped(function) => {
                let (section, distance) = function.eh_frame().ok_or("its rules cannot be read")?;
                // Its rules are relative to it, so any address but zero will do.
                let address = 1 << 12;
                let offsets = 0..function.code.end - function.code.start;
                let code = Region { kind: elf::PT_LOAD, flags: elf::PF_X.into(), offsets, address };
                let mut builder = TableBuilder::new(&LoadSegments(vec![code]))?;
                cfi::add_bare_eh_frame(&section, address + distance, NATIVE, &mut builder)?;
                Ok(Self { blocks: builder.pack()? })
            }
            _ => Ok(Self::default()),
        }
    }

    pub fn rule(&self, offset: u64) -> &Rule {
        table::find(offset, table::PAGE_BITS, |block| self.blocks.get(block as usize))
            .unwrap_or(&NO_RULE)
    }

    fn read<'a>(data: impl ReadRef<'a>, jit: Option<&JitFile>) -> Result<Self, TableError> {
        let image = Image::read(data)?;
        let architecture = match (image.headers.machine, image.headers.is_64) {
            (elf::EM_X86_64, true) => Some(&X86_64),
            (elf::EM_AARCH64, true) => Some(&AARCH64),
            _ => None,
        };
        let mut builder = TableBuilder::new(&image.layout)?;
        cfi::add_eh_frame(&image, architecture, &mut builder)?;
        if let Some(architecture) = architecture {
            // Go's `.debug_frame` has less than its own table.
            if !go::add(&image, architecture, &mut builder)? {
                cfi::add_debug_frame(&image, architecture, &mut builder)?;
            }
            if let Some(jit) = jit.filter(|it| it.has_builtins) {
                add_builtins(&image, jit, &mut builder)?;
            }
            inferred::add(
                &image,
                jit.is_some_and(|it| !it.has_builtins),
                architecture,
                &mut builder,
            )?;
        }
        Ok(Self { blocks: builder.pack()? })
    }
}

/// No symbol marks them in a stripped file, but they are by far its largest piece of code without rules.
fn add_builtins<R>(
    image: &Image<R>,
    jit: &JitFile,
    builder: &mut TableBuilder,
) -> Result<(), TableError> {
    // An executable segment may hold data too.
    let text = image.headers.section(".text").map_or(0..u64::MAX, Region::addresses);
    let gaps =
        builder.gaps().into_iter().map(|gap| gap.start.max(text.start)..gap.end.min(text.end));
    let Some(gap) = gaps.filter(|gap| !gap.is_empty()).max_by_key(|gap| gap.end - gap.start) else {
        return Ok(());
    };
    if let Some(offsets) = image.layout.offsets_from(gap.start) {
        jit.builtins.get_or_init(|| offsets.start..offsets.start + (gap.end - gap.start));
    }
    builder.fill(gap, Rule::of_kind(kind::BUILTIN))
}
