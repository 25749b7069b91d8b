//! Stacks without frame pointers.

mod fibers;
mod gdb;
mod go;
mod kinds;
mod modes;
mod programs;
mod rewritten;
mod tables;
