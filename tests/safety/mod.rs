//! On someone's production machine: a result, and no harm.

mod caller;
mod containers;
mod deadlock;
mod doctor;
mod faults;
mod mishaps;
mod outputs;
mod periods;
mod unprivileged;
mod untrusted;
