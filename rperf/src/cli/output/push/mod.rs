//! Sends profiles to a store.

mod credentials;
mod once;
mod pusher;
mod retry;
mod spool;
mod store;

pub use self::once::push_once;
pub use self::pusher::Pusher;
pub use self::spool::Spool;
pub use self::store::Store;
