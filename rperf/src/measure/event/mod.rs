//! Events: the syntax that every command shares, and what this machine has.

mod cache;
mod catalogue;
mod description;
mod inventory;
mod machine;
mod modifiers;
mod open;
pub mod pmu;
mod rate;
mod rate_limit;
mod resolve;
mod syntax;
mod terms;
mod tracepoint;
mod unknown;
pub mod vendor;

pub use self::description::{Encoding, EventSpec, Group, Tool};
pub use self::inventory::{inventory, vendors_entries, vendors_entry};
pub use self::machine::Machine;
pub use self::modifiers::Modifiers;
pub use self::open::{
    Fallbacks, is_forbidden, is_unsupported, open, print_attempts, why_forbidden,
};
pub use self::rate::{Frequency, allowed_rate};
pub use self::rate_limit::RateLimitGuard;
pub use self::tracepoint::{ANY_CASE, Declaration};
