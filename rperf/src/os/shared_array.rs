//! A BPF array that is mapped into this process.

use std::io;
use std::marker::PhantomData;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};

/// The kernel writes to the array too, so all access is through atomic words.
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

    /// Copies an element. The copy can be torn if the kernel is writing to it.
    pub fn get(&self, index: usize) -> T {
        let mut element = T::zeroed();
        let words: &mut [u64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut element));
        for (word, shared) in words.iter_mut().zip(self.words(index)) {
            *word = shared.load(Relaxed);
        }
        element
    }

    /// Writes an element from its last word to its first.
    pub fn set(&self, index: usize, element: &T) {
        let words: &[u64] = bytemuck::cast_slice(std::slice::from_ref(element));
        for (shared, &word) in self.words(index).iter().zip(words).rev() {
            shared.store(word, SeqCst);
        }
    }

    /// Copies an element and zeroes it.
    pub fn take(&self, index: usize) -> T {
        let element = self.get(index);
        self.words(index).iter().for_each(|word| word.store(0, Relaxed));
        element
    }

    pub fn clear(&self) {
        let elements = 0..self.memory.len() / size_of::<T>();
        elements.flat_map(|index| self.words(index)).for_each(|word| word.store(0, Relaxed));
    }

    fn words(&self, index: usize) -> &[AtomicU64] {
        // SAFETY: the mapping starts on a page, has this length, and lives as long as `self`.
        let all: &[AtomicU64] = unsafe {
            std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.memory.len() / 8)
        };
        &all[index * Self::WORDS..][..Self::WORDS]
    }
}

/// Writes elements from `index` on. The kernel must not be reading them. Only they are mapped, and
/// only briefly, so that a large array does not add to this process's resident memory.
pub fn write<T: Pod>(map: BorrowedFd, index: usize, elements: &[T]) -> io::Result<()> {
    let bytes: &[u8] = bytemuck::cast_slice(elements);
    let offset = (index * size_of::<T>()) as u64;
    let memory = MmapOptions::new().offset(offset).len(bytes.len()).map_raw(&map)?;
    // SAFETY: the mapping is new, writable and of this length.
    unsafe { memory.as_mut_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    Ok(())
}
