//! What is asked of DWARF, and what it answers.

use std::path::PathBuf;
use std::sync::Arc;

use crate::binary::code::CodeFile;
use crate::os::file::OpenFile;

pub type Flaw = Box<dyn std::error::Error>;

/// Where the DWARF of an object is.
pub struct DebugInfo {
    pub file: Arc<CodeFile>,
    pub companions: Companions,
}

pub struct Query {
    pub info: Arc<DebugInfo>,
    /// As the linker gave it.
    pub address: u64,
}

/// A function, and the place in it that an instruction belongs to.
#[derive(Default)]
pub struct Source {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// The function that holds an instruction, then each one inlined into the one before. Empty where
/// there is no DWARF.
pub type Sources = Vec<Source>;

pub trait Resolver {
    fn sources(&self, address: u64) -> std::result::Result<Sources, Flaw>;
}

/// Where the other parts are, or may be.
pub struct Companions {
    pub supplement: Option<OpenFile>,
    /// Where to look for a `.dwp`, and for a `.dwo` that is not where it was built.
    pub folders: Vec<PathBuf>,
    /// The name of the program or library, which its `.dwp` starts with.
    pub name: PathBuf,
    /// Who must be able to read them too.
    pub stranger: Option<u32>,
}

impl Companions {
    pub fn open(&self, paths: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = OpenFile> {
        let files = paths.filter_map(|path| OpenFile::open(&path).ok());
        files.filter(|file| file.may_serve(self.stranger))
    }
}
