//! What every layer uses: errors, units, text, diagnostics and threads. Nothing here knows of profiles.

pub mod diagnostics;
pub mod error;
pub mod event_loop;
pub mod progress;
pub mod spelling;
pub mod text;
pub mod threads;
pub mod units;
pub mod value_type;
