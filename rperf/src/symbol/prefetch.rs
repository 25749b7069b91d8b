//! Symbol prefetch: reports the code that samples hit, so that its symbols are read while the
//! capture runs.

use std::sync::mpsc::Sender;

use foldhash::{HashMap, HashSet};

use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};

/// One address is reported for each span of this many bytes of a file.
const SPAN: u64 = 4096;

/// The sender of prefetch requests. The default sends none.
#[derive(Clone, Default)]
pub struct SymbolPrefetch {
    /// The spans of each file.
    reported: HashMap<Code, HashSet<u64>>,
    listener: Option<Sender<Address>>,
    /// Without lines, only the files of leaves need prefetching.
    pub wants_lines: bool,
}

impl SymbolPrefetch {
    pub fn new(listener: Sender<Address>, wants_lines: bool) -> Self {
        Self { reported: HashMap::default(), listener: Some(listener), wants_lines }
    }

    /// Drops its references to the reported files.
    pub fn clear(&mut self) {
        self.reported.clear();
    }

    pub fn report(&mut self, frames: &CallChain) {
        let Some(listener) = &self.listener else { return };
        let most = if self.wants_lines { usize::MAX } else { 1 };
        let span = |offset: u64| if self.wants_lines { offset / SPAN } else { 0 };
        for (code, offsets) in
            frames.runs().take(most).filter(|(code, _)| matches!(code, Code::File(_)))
        {
            let spans = self.reported.entry(code.clone()).or_default();
            for &offset in offsets.iter().take(most).filter(|&&offset| spans.insert(span(offset))) {
                // A prefetch is only a head start, so a failed send does no harm.
                let _ = listener.send(Address { code: code.clone(), offset });
            }
        }
    }
}
