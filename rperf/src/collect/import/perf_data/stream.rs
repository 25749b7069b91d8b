//! The library's reader of records, whatever it reads from.

use std::io::{self, Read};

use linux_perf_data::{Error, PerfFile, PerfFileRecord, PerfRecordIter};

pub trait RecordSource {
    fn next(&mut self, file: &mut PerfFile) -> Result<Option<PerfFileRecord<'_>>, Error>;
}

impl<R: Read> RecordSource for PerfRecordIter<R> {
    fn next(&mut self, file: &mut PerfFile) -> Result<Option<PerfFileRecord<'_>>, Error> {
        self.next_record(file)
    }
}

pub fn damaged(cause: Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
