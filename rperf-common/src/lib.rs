//! Layouts and logic shared by rperf and its eBPF programs.
//!
//! This crate is internal to rperf: its items follow the kernel programs and change with them.

#![cfg_attr(not(test), no_std)]

pub mod config;
pub mod counts;
pub mod hash;
pub mod members;
pub mod record;
pub mod runtime;
pub mod stream;
pub mod trace;
pub mod unwind;
