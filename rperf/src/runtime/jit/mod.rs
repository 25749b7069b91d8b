//! What is the same for every runtime whose frames lie on the native stack.

pub mod callers;
pub mod late;
pub mod process;
