//! Locks, for people and for other programs.

pub mod json;
pub mod text;
