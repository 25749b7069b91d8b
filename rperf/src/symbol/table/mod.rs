//! Symbol tables: those of ELF files, of Go programs and of the kernel.

pub mod elf;
pub mod go;
pub mod kernel;
pub mod sorted;
pub mod stubs;
pub mod variables;
pub mod variants;
