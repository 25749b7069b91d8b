//! Histograms that the kernel fills from tracepoints and probes.

mod cells;
mod key;
mod open_waits;
mod session;

pub use self::cells::Cells;
pub use self::key::{array, device};
pub use self::session::{HistSession, SlowestOptions};
