//! A Linux profiler with `perf`'s flags that adds up its samples in the kernel.
//!
//! The library is the `rperf` command: [`run`] is all that it offers.

mod base;
mod binary;
mod cli;
mod collect;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod measure;
mod model;
mod os;
mod runtime;
mod symbol;
mod view;

pub use cli::run;
