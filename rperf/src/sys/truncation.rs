//! Outlives the truncation of a mapped file.
//!
//! blazesym maps the files whose DWARF it reads. Their owners can truncate them meanwhile, as `cp`
//! does, and touching a page past the new end raises `SIGBUS`. Such a page is replaced by zeros
//! here, and the reader throws away what it read from a file that changed.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

thread_local! {
    /// The page size on a thread that is covered, and zero on any other.
    static PAGE_SIZE: Cell<usize> = const { Cell::new(0) };
}

/// Covers the calling thread.
pub fn tolerate_on_this_thread() -> nix::Result<()> {
    PAGE_SIZE.set(procfs::page_size() as usize);
    let action =
        SigAction::new(SigHandler::SigAction(on_bus_error), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler makes only plain system calls.
    unsafe { sigaction(Signal::SIGBUS, &action) }.map(drop)
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let page_size = PAGE_SIZE.get();
    // SAFETY: the kernel passes valid information. The page that is replaced has no contents any
    // more, and a covered thread only reads its mappings of files.
    unsafe {
        let replaced = page_size != 0 && (*info).si_code == libc::BUS_ADRERR && {
            let page = (*info).si_addr().map_addr(|address| address & !(page_size - 1));
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            libc::mmap(page, page_size, libc::PROT_READ, flags, -1, 0) == page
        };
        if !replaced {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    #[test]
    fn a_page_past_the_new_end_reads_as_zeros() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![7; 1 << 17]).unwrap();
        let memory = memmap2::MmapOptions::new().map_raw_read_only(&file).unwrap();
        // SAFETY: the offset is within the mapping.
        let read = || unsafe { memory.as_ptr().add(1 << 16).read_volatile() };
        super::tolerate_on_this_thread().unwrap();
        assert_eq!(read(), 7);
        file.set_len(0).unwrap();
        assert_eq!(read(), 0);
    }
}
