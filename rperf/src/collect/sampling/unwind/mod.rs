//! Finishes in user space the stack walks that the kernel could not.

pub mod table_arena;
pub mod table_cache;
pub mod unwinder;
