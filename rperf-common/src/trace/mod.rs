//! Tracing: what the programs on tracepoints and probes are told, and what they keep.

pub mod bucket;
pub mod line;
pub mod lock;
pub mod memory;
pub mod plan;
pub mod site;
pub mod state;
