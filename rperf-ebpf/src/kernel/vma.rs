//! Finds the mapping at an address of the current process, in the kernel's maple tree.
//!
//! The answer is always current, and a new process needs nothing from user space. `bpf_find_vma` is
//! no use: with interrupts off it works once, and it fails while any thread maps memory. No lock is
//! held here, so an answer is trusted only if it holds the address.

use rperf_common::config::VMA_BYTES;
use rperf_common::config::maple::{ARANGE_PIVOTS, RANGE_PIVOTS};
use rperf_common::hash::mix;
use rperf_common::unwind::NoMapping;
use rperf_common::unwind::directory::{CodeMapping, GENERATED, file_time};

use crate::helper::memory::{read, read_into};
use crate::helper::repeat::{CONTINUE, STOP, repeat};

/// Inner nodes are at least half full, so this is room for millions of mappings.
const DEEPEST_TREE: u32 = 10;

/// A pointer to a node has the node's `enum maple_type` in its low byte.
const LEAF: u64 = 1;
const ARANGE: u64 = 3;

const VM_EXEC: u64 = 4;
const VM_HUGETLB: u64 = 0x40_0000;

/// A version of the mappings lasts for some 30 ms at most.
const VERSION_TIME_BITS: u32 = 25;

/// The size of the large pages that code is moved to.
const LARGE_PAGE: u64 = 2 << 20;

#[repr(C)]
pub struct VmaTree {
    pub mm: u64,
    /// Identifies the process and its program.
    pub process: u64,
    address: u64,
    /// The next node, and in the end what its leaf holds.
    next: u64,
    is_at_leaf: u64,
    pivots: [u64; RANGE_PIVOTS as usize],
    vma: [u64; VMA_BYTES / 8],
}

impl VmaTree {
    /// Changes whenever a mapping of the process may have. A mapped file can change too, which no
    /// count tells, so no version lasts long.
    pub fn version(&self, time: u64) -> u64 {
        match config!(offsets.mm_lock_seq) {
            0 => time,
            changes => u64::from(read::<u32>(self.mm, changes)) ^ time >> VERSION_TIME_BITS << 32,
        }
    }

    /// The end of the mapping that holds `address`, of whatever kind. Zero if none was found.
    #[inline(never)]
    pub fn end_of(&mut self, address: u64) -> u64 {
        if self.search(address).is_ok() { self.field(config!(offsets.vma_end)) } else { 0 }
    }

    /// A call of its own would take the tracing programs past their 512 bytes of stack.
    #[inline(always)]
    pub fn find_code(&mut self, address: u64, found: &mut CodeMapping) -> Result<(), NoMapping> {
        self.search(address)?;
        let flags = self.field(config!(offsets.vma_flags));
        if flags & VM_EXEC == 0 {
            return Err(NoMapping::NoCode);
        }
        found.start = self.field(config!(offsets.vma_start));
        found.end = self.field(config!(offsets.vma_end));
        (found.base, found.file) = (0, bytemuck::zeroed());
        let offset = self.field(config!(offsets.vma_pgoff)) << config!(page_shift);
        let file = self.field(config!(offsets.vma_file));
        // A mapping of the kernel's own, such as the vDSO, points to its description.
        let special = self.field(config!(offsets.vma_private_data));
        let object = if flags & VM_HUGETLB != 0 || file | special == 0 {
            self.moved_code(found, offset).unwrap_or_else(|| {
                found.file.changed = GENERATED;
                self.process
            })
        } else if file != 0 {
            found.base = found.start.wrapping_sub(offset);
            let inode: u64 = read(file, config!(offsets.file_inode));
            let time = |seconds: u32, nanoseconds: u32| {
                file_time(read(inode, seconds), read::<u32>(inode, nanoseconds).into())
            };
            found.file.inode = read(inode, config!(offsets.inode_ino));
            found.file.size = read(inode, config!(offsets.inode_size));
            found.file.modified =
                time(config!(offsets.inode_mtime_sec), config!(offsets.inode_mtime_nsec));
            found.file.changed =
                time(config!(offsets.inode_ctime_sec), config!(offsets.inode_ctime_nsec));
            inode
        } else {
            found.base = found.start;
            // A 32-bit program's vDSO has the same description as a 64-bit one's.
            special + u64::from(found.start >> 32 == 0)
        };
        found.file.identify(config!(seed), object);
        Ok(())
    }

    /// Identifies anonymous memory to which a file's code may have been moved, within this run of
    /// the program and its forks. User space then finds the file. A JIT's memory seldom passes
    /// these tests.
    fn moved_code(&self, found: &CodeMapping, offset: u64) -> Option<u64> {
        let text: [u64; 2] = [config!(offsets.mm_start_code), config!(offsets.mm_end_code)]
            .map(|field| read(self.mm, field));
        // The offset of anonymous memory is the address at which it was created.
        let is_likely = offset != found.start
            || found.start < text[1] && text[0] < found.end
            || (found.start | found.end).is_multiple_of(LARGE_PAGE);
        is_likely.then(|| {
            let run = mix(mix(read(self.mm, config!(offsets.mm_start_stack)), text[0]), text[1]);
            mix(mix(run, found.start), found.end)
        })
    }

    fn search(&mut self, address: u64) -> Result<(), NoMapping> {
        let root = config!(offsets.mm_root);
        if root == 0 {
            return Err(NoMapping::NotYet);
        }
        (self.address, self.next, self.is_at_leaf) = (address, read(self.mm, root), 0);
        repeat(DEEPEST_TREE, &mut *self, descend);
        if self.is_at_leaf == 0 {
            return Err(NoMapping::NotYet);
        }
        if self.next == 0 {
            return Err(NoMapping::NoCode);
        }
        read_into(self.next, &mut self.vma);
        let addresses =
            self.field(config!(offsets.vma_start))..self.field(config!(offsets.vma_end));
        let is_right =
            self.field(config!(offsets.vma_mm)) == self.mm && addresses.contains(&address);
        if is_right { Ok(()) } else { Err(NoMapping::NotYet) }
    }

    fn field(&self, offset: u32) -> u64 {
        self.vma.get(offset as usize / 8).copied().unwrap_or(0)
    }
}

extern "C" fn descend(_: u32, tree: &mut &mut VmaTree) -> u64 {
    let (node, kind) = (tree.next & !0xFF, tree.next >> 3 & 0xF);
    if node == 0 {
        return STOP;
    }
    read_into(node + 8, &mut tree.pivots);
    let pivots = if kind == ARANGE { ARANGE_PIVOTS } else { RANGE_PIVOTS };
    // A pivot is the last address of its slot. Zero stands for the last of the node.
    let before = tree.address.wrapping_sub(1);
    let slot = tree.pivots.iter().take_while(|pivot| pivot.wrapping_sub(1) < before).count();
    tree.next = read(node, (1 + pivots + pivots.min(slot as u32)) * 8);
    tree.is_at_leaf = (kind == LEAF).into();
    if kind == LEAF { STOP } else { CONTINUE }
}
