//! A table in the making: rules by the addresses that the linker gave.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use object::elf;
use rperf_common::unwind::rule::{NO_RULE, Rule, kind};
use rperf_common::unwind::table::{self, BLOCK_WORDS, Block, PAGE_BITS, RULE_BITS};

use super::error::Flaw;
use crate::binary::elf::{Layout, Part};

/// LLVM has a twelfth of these rows.
const MOST_ROWS: usize = 16 << 20;
const MOST_RULES: usize = 1 << 16;

/// The most bytes from a file's first code to its last.
const WIDEST_CODE: u64 = 2 << 30;

const WIDEST_PADDING: u64 = 64;

/// Consecutive code, such as a function.
struct Piece {
    addresses: Range<u64>,
    rows: Range<u32>,
}

#[derive(Clone, Copy)]
struct Row {
    /// From the start of its piece.
    distance: u32,
    rule: u32,
}

/// A rule in the form that is quickest to hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Words(u64, u64, u64, u64);

impl From<Rule> for Words {
    fn from(rule: Rule) -> Self {
        let [first, second, third, fourth] = bytemuck::must_cast(rule);
        Self(first, second, third, fourth)
    }
}

impl From<Words> for Rule {
    fn from(Words(first, second, third, fourth): Words) -> Self {
        bytemuck::must_cast([first, second, third, fourth])
    }
}

pub struct Draft {
    /// The executable segments, in the order of their offsets.
    segments: Vec<Part>,
    /// The first is [`NO_RULE`].
    rules: IndexSet<Words, RandomState>,
    rows: Vec<Row>,
    pieces: Vec<Piece>,
    /// How many of the pieces are in order and apart.
    settled: usize,
    /// How many rows were set, with those that changed nothing.
    attempts: usize,
}

impl Draft {
    pub fn new(layout: &Layout) -> Result<Self, Flaw> {
        let mut segments = layout.0.clone();
        segments.retain(|part| part.flags & u64::from(elf::PF_X) != 0 && part.size() > 0);
        segments.sort_by_key(|part| part.offsets.start);

        let (first, last) = segments.first().zip(segments.last()).ok_or("it has no code")?;
        let in_order = |pair: &[Part]| {
            pair[0].offsets.end <= pair[1].offsets.start
                && pair[0].addresses().end <= pair[1].address
        };
        if !segments.windows(2).all(in_order)
            || last.offsets.end - first.offsets.start > WIDEST_CODE
        {
            return Err("its code is too large, or out of order".into());
        }
        let rules = IndexSet::from_iter([NO_RULE.into()]);
        Ok(Self { segments, rules, rows: Vec::new(), pieces: Vec::new(), settled: 0, attempts: 0 })
    }

    /// Starts a piece, if those addresses are all of code that no settled piece has.
    pub fn begin(&mut self, addresses: Range<u64>) -> bool {
        let settled = &self.pieces[..self.settled];
        let next = settled.partition_point(|piece| piece.addresses.end <= addresses.start);
        let holds =
            |part: &Part| part.address <= addresses.start && addresses.end <= part.addresses().end;
        let is_free = !addresses.is_empty()
            && settled.get(next).is_none_or(|piece| piece.addresses.start >= addresses.end)
            && self.segments.iter().any(holds);
        if is_free {
            let rows = self.rows.len() as u32;
            self.pieces.push(Piece { addresses, rows: rows..rows });
        }
        is_free
    }

    /// Gives the last piece a rule from `address` on. Addresses must come in order.
    pub fn set(&mut self, address: u64, rule: Rule) -> Result<(), Flaw> {
        let rule = self.rules.insert_full(rule.into()).0 as u32;
        self.attempts += 1;
        if self.attempts > MOST_ROWS || self.rules.len() > MOST_RULES {
            return Err("it has too many rules".into());
        }
        let piece = self.pieces.last_mut().expect("a piece has been begun");
        let repeats = !piece.rows.is_empty() && self.rows[self.rows.len() - 1].rule == rule;
        if piece.addresses.contains(&address) && !repeats {
            self.rows.push(Row { distance: (address - piece.addresses.start) as u32, rule });
            piece.rows.end += 1;
        }
        Ok(())
    }

    /// Adds a piece with one rule, if it is free.
    pub fn fill(&mut self, addresses: Range<u64>, rule: Rule) -> Result<(), Flaw> {
        let start = addresses.start;
        if self.begin(addresses) { self.set(start, rule) } else { Ok(()) }
    }

    /// Closes the pieces so far to later ones. Of two that overlap, the first is kept.
    pub fn settle(&mut self) {
        self.pieces.sort_by_key(|piece| piece.addresses.start);
        self.pieces.dedup_by(|next, kept| next.addresses.start < kept.addresses.end);
        self.settled = self.pieces.len();
    }

    /// The code that is in no piece, in order.
    pub fn gaps(&mut self) -> Vec<Range<u64>> {
        self.settle();
        let mut gaps = Vec::new();
        for segment in &self.segments {
            let mut from = segment.address;
            for piece in self.pieces_in(segment) {
                gaps.push(from..piece.addresses.start);
                from = piece.addresses.end;
            }
            gaps.push(from..segment.addresses().end);
        }
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }

    /// Gives [`kind::CLONE`] to each piece that runs into entry code, if `is_clone` says so.
    pub fn mark_clones(&mut self, is_clone: impl Fn(&Range<u64>) -> bool) {
        self.settle();
        let Some(entry) = self.rules.get_index_of(&Words::from(Rule::of_kind(kind::ENTRY))) else {
            return;
        };
        for pair in self.pieces.windows(2) {
            let is_entry =
                pair[1].rows.clone().any(|row| self.rows[row as usize].rule as usize == entry);
            if is_entry
                && pair[1].addresses.start - pair[0].addresses.end < WIDEST_PADDING
                && is_clone(&pair[0].addresses)
            {
                for row in &mut self.rows[pair[0].rows.start as usize..pair[0].rows.end as usize] {
                    let rule = Rule::from(self.rules[row.rule as usize]);
                    if rule.kind == kind::FRAME && self.rules.len() < MOST_RULES {
                        row.rule =
                            self.rules.insert_full(Rule { kind: kind::CLONE, ..rule }.into()).0
                                as u32;
                    }
                }
            }
        }
    }

    pub fn pack(mut self) -> Result<Vec<Block>, Flaw> {
        self.settle();
        let first_page = self.segments[0].offsets.start >> PAGE_BITS;
        let end = self.segments[self.segments.len() - 1].offsets.end;
        let pages = (end.div_ceil(1 << PAGE_BITS) - first_page) as u32;
        let index = (1 + self.rules.len() as u32) * BLOCK_WORDS;
        let mut words = table::head(first_page.try_into()?, pages, index).to_vec();
        words.reserve(self.rows.len() + self.pieces.len() + 2 * pages as usize + index as usize);
        words.extend(
            self.rules.iter().flat_map(|&rule| bytemuck::must_cast::<Rule, Block>(rule.into())),
        );
        words.resize(words.len() + pages as usize + 1, 0);

        let mut packer = Packer { words, index: index as usize, pages: 0, rule: 0 };
        for segment in &self.segments {
            let first = segment.offsets.start - (first_page << PAGE_BITS);
            let place = |address: u64| (address - segment.address + first) as u32;
            for piece in self.pieces_in(segment) {
                for row in &self.rows[piece.rows.start as usize..piece.rows.end as usize] {
                    packer.add(place(piece.addresses.start) + row.distance, row.rule);
                }
                packer.add(place(piece.addresses.end), 0);
            }
        }
        // The start of the page after the last is where the rows end.
        packer.reach(pages);
        let mut words = packer.words;
        words.resize(words.len().next_multiple_of(BLOCK_WORDS as usize), 0);
        Ok(bytemuck::cast_vec(words_exactly(words)))
    }

    fn pieces_in(&self, segment: &Part) -> &[Piece] {
        let before = |end: u64| self.pieces.partition_point(|piece| piece.addresses.start < end);
        &self.pieces[before(segment.address)..before(segment.addresses().end)]
    }
}

/// A vector can be cast only if its capacity divides too.
fn words_exactly(words: Vec<u32>) -> Vec<u32> {
    words.into_boxed_slice().into_vec()
}

struct Packer {
    words: Vec<u32>,
    index: usize,
    /// How many pages have been started.
    pages: u32,
    /// The rule of the last row.
    rule: u32,
}

impl Packer {
    /// `place` is from the start of the first page.
    fn add(&mut self, place: u32, rule: u32) {
        self.reach(place >> PAGE_BITS);
        let offset = place % (1 << PAGE_BITS);
        if self.words.last().is_some_and(|last| last >> RULE_BITS == offset) {
            self.words.pop();
        } else if rule == self.rule {
            return;
        }
        self.push(offset, rule);
    }

    fn reach(&mut self, page: u32) {
        while self.pages <= page {
            self.words[self.index + self.pages as usize] = self.words.len() as u32;
            self.pages += 1;
            self.push(0, self.rule);
        }
    }

    fn push(&mut self, offset: u32, rule: u32) {
        // The head comes before the rules.
        self.words.push(offset << RULE_BITS | (rule + 1));
        self.rule = rule;
    }
}
