//! Where the loaded BPF programs lie. `/proc/kallsyms` gives their starts but not their ends, and
//! what follows one may be code that has no name, such as a seccomp filter.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use aya_obj::generated::{bpf_attr, bpf_cmd, bpf_prog_info};
use nix::libc;

/// The kernel's limit on the functions of one program (`BPF_MAX_SUBPROGS`).
const MAX_FUNCTIONS: usize = 256;

/// The length of each loaded BPF function, by its address.
pub fn lengths() -> HashMap<u64, u32> {
    aya::programs::loaded_programs()
        .filter_map(|program| program.ok()?.fd().ok())
        .flat_map(|program| functions_of(program.as_fd()))
        .collect()
}

fn functions_of(program: BorrowedFd) -> Vec<(u64, u32)> {
    let mut addresses = [0_u64; MAX_FUNCTIONS];
    let mut lengths = [0_u32; MAX_FUNCTIONS];
    // SAFETY: zeros are valid for both structures. The kernel writes only to `info` and to the two
    // arrays, within the sizes that it is given.
    unsafe {
        let mut info: bpf_prog_info = std::mem::zeroed();
        info.nr_jited_ksyms = MAX_FUNCTIONS as u32;
        info.jited_ksyms = addresses.as_mut_ptr() as u64;
        info.nr_jited_func_lens = MAX_FUNCTIONS as u32;
        info.jited_func_lens = lengths.as_mut_ptr() as u64;
        let mut request: bpf_attr = std::mem::zeroed();
        request.info.bpf_fd = program.as_raw_fd().cast_unsigned();
        request.info.info_len = size_of_val(&info) as u32;
        request.info.info = (&raw mut info) as u64;
        let command = bpf_cmd::BPF_OBJ_GET_INFO_BY_FD as libc::c_int;
        // On failure the arrays stay zero, and the program is left out.
        libc::syscall(libc::SYS_bpf, command, &raw mut request, size_of_val(&request));
    }
    addresses.into_iter().zip(lengths).take_while(|&(address, _)| address != 0).collect()
}
