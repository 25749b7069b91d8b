//! Programs and their code: ELF files, address spaces, JIT maps, disassembly and unwinding tables.

pub mod address_space;
pub mod arm64;
pub mod call_chain;
pub mod code;
pub mod disassembly;
pub mod elf;
pub mod held;
pub mod history;
pub mod jit;
pub mod mapped_file;
pub mod mapping;
pub mod script;
pub mod stacks;
pub mod unwind;
