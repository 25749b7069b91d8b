//! On someone's production machine: a result, and no harm.

mod caller;
mod containers;
mod doctor;
mod faults;
mod mishaps;
mod periods;
mod strangers;
mod unprivileged;
