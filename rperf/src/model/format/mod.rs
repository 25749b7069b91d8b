//! The files that a profile is read from and saved as.

pub mod folded;
pub mod perf_data;
pub mod pprof;
pub mod script;
pub mod tracing_data;
