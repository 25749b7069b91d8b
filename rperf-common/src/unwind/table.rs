//! The rules of one file, by offset in it.
//!
//! A table is a run of blocks: a head, then one block for each distinct rule, then the pages' index
//! and the rows, a word each. A row has an offset within its page above the block of its rule. Each
//! page starts with a row of its own, and the index gives the word at which each page's rows start.

use super::rule::Rule;

/// The words of a block.
pub const BLOCK_WORDS: u32 = 8;

/// The unit of a table's size, which is that of a rule.
pub type Block = [u32; BLOCK_WORDS as usize];

/// The table arena grows by chunks of this many blocks, up to this many chunks.
pub const CHUNK_BLOCKS: u32 = 1 << 16;
/// See [`CHUNK_BLOCKS`].
pub const MOST_CHUNKS: u32 = 16;

/// The bits of an offset within a page.
pub const PAGE_BITS: u32 = 12;

/// The bits of a row that give the block of its rule.
pub const RULE_BITS: u32 = u32::BITS - PAGE_BITS;

/// The head of a table whose index starts at word `index`. A block of zeros is an empty table.
#[must_use]
pub fn head(first_page: u32, pages: u32, index: u32) -> Block {
    [first_page, pages, index, 0, 0, 0, 0, 0]
}

/// The rule at `offset`, unless that is outside the table. `steps` must be [`PAGE_BITS`].
#[inline(always)]
pub fn find<'a>(
    offset: u64,
    steps: u32,
    block: impl Fn(u32) -> Option<&'a Block>,
) -> Option<&'a Rule> {
    let word = |index: u32| Some(block(index / BLOCK_WORDS)?[(index % BLOCK_WORDS) as usize]);
    let &[first_page, pages, index, ..] = block(0)?;
    let page = (offset >> PAGE_BITS).wrapping_sub(first_page.into());
    if page >= pages.into() {
        return None;
    }
    let entry = index.wrapping_add(page as u32);
    let mut row = word(entry)?;
    let mut rows = word(entry.wrapping_add(1))?.wrapping_sub(row);
    let last_possible = (offset as u32) << RULE_BITS | ((1 << RULE_BITS) - 1);
    for _ in 0..steps {
        if rows <= 1 {
            break;
        }
        let half = rows / 2;
        if word(row.wrapping_add(half))? <= last_possible {
            row = row.wrapping_add(half);
        }
        rows -= half;
    }
    block(word(row)? & ((1 << RULE_BITS) - 1)).map(bytemuck::must_cast_ref)
}
