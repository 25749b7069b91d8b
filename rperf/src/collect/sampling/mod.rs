//! Samples a target: the kernel adds up stacks, and user space drains them and turns addresses into
//! files and offsets.

mod account;
pub mod bpf;
mod capture;
mod collector;
pub mod cpu_states;
mod engine;
mod fallback;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod levels;
pub mod mappings;
mod options;
mod plain;
pub(super) mod refusal;
pub mod rings;
pub mod sample;
pub mod scope;
mod streams;
mod tracing;
mod trial;
pub mod unwind;

pub use self::capture::Capture;
pub use self::fallback::open_engine;
pub use self::options::{Overflow, Sampling};
pub use self::tracing::{Tracing, attach_bare};
pub use self::trial::{check_btf, reads_stacks, try_out};
