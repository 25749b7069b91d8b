//! Finds the programs and the debug files of a build.

pub mod container;
pub mod debuginfod;
pub mod link;
pub mod search;
