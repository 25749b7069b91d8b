//! Builds an unwinding table from rules at link-time addresses.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use object::elf;
use rperf_common::hash;
use rperf_common::unwind::rule::{NO_RULE, Rule, kind};
use rperf_common::unwind::table::{self, BLOCK_WORDS, Block, PAGE_BITS, RULE_BITS};

use super::error::TableError;
use crate::binary::elf::{LoadSegments, Region};

/// LLVM has a twelfth of these rows.
const MOST_ROWS: usize = 16 << 20;
const MOST_RULES: usize = 1 << 16;

/// The most bytes from a file's first code to its last.
const WIDEST_CODE: u64 = 2 << 30;

const WIDEST_PADDING: u64 = 64;

/// A large program has a thousand rules, and nearly all its rows have one of a hundred.
const RECENT_BITS: u32 = 9;

/// A contiguous range of code, such as a function.
struct Extent {
    addresses: Range<u64>,
    rows: Range<u32>,
}

#[derive(Clone, Copy)]
struct RuleRow {
    /// From the start of its extent.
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

pub struct TableBuilder {
    /// The executable segments, in the order of their offsets.
    segments: Vec<Region>,
    /// The first is [`NO_RULE`].
    rules: IndexSet<Words, RandomState>,
    /// The numbers of the rules last seen, by a hash that is quicker than the set's.
    recent: Box<[u32; 1 << RECENT_BITS]>,
    rows: Vec<RuleRow>,
    extents: Vec<Extent>,
    /// How many of the extents are sorted and disjoint.
    settled: usize,
    /// How many rows were set, with those that changed nothing.
    attempts: usize,
}

impl TableBuilder {
    pub fn new(layout: &LoadSegments) -> Result<Self, TableError> {
        let mut segments = layout.0.clone();
        segments.retain(|part| part.flags & u64::from(elf::PF_X) != 0 && part.size() > 0);
        segments.sort_by_key(|part| part.offsets.start);

        let (first, last) = segments.first().zip(segments.last()).ok_or("it has no code")?;
        let in_order = |pair: &[Region]| {
            pair[0].offsets.end <= pair[1].offsets.start
                && pair[0].addresses().end <= pair[1].address
        };
        if !segments.windows(2).all(in_order)
            || last.offsets.end - first.offsets.start > WIDEST_CODE
        {
            return Err("its code is too large, or out of order".into());
        }
        let rules = IndexSet::from_iter([NO_RULE.into()]);
        Ok(Self {
            segments,
            rules,
            recent: Box::new([0; _]),
            rows: Vec::new(),
            extents: Vec::new(),
            settled: 0,
            attempts: 0,
        })
    }

    /// Starts an extent, if all of `addresses` is code that no settled extent covers.
    pub fn begin(&mut self, addresses: Range<u64>) -> bool {
        let settled = &self.extents[..self.settled];
        let next = settled.partition_point(|extent| extent.addresses.end <= addresses.start);
        let holds = |part: &Region| {
            part.address <= addresses.start && addresses.end <= part.addresses().end
        };
        let is_free = !addresses.is_empty()
            && settled.get(next).is_none_or(|extent| extent.addresses.start >= addresses.end)
            && self.segments.iter().any(holds);
        if is_free {
            let rows = self.rows.len() as u32;
            self.extents.push(Extent { addresses, rows: rows..rows });
        }
        is_free
    }

    /// Gives the last extent a rule from `address` on. Addresses must ascend.
    pub fn set(&mut self, address: u64, rule: Rule) -> Result<(), TableError> {
        let rule = self.number(rule.into());
        self.attempts += 1;
        if self.attempts > MOST_ROWS || self.rules.len() > MOST_RULES {
            return Err("it has too many rules".into());
        }
        let extent = self.extents.last_mut().expect("an extent has been begun");
        let repeats = !extent.rows.is_empty() && self.rows[self.rows.len() - 1].rule == rule;
        if extent.addresses.contains(&address) && !repeats {
            self.rows.push(RuleRow { distance: (address - extent.addresses.start) as u32, rule });
            extent.rows.end += 1;
        }
        Ok(())
    }

    fn number(&mut self, rule: Words) -> u32 {
        let Words(first, second, third, fourth) = rule;
        let digest = first ^ second.rotate_left(8) ^ third.rotate_left(16) ^ fourth.rotate_left(24);
        let recent = &mut self.recent[hash::slot(digest, RECENT_BITS)];
        if self.rules[*recent as usize] != rule {
            *recent = self.rules.insert_full(rule).0 as u32;
        }
        *recent
    }

    /// Adds an extent with one rule, if its addresses are free.
    pub fn fill(&mut self, addresses: Range<u64>, rule: Rule) -> Result<(), TableError> {
        let start = addresses.start;
        if self.begin(addresses) { self.set(start, rule) } else { Ok(()) }
    }

    /// Makes the extents so far final. Of two that overlap, the first is kept.
    pub fn settle(&mut self) {
        self.extents.sort_by_key(|extent| extent.addresses.start);
        self.extents.dedup_by(|next, kept| next.addresses.start < kept.addresses.end);
        self.settled = self.extents.len();
    }

    /// The code that no extent covers, in order.
    pub fn gaps(&mut self) -> Vec<Range<u64>> {
        self.settle();
        let mut gaps = Vec::new();
        for segment in &self.segments {
            let mut from = segment.address;
            for extent in self.extents_in(segment) {
                gaps.push(from..extent.addresses.start);
                from = extent.addresses.end;
            }
            gaps.push(from..segment.addresses().end);
        }
        gaps.retain(|gap| !gap.is_empty());
        gaps
    }

    /// Gives [`kind::CLONE`] to each extent that falls through into entry code and passes
    /// `is_clone`.
    pub fn mark_clones(&mut self, is_clone: impl Fn(&Range<u64>) -> bool) {
        self.settle();
        let Some(entry) = self.rules.get_index_of(&Words::from(Rule::of_kind(kind::ENTRY))) else {
            return;
        };
        for pair in self.extents.windows(2) {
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

    pub fn pack(mut self) -> Result<Vec<Block>, TableError> {
        self.settle();
        let first_page = self.segments[0].offsets.start >> PAGE_BITS;
        let end = self.segments[self.segments.len() - 1].offsets.end;
        let pages = (end.div_ceil(1 << PAGE_BITS) - first_page) as u32;
        let index = (1 + self.rules.len() as u32) * BLOCK_WORDS;
        let mut words = table::head(first_page.try_into()?, pages, index).to_vec();
        words.reserve(self.rows.len() + self.extents.len() + 2 * pages as usize + index as usize);
        words.extend(
            self.rules.iter().flat_map(|&rule| bytemuck::must_cast::<Rule, Block>(rule.into())),
        );
        words.resize(words.len() + pages as usize + 1, 0);

        let mut packer = Packer { words, index: index as usize, pages: 0, rule: 0 };
        for segment in &self.segments {
            let first = segment.offsets.start - (first_page << PAGE_BITS);
            let place = |address: u64| (address - segment.address + first) as u32;
            for extent in self.extents_in(segment) {
                for row in &self.rows[extent.rows.start as usize..extent.rows.end as usize] {
                    packer.add(place(extent.addresses.start) + row.distance, row.rule);
                }
                packer.add(place(extent.addresses.end), 0);
            }
        }
        // The start of the page after the last is where the rows end.
        packer.reach(pages);
        let mut words = packer.words;
        words.resize(words.len().next_multiple_of(BLOCK_WORDS as usize), 0);
        Ok(bytemuck::cast_vec(words_exactly(words)))
    }

    fn extents_in(&self, segment: &Region) -> &[Extent] {
        let before = |end: u64| self.extents.partition_point(|extent| extent.addresses.start < end);
        &self.extents[before(segment.address)..before(segment.addresses().end)]
    }
}

/// Drops spare capacity, since a vector can be cast only if its capacity is a whole number of
/// blocks.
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
