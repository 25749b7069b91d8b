//! Attaches a program with a cookie, which tells it where it is. aya can do that only for the events that
//! it opens itself.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use aya_obj::generated::{bpf_attach_type, bpf_attr, bpf_cmd};
use nix::errno::Errno;
use nix::libc;

#[derive(Clone, Copy)]
pub enum LinkTarget<'a> {
    Event(BorrowedFd<'a>),
    /// The start of the kernel function that the program was loaded for.
    Entry,
    /// And its end.
    Exit,
}

/// The attachment lasts as long as the result is kept.
pub fn create(program: BorrowedFd, target: LinkTarget, cookie: u64) -> io::Result<OwnedFd> {
    // SAFETY: zeros are a valid request, and the kernel only reads it. The descriptor that it gives is
    // new, so nothing else owns it.
    unsafe {
        let mut request: bpf_attr = std::mem::zeroed();
        let link = &mut request.link_create;
        link.__bindgen_anon_1.prog_fd = program.as_raw_fd().cast_unsigned();
        link.attach_type = match target {
            LinkTarget::Event(_) => bpf_attach_type::BPF_PERF_EVENT,
            LinkTarget::Entry => bpf_attach_type::BPF_TRACE_FENTRY,
            LinkTarget::Exit => bpf_attach_type::BPF_TRACE_FEXIT,
        } as u32;
        if let LinkTarget::Event(event) = target {
            link.__bindgen_anon_2.target_fd = event.as_raw_fd().cast_unsigned();
            link.__bindgen_anon_3.perf_event.bpf_cookie = cookie;
        } else {
            link.__bindgen_anon_3.tracing.cookie = cookie;
        }
        let command = bpf_cmd::BPF_LINK_CREATE as libc::c_int;
        let result = libc::syscall(libc::SYS_bpf, command, &raw mut request, size_of_val(&request));
        Ok(OwnedFd::from_raw_fd(Errno::result(result)? as i32))
    }
}
