//! The results of `rperf stat`.

pub mod compare;
pub mod counts;
pub mod cpu_time;
pub mod figure;
pub mod split;
