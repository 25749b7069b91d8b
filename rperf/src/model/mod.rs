//! The results of every command, their queries and their file formats. Nothing here makes a system call.

pub mod annotation;
pub mod demangle;
pub mod edit;
pub mod format;
pub mod profile;
pub mod query;
