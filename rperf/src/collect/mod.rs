//! Collects the figures: by sampling, tracing or counting, or from a file.

pub mod doctor;
pub mod hist;
pub mod import;
mod lineage;
pub mod lines;
pub mod lock;
pub mod sampling;
pub mod sched;
mod snapshot;
pub mod stat;
pub mod trace;
