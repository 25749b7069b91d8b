//! Tells of the code that samples hit, so that its symbols can be read while the capture runs.

use std::collections::HashSet;
use std::sync::mpsc::Sender;

use crate::code::{Address, Code};

/// One sighting is reported for each run of this many bytes of a file.
const SPAN: u64 = 4096;

pub struct Sightings {
    reported: HashSet<Address, foldhash::fast::RandomState>,
    listener: Sender<Address>,
}

impl Sightings {
    pub fn new(listener: Sender<Address>) -> Self {
        Self { reported: HashSet::default(), listener }
    }

    /// Lets go of the files that it has told of.
    pub fn clear(&mut self) {
        self.reported.clear();
    }

    pub fn report(&mut self, address: &Address) {
        if matches!(address.code, Code::File(_))
            && self.reported.insert(Address { offset: address.offset / SPAN, ..address.clone() })
        {
            // They are only a head start, so it is no harm if nobody listens.
            let _ = self.listener.send(address.clone());
        }
    }
}
