//! The frames of one stack, as files and offsets.

use std::ops::Range;

use super::code::{Address, Code};

/// The leaf is first. Most frames are in the same code as the one before, so they are held in runs,
/// and the work for a file is done once for each run.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct CallChain {
    /// Each with the index after its last offset.
    runs: Vec<(Code, usize)>,
    offsets: Vec<u64>,
}

impl CallChain {
    pub fn with_capacity(frames: usize) -> Self {
        // The kernel, a library, the program, the C library and the program again, with some to spare.
        Self { runs: Vec::with_capacity(8), offsets: Vec::with_capacity(frames) }
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    /// `offsets` must not be empty.
    pub fn push_run(&mut self, code: &Code, offsets: impl IntoIterator<Item = u64>) {
        self.offsets.extend(offsets);
        match self.runs.last_mut() {
            Some((last, end)) if last == code => *end = self.offsets.len(),
            _ => self.runs.push((code.clone(), self.offsets.len())),
        }
    }

    /// The code of the outermost frame so far.
    pub fn last_code(&self) -> Option<&Code> {
        self.runs.last().map(|(code, _)| code)
    }

    /// Drops that frame.
    pub fn pop(&mut self) {
        self.offsets.pop();
        let start = self.runs.iter().nth_back(1).map_or(0, |&(_, end)| end);
        match self.runs.last_mut() {
            Some((_, end)) if start < self.offsets.len() => *end = self.offsets.len(),
            _ => drop(self.runs.pop()),
        }
    }

    /// Adds the frames of `other` at those depths.
    pub fn push_part(&mut self, other: &Self, Range { mut start, end }: Range<usize>) {
        let first = other.runs.partition_point(|&(_, after)| after <= start);
        for (code, after) in &other.runs[first..] {
            if start >= end {
                break;
            }
            let until = end.min(*after);
            self.push_run(code, other.offsets[start..until].iter().copied());
            start = until;
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = (&Code, &[u64])> {
        let mut start = 0;
        self.runs.iter().map(move |(code, end)| {
            (code, &self.offsets[std::mem::replace(&mut start, *end)..*end])
        })
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.runs().flat_map(|(code, offsets)| {
            offsets.iter().map(|&offset| Address { code: code.clone(), offset })
        })
    }
}

impl Extend<Address> for CallChain {
    fn extend<I: IntoIterator<Item = Address>>(&mut self, addresses: I) {
        addresses.into_iter().for_each(|Address { code, offset }| self.push_run(&code, [offset]));
    }
}

impl FromIterator<Address> for CallChain {
    fn from_iter<I: IntoIterator<Item = Address>>(addresses: I) -> Self {
        let mut chain = Self::default();
        chain.extend(addresses);
        chain
    }
}
