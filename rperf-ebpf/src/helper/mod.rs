//! Safe wrappers over BPF's helpers and atomic instructions.

pub mod atomic;
pub mod clock;
pub mod fault;
pub mod memory;
pub mod repeat;
