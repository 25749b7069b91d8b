//! Places in code, told in a way that holds after their process has gone.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::ptr;
use std::sync::Arc;

use super::jit::Jit;
use crate::model::profile::Cut;
use crate::os::file::OpenFile;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub code: Code,
    /// Into the file, the vDSO or the BPF function. For other code, the address itself.
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// The kernel or one of its modules.
    Kernel,
    /// A BPF function, by its name.
    Bpf(Arc<str>),
    File(Arc<CodeFile>),
    Vdso,
    /// Executable memory with no file, such as a JIT's.
    Anonymous(Option<Jit>),
    /// That of a KVM guest, which the host does not see.
    Guest,
    /// Stands for all frames of a stack that could not be taken.
    NoStack,
    /// What was mapped there is not known.
    Unknown,
    /// Stands for the callers that a stack lacks.
    Truncated(Cut),
}

impl Address {
    /// For code that has no offsets.
    pub fn of(code: Code) -> Self {
        Self { code, offset: 0 }
    }
}

impl Code {
    pub fn stranger(&self) -> Option<u32> {
        if let Self::File(file) = self { file.stranger() } else { None }
    }
}

/// The kernel's names for executable memory that no file of code lies behind.
const ANONYMOUS: [&[u8]; 4] = [b"//anon", b"/dev/zero", b"/anon_hugepage", b"/SYSV"];

/// `path` is the kernel's name for a mapping.
pub fn is_anonymous(path: &[u8]) -> bool {
    !path.starts_with(b"/") || ANONYMOUS.iter().any(|name| path.starts_with(name))
}

/// Whether it names a file in memory. A JIT maps one twice, so that no page is both written and run.
pub fn is_shared_memory(path: &[u8]) -> bool {
    path.starts_with(b"/memfd:") || path.starts_with(b"/dev/shm/")
}

/// One version of a file that holds code. Two are equal only if they are the same value.
#[derive(Debug)]
pub struct CodeFile {
    /// The path by which it was mapped, which may lead elsewhere by now.
    pub path: PathBuf,
    /// `None` if the file that was mapped could not be reached.
    pub opened: Option<OpenFile>,
}

impl CodeFile {
    pub fn stranger(&self) -> Option<u32> {
        self.opened.as_ref()?.stranger
    }
}

impl PartialEq for CodeFile {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for CodeFile {}

impl Hash for CodeFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}
