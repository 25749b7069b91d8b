//! Stacks without frame pointers.

mod gdb;
mod kinds;
mod modes;
mod programs;
mod tables;
