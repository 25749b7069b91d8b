//! What to measure: events and targets.

pub mod event;
pub mod target;
