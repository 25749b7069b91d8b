//! What to measure: events, metrics and targets.

pub mod event;
pub mod metric;
pub mod target;
