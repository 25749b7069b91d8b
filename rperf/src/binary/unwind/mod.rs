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
use rperf_common::unwind::rule::{NO_RULE, Rule};
use rperf_common::unwind::table::{self, Block};

use self::builder::TableBuilder;
use self::error::TableError;
pub use self::functions::function_ranges;
use self::image::Image;
pub use self::stack_copy::{Pages, StackCopy};
pub use self::walk::{Walker, marker};
use super::code::Code;
use super::elf::own_vdso;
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
            Code::Vdso => Self::read(&own_vdso().ok_or("it cannot be read")?[..]),
            Code::File(file) => {
                let opened = file.opened.as_ref().ok_or("it cannot be opened")?;
                let table = Self::read(&FileReader::cached(&opened.file));
                if opened.kept() >= Kept::Symbols {
                    table
                } else {
                    Err("it has been overwritten".into())
                }
            }
            _ => Ok(Self::default()),
        }
    }

    pub fn rule(&self, offset: u64) -> &Rule {
        table::find(offset, table::PAGE_BITS, |block| self.blocks.get(block as usize))
            .unwrap_or(&NO_RULE)
    }

    fn read<'a>(data: impl ReadRef<'a>) -> Result<Self, TableError> {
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
            inferred::add(&image, architecture, &mut builder)?;
        }
        Ok(Self { blocks: builder.pack()? })
    }
}
