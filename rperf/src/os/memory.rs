//! Reads another process's memory.

use std::cell::RefCell;
use std::io::IoSliceMut;
use std::os::unix::fs::MetadataExt;

use foldhash::HashMap;
use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use rperf_common::record::PAGE_SIZE;
use rperf_common::runtime::{LONGEST_TEXT, ProcessMemory};

use super::proxy;
use crate::base::units::Pid;

/// The cache starts afresh when it has this many pages.
const MOST_PAGES: usize = 4096;

/// glibc's `struct pthread` has its robust list within this many bytes of its start.
const LARGEST_DESCRIPTOR: u64 = 1024;

pub type Page = [u8; PAGE_SIZE];

/// Fills `into`, which also faults its pages in.
pub fn read(thread: Pid, address: u64, into: &mut [u8]) -> Option<()> {
    let from = RemoteIoVec { base: address as usize, len: into.len() };
    let thread = nix::unistd::Pid::from_raw(thread.0.cast_signed());
    let length = process_vm_readv(thread, &mut [IoSliceMut::new(into)], &[from]).ok()?;
    (length == from.len).then_some(())
}

pub fn read_page(thread: Pid, address: u64) -> Option<Page> {
    let mut page = [0; PAGE_SIZE];
    read(thread, address, &mut page).map(|()| page)
}

/// `None` if it could not be read.
type CachedPage = Option<Box<Page>>;

/// Pages as they were when they were first read, by process and address.
#[derive(Default)]
pub struct PageCache(RefCell<HashMap<(Pid, u64), CachedPage>>);

/// One process's pages in a cache.
pub struct CachedProcess<'a> {
    pub cache: &'a PageCache,
    pub pid: Pid,
    /// The thread that they are read through, since the first may have exited.
    pub tid: Pid,
    pub untrusted_owner: Option<u32>,
}

impl<'a> CachedProcess<'a> {
    /// For a thread of which nothing else is known. Only root's is trusted.
    pub fn of_thread(cache: &'a PageCache, tid: Pid) -> Self {
        let owner = std::fs::metadata(format!("/proc/{tid}")).map(|folder| folder.uid());
        Self { cache, pid: tid, tid, untrusted_owner: owner.ok().filter(|&user| user != 0) }
    }

    fn word(&self, address: u64) -> Option<u64> {
        let mut word = 0;
        self.copy(address, bytemuck::bytes_of_mut(&mut word)).map(|()| word)
    }

    /// The string at `address`, cut to `most` bytes.
    pub fn string(&self, address: u64, most: usize) -> Option<Vec<u8>> {
        let bytes = (0..most as u64).map(|offset| {
            let mut byte = [0];
            self.copy(address.checked_add(offset)?, &mut byte).map(|()| byte[0])
        });
        bytes.take_while(|byte| *byte != Some(0)).collect()
    }

    pub fn copy(&self, mut address: u64, mut into: &mut [u8]) -> Option<()> {
        let mut pages = self.cache.0.borrow_mut();
        if pages.len() >= MOST_PAGES {
            pages.clear();
        }
        while !into.is_empty() {
            let start = address & !(PAGE_SIZE as u64 - 1);
            let (pid, tid) = (self.pid, self.tid);
            let read =
                move || read_page(tid, start).or_else(|| read_page(pid, start)).map(Box::new);
            let read = || proxy::run(self.untrusted_owner, read).flatten();
            let page = pages.entry((self.pid, start)).or_insert_with(read).as_ref()?;
            let bytes = &page[(address - start) as usize..];
            let part = into.split_off_mut(..bytes.len().min(into.len()))?;
            part.copy_from_slice(&bytes[..part.len()]);
            address = address.checked_add(part.len() as u64)?;
        }
        Some(())
    }
}

impl ProcessMemory for CachedProcess<'_> {
    fn fill(&self, address: u64, into: &mut [u8]) -> i64 {
        if self.copy(address, into).is_some() {
            return 0;
        }
        into.fill(0);
        -1
    }

    fn string_size(&self, address: u64, _: &mut [u8; LONGEST_TEXT]) -> i64 {
        let mut byte = [0];
        for size in 1..LONGEST_TEXT.cast_signed() as i64 {
            match self.fill(address.wrapping_add_signed(size - 1), &mut byte) {
                0 if byte == [0] => return size,
                0 => {}
                failure => return failure,
            }
        }
        LONGEST_TEXT.cast_signed() as i64
    }
}

/// A running thread's thread pointer on x86-64, if glibc has given the kernel an address in its descriptor.
pub fn thread_pointer(process: &CachedProcess) -> Option<u64> {
    let (mut head, mut size, thread) = (0u64, 0usize, process.tid.0);
    // SAFETY: the call writes a pointer and a size, and both have room.
    unsafe { libc::syscall(libc::SYS_get_robust_list, thread, &raw mut head, &raw mut size) };
    // The descriptor starts at the thread pointer, with its own address in its first and third words.
    let mut words = (0..LARGEST_DESCRIPTOR).step_by(8).filter_map(|below| head.checked_sub(below));
    words.find(|&address| {
        process.word(address) == Some(address) && process.word(address + 16) == Some(address)
    })
}
