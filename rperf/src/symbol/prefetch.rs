//! Symbol prefetch: reports the code that samples hit, so that its symbols are read while the
//! capture runs.

use std::collections::HashSet;
use std::sync::mpsc::Sender;

use crate::binary::code::{Address, Code};

/// One address is reported for each span of this many bytes of a file.
const SPAN: u64 = 4096;

/// The sender of prefetch requests. The default sends none.
#[derive(Clone, Default)]
pub struct SymbolPrefetch {
    reported: HashSet<Address, foldhash::fast::RandomState>,
    listener: Option<Sender<Address>>,
    /// Without lines, only the files of leaves need prefetching.
    wants_lines: bool,
}

impl SymbolPrefetch {
    pub fn new(listener: Sender<Address>, wants_lines: bool) -> Self {
        Self { reported: HashSet::default(), listener: Some(listener), wants_lines }
    }

    /// How many of a stack's innermost frames to prefetch.
    pub fn depth(&self) -> usize {
        if self.wants_lines { usize::MAX } else { self.listener.is_some().into() }
    }

    /// Drops its references to the reported files.
    pub fn clear(&mut self) {
        self.reported.clear();
    }

    pub fn report(&mut self, address: &Address) {
        let offset = if self.wants_lines { address.offset / SPAN } else { 0 };
        if let (Some(listener), Code::File(_)) = (&self.listener, &address.code)
            && self.reported.insert(Address { offset, ..address.clone() })
        {
            // A prefetch is only a head start, so a failed send does no harm.
            let _ = listener.send(address.clone());
        }
    }
}
