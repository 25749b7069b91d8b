//! One file or folder for each command.

pub mod annotate;
pub mod cargo;
pub mod completions;
pub mod diff;
pub mod doctor;
pub mod hist;
pub mod list;
pub mod lock;
pub mod manual;
pub mod profile;
pub mod push;
pub mod record;
pub mod report;
pub mod sched;
pub mod script;
pub mod stat;
pub mod top;
pub mod trace;
