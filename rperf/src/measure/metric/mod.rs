//! Metrics: figures that are worked out from several events.

mod choice;
mod definition;
mod everyday;
mod formula;
mod inventory;
mod topdown;

pub use self::choice::{choose, groups};
pub use self::definition::Metric;
pub use self::formula::FormulaTerm;
pub use self::inventory::inventory;
pub use self::topdown::{LEVELS, Threads};
