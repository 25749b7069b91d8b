//! perf's flags, and the one-liners that people type with them.

mod audit;
mod capturing;
mod events;
mod reading;
