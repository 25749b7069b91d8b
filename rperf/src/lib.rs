//! A Linux profiler with `perf`'s flags that adds up its samples in the kernel.
//!
//! The library is the `rperf` command: [`run`] is all that it offers.

mod arm;
mod base;
mod capture;
mod cli;
mod code;
mod disassembly;
mod doctor;
mod elf;
mod event;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod hist;
mod input;
mod jit;
mod model;
mod os;
mod output;
mod perf_data;
mod render;
mod session;
mod space;
mod stacks;
mod stat;
mod symbol;
mod target;
mod timeline;
mod trace;
mod tui;
mod unwind;

pub use cli::run;
