//! End-to-end tests: the real binary and the real kernel, on workloads whose answer is known.

#[macro_use]
mod harness;
mod guest;
mod hist;
mod languages;
mod manual;
mod profile;
mod push;
mod reading;
mod safety;
mod stacks;
mod stat;
mod stress;
mod viewing;
mod waits;
