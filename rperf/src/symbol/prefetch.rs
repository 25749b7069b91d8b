//! Tells of the code that samples hit, so that its symbols can be read while the capture runs.

use std::collections::HashSet;
use std::sync::mpsc::Sender;

use crate::binary::code::{Address, Code};

/// One sighting is reported for each run of this many bytes of a file.
const SPAN: u64 = 4096;

/// By default it tells nobody.
#[derive(Clone, Default)]
pub struct Sightings {
    reported: HashSet<Address, foldhash::fast::RandomState>,
    listener: Option<Sender<Address>>,
    /// Without this, it is enough to tell of the files that leaves are in.
    wants_lines: bool,
}

impl Sightings {
    pub fn new(listener: Sender<Address>, wants_lines: bool) -> Self {
        Self { reported: HashSet::default(), listener: Some(listener), wants_lines }
    }

    /// How many of a stack's innermost frames are worth telling of.
    pub fn depth(&self) -> usize {
        if self.wants_lines { usize::MAX } else { self.listener.is_some().into() }
    }

    /// Lets go of the files that it has told of.
    pub fn clear(&mut self) {
        self.reported.clear();
    }

    pub fn report(&mut self, address: &Address) {
        let offset = if self.wants_lines { address.offset / SPAN } else { 0 };
        if let (Some(listener), Code::File(_)) = (&self.listener, &address.code)
            && self.reported.insert(Address { offset, ..address.clone() })
        {
            // They are only a head start, so it is no harm if nobody listens.
            let _ = listener.send(address.clone());
        }
    }
}
