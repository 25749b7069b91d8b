//! A Linux profiler with `perf`'s flags that adds up its samples in the kernel.
//!
//! The library is the `rperf` command: [`run`] is all that it offers.

mod base;
mod binary;
mod capture;
mod cli;
mod doctor;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod hist;
mod input;
mod measure;
mod model;
mod os;
mod output;
mod perf_data;
mod render;
mod session;
mod stat;
mod symbol;
mod trace;
mod tui;

pub use cli::run;
