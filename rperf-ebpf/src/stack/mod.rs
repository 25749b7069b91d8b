//! Takes a stack: walks it, gives it an id, or copies it for a user-space unwind.

pub mod cache;
pub mod copier;
pub mod record;
pub mod walk;
