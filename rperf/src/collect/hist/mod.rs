//! Histograms that the kernel fills from tracepoints and probes.

mod cells;
mod key;
mod session;

pub use self::session::{HistSession, Slowest};
