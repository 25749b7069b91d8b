//! Whether a program can have signal handlers.

use object::{ReadRef, elf};

use super::ElfHeaders;

/// The libraries that install no handler unless they are asked to.
const STANDARD: [&str; 8] =
    ["ld-", "libc.", "libm.", "libdl.", "librt.", "libpthread.", "libgcc_s.", "libstdc++."];

/// The ends of the names of the functions that install a handler, or load code that could.
const INSTALLERS: [&str; 9] = [
    "sigaction",
    "signal",
    "sigset",
    "sigvec",
    "syscall",
    "pthread_cancel",
    "dlopen",
    "dlmopen",
    "dlsym",
];

/// No linker makes larger tables of imports.
const LARGEST: u64 = 64 << 20;

/// Whether it is a program, and neither it nor a library that it needs can install a signal handler.
pub fn has_no_handlers<'a>(headers: &ElfHeaders, data: impl ReadRef<'a>) -> bool {
    let contents = |name: &str| headers.section(name)?.contents(data, LARGEST).ok();
    let Some((dynamic, names)) = contents(".dynamic").zip(contents(".dynstr")) else {
        return false;
    };
    let is_harmless = |[tag, value]: [u64; 2]| match tag.cast_signed() {
        elf::DT_SONAME => false,
        elf::DT_NEEDED => {
            let name = names.get(value as usize..).unwrap_or_default();
            STANDARD.iter().any(|start| name.starts_with(start.as_bytes()))
        }
        _ => true,
    };
    // A linker stores a name within any other that ends in it.
    let is_installer = |name: &[u8]| INSTALLERS.iter().any(|end| name.ends_with(end.as_bytes()));
    headers.is_64
        && headers.segment(elf::PT_INTERP).is_some()
        && dynamic.chunks_exact(16).map(bytemuck::pod_read_unaligned).all(is_harmless)
        && !names.split(|&byte| byte == 0).any(is_installer)
}
