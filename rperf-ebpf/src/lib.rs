//! rperf's kernel programs. `cargo xtask build-ebpf` builds them; for the host, the crate is empty.

#![cfg(target_arch = "bpf")]
#![no_std]
#![feature(core_intrinsics)]
#![expect(internal_features, reason = "the target has atomic instructions, but no atomic types")]
#![expect(unsafe_code, reason = "every helper and map access is a raw call")]
#![expect(clippy::needless_pass_by_value, reason = "aya passes a program its context by value")]
#![expect(clippy::mut_mut, reason = "the argument of a `bpf_loop` body must point to the stack")]
#![expect(clippy::inline_always, reason = "calls may nest only eight deep")]
#![allow(unexpected_cfgs, reason = "`bpf_target_arch` and `tracing` are set by the build")]
#![cfg_attr(not(tracing), allow(dead_code, reason = "some of what is shared serves only tracing"))]

#[macro_use]
mod config;

mod arch;
mod describe;
mod fork;
mod helper;
mod kernel;
mod maps;
mod ring;
mod runtime;
mod sample;
mod stack;
mod table;
mod target;
#[cfg(tracing)]
mod trace;

// The helpers that read kernel memory are open only to programs with a GPL-compatible licence.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

// The verifier refuses a program that can reach this loop, so none that loads can panic.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
