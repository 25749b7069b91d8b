//! Sends profiles to a store.

mod credentials;
mod pusher;
mod spool;
mod store;

pub use self::pusher::{Pusher, push_once};
pub use self::spool::Spool;
pub use self::store::Store;
