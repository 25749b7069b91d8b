//! A BPF array that is mapped into this process.

use std::io;
use std::marker::PhantomData;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};

/// The kernel writes it too, so it is only ever touched through atomic words.
pub struct SharedArray<T> {
    memory: MmapRaw,
    element: PhantomData<T>,
}

impl<T: Pod> SharedArray<T> {
    const WORDS: usize = size_of::<T>() / 8;

    pub fn map(map: BorrowedFd, length: usize) -> io::Result<Self> {
        const { assert!(align_of::<T>() == 8) };
        let memory = MmapOptions::new().len(length * size_of::<T>()).map_raw(&map)?;
        Ok(Self { memory, element: PhantomData })
    }

    /// The field that is `offset` bytes into element `index`.
    pub fn field(&self, index: usize, offset: usize) -> &AtomicU64 {
        &self.words(index)[offset / 8]
    }

    /// A copy of an element. It is of one moment only if the kernel is not writing to it.
    pub fn get(&self, index: usize) -> T {
        let mut element = T::zeroed();
        let words: &mut [u64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut element));
        for (word, shared) in words.iter_mut().zip(self.words(index)) {
            *word = shared.load(Relaxed);
        }
        element
    }

    fn words(&self, index: usize) -> &[AtomicU64] {
        // SAFETY: the mapping starts on a page, has this length, and lives as long as `self`.
        let all: &[AtomicU64] = unsafe {
            std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.memory.len() / 8)
        };
        &all[index * Self::WORDS..][..Self::WORDS]
    }
}
