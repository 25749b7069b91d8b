//! Reads the kernel's own structures, by offsets from its BTF.

pub mod task;
pub mod vma;
