//! Safe wrappers over the kernel's interfaces. All of the crate's `unsafe` is in here.

#![expect(unsafe_code, reason = "this module is the fence around it")]

pub mod bpf_functions;
pub mod btf;
pub mod descriptors;
pub mod fork;
pub mod locale;
pub mod mounts;
pub mod perf_event;
pub mod ring;
pub mod shared_array;
pub mod truncation;
