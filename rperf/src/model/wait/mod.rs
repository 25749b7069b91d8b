//! What a stack waits for, and where in the user's own code.

mod index;
mod kind;
mod sites;
mod wrappers;

pub use self::index::Waits;
pub use self::kind::WaitKind;
pub use self::sites::{WaitSite, WaitSites};
pub use self::wrappers::Layer;
