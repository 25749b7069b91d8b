//! The code of functions: to annotate, to embed in a recording, and to probe.

pub mod dumped;
pub mod extract;
pub mod find;
pub mod hottest;
pub mod map;
pub mod probe_sites;
pub mod sources;
