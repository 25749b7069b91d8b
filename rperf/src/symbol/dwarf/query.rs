//! Queries to DWARF, and their answers.

use std::path::PathBuf;
use std::sync::Arc;

use crate::binary::code::CodeFile;
use crate::os::file::OpenFile;

pub type DwarfError = Box<dyn std::error::Error>;

/// Where the DWARF of an object is.
pub struct DebugInfo {
    pub file: Arc<CodeFile>,
    pub companions: Companions,
}

pub struct DwarfQuery {
    pub info: Arc<DebugInfo>,
    /// A link-time address.
    pub address: u64,
}

/// One frame of an instruction's inlining chain: a function, a file and a line.
#[derive(Default)]
pub struct SourceFrame {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// The function that holds an instruction, then each one inlined into the one before. Empty where
/// there is no DWARF.
pub type SourceFrames = Vec<SourceFrame>;

pub trait DwarfResolver {
    fn sources(&self, address: u64) -> std::result::Result<SourceFrames, DwarfError>;
}

/// Where to find the other files of split DWARF.
pub struct Companions {
    pub supplement: Option<OpenFile>,
    /// Where to look for a `.dwp`, and for a `.dwo` that is not where it was built.
    pub folders: Vec<PathBuf>,
    /// The name of the program or library, which its `.dwp` starts with.
    pub name: PathBuf,
    /// An untrusted owner must be able to read these files too.
    pub untrusted_owner: Option<u32>,
}

impl Companions {
    pub fn open(&self, paths: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = OpenFile> {
        let files = paths.filter_map(|path| OpenFile::open(&path).ok());
        files.filter(|file| file.may_serve(self.untrusted_owner))
    }
}
