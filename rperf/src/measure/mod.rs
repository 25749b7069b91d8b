//! What to measure, and of whom: events and targets.

pub mod event;
pub mod target;
