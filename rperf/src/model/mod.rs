//! The results of every command, their queries and their file formats. Nothing here makes a system call.

pub mod annotation;
pub mod demangle;
pub mod doctor;
pub mod edit;
pub mod event_list;
pub mod event_names;
pub mod format;
pub mod health;
pub mod hist;
pub mod instruction;
pub mod line;
pub mod lock;
pub mod profile;
pub mod query;
pub mod sched;
pub mod stat;
pub mod wait;
