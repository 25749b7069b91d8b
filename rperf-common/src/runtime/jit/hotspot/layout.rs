//! Where things are in one build of HotSpot.

use super::super::reader::{Reader, SampledThread};

fields! {
    SEGMENT_BITS,
    BLOCK_SIZE,
    BLOCK_IS_USED,
    /// The bytes that hold all of the following. Their offsets are from the heap's block.
    HEADER_BYTES,
    BLOB_SIZE,
    BLOB_NAME,
    BLOB_HEADER_SIZE,
    BLOB_FRAME_WORDS,
    BLOB_FRAME_COMPLETE,
    /// Nonzero if this and the handlers are offsets in the blob, and not addresses.
    HAS_OFFSETS,
    BLOB_CODE,
    NMETHOD_SIZE,
    NMETHOD_ID,
    NMETHOD_DEOPT_HANDLER,
    NMETHOD_HANDLE_DEOPT_HANDLER,
    NMETHOD_ORIGINAL_PC,
    METHOD_CONSTANTS,
    CONSTANTS_POOL,
    CONSTANTS_NAME,
    POOL_CLASS,
    POOL_SIZE,
    CLASS_NAME,
    SYMBOL_LENGTH,
    SYMBOL_BODY,
}

/// The indices of [`super::JitRuntime::addresses`].
pub mod address {
    /// The start and the end of the interpreter's code.
    pub const INTERPRETER: usize = 0;
    /// Those of all heaps together.
    pub const CODE: usize = 2;
    /// Where Java returns to native code.
    pub const CALL_STUB_RETURN: usize = 4;
    /// The count of garbage collections.
    pub const COLLECTIONS: usize = 5;
    /// The head of the list of class loaders.
    pub const LOADERS: usize = 6;
    /// The start, the end and the segment map of each heap.
    pub const HEAPS: usize = 7;
    /// How many heaps there is room for.
    pub const MOST_HEAPS: usize = 3;
}

/// The words of an interpreted frame, from the frame pointer.
pub(super) const SENDER_SP: i64 = -1;
pub(super) const LAST_SP: i64 = -2;
pub(super) const METHOD: i64 = -3;

pub(super) const fn bytecode_slot<T: SampledThread>() -> i64 {
    if T::ARCHITECTURE.link.is_some() { -9 } else { -8 }
}

/// The low half of an address in the loaded blob, which is in `block`.
#[inline(always)]
pub(super) fn address_in(reader: &Reader, block: u64, field: super::LayoutField) -> u32 {
    let blob = block.wrapping_add(reader.value(BLOCK_SIZE));
    reader.get(field).wrapping_add(blob.wrapping_mul(reader.value(HAS_OFFSETS))) as u32
}
