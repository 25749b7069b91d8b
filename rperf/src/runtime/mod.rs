//! What rperf knows of each language's runtime.

mod build;
pub mod expectation;
pub mod function;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod hints;
mod java;
pub mod jit;
mod language;
mod list;
mod node;
mod peek;
mod perl;
mod php;
mod python;
pub mod recognition;
pub mod remote;
mod ruby;
pub mod stack;
pub mod steady;
pub mod unit;
