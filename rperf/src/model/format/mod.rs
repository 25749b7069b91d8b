//! The files that a profile is read from and saved as, and what a store is sent.

pub mod folded;
pub mod perf_data;
pub mod pprof;
pub mod push;
pub mod script;
pub mod tracing_data;
