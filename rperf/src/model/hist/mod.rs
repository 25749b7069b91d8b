//! The results of `rperf hist`.

pub mod heatmap;
pub mod histogram;
pub mod series;
pub mod tally;
