//! Takes a stack: walks it, gives it an id, or copies it for a user-space unwind.

mod cache;
pub mod copier;
pub mod record;
pub mod walk;
