//! User-space unwinding, for the walks that the kernel could not finish.

pub mod chunks;
pub mod jits;
mod remote;
pub mod runtimes;
pub mod table_arena;
pub mod table_cache;
pub mod unwinder;
