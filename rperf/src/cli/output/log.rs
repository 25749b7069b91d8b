//! A file that is appended to record by record, such as one of intervals. It never ends in a
//! partial record.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::{OutputFile, append};

pub struct Log {
    destination: OutputFile,
    /// `None` until the first record is written. Until then the earlier file stays as it is.
    open: Option<File>,
}

impl Log {
    pub fn replacing(path: &Path) -> io::Result<Self> {
        Ok(Self { destination: OutputFile::report(path)?, open: None })
    }

    /// Several runs may add to one file at once.
    pub fn appending(path: &Path) -> io::Result<Self> {
        OutputFile::for_appending(path).map(|destination| Self { destination, open: None })
    }

    pub fn add(
        &mut self,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(file) = &self.open {
            let mut bytes = Vec::new();
            return contents(&mut bytes).and_then(|()| append(file, &bytes));
        }
        self.open = Some(self.destination.replace(contents)?);
        Ok(())
    }
}
