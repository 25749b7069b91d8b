//! `rperf hist`, and the stacks of tracepoints and of waits.

mod arguments;
mod errors;
mod fields;
mod functions;
mod outputs;
mod pairs;
mod scheduler;
mod stacks;
