//! A Linux profiler with `perf`'s flags that adds up its samples in the kernel.
//!
//! The library is the `rperf` command: [`run`] is all that it offers.

mod allowance;
mod annotate;
mod arm;
mod base;
mod capture;
mod cli;
mod code;
mod demangle;
mod disassembly;
mod doctor;
mod elf;
mod event;
mod file;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod hist;
mod input;
mod jit;
mod output;
mod perf_data;
mod profile;
mod render;
mod session;
mod signals;
mod space;
mod stacks;
mod stat;
mod symbol;
mod sys;
mod target;
mod timeline;
mod trace;
mod tui;
mod unwind;
mod users;

pub use cli::run;
