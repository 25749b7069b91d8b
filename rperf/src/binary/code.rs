//! Code addresses as a file and an offset, which stay valid after their process has exited.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::ptr;
use std::sync::{Arc, OnceLock};

use super::jit::Jit;
use super::jit::dump::DumpedFunction;
use super::script::{Interpreter, JitFile, ScriptFunction};
use crate::base::units::{Pid, Timestamp};
use crate::model::profile::Truncation;
use crate::model::profile::missing::Missing;
use crate::os::file::OpenFile;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub code: Code,
    /// Into the file, the vDSO or the function. For other code, the address itself.
    pub offset: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// The kernel or one of its modules.
    Kernel,
    /// A kernel that is not the running one, or a module of it, by its name. It has no offsets.
    OtherKernel(Arc<str>),
    /// A BPF function, by its name.
    Bpf(Arc<str>),
    File(Arc<CodeFile>),
    Vdso,
    /// Executable memory with no file, such as a JIT's.
    Anonymous(Option<Jit>),
    /// A function of a jitdump.
    Dumped(Arc<DumpedFunction>),
    /// A KVM guest's code, which the host cannot see.
    Guest,
    /// The only frame of a stack that could not be taken.
    NoStack,
    /// The only frame of the resident pages of files.
    MappedFiles,
    /// The frame after which a wait's stack goes on with its waker's.
    WokenBy,
    /// What was mapped there is not known.
    Unknown,
    /// The frame that stands for a truncated stack's missing callers.
    Truncated(Truncation),
    /// A function that an interpreter runs. The offset is a line, or zero.
    Script(Arc<ScriptFunction>),
    /// The frame that stands for the missing frames of that language.
    Missing(&'static str, Missing),
}

impl Address {
    /// For code that has no offsets.
    pub fn of(code: Code) -> Self {
        Self { code, offset: 0 }
    }

    /// The same place in its process's jitdump, if one function was there during all that time.
    pub fn in_dump(&self, during: &RangeInclusive<Timestamp>) -> Option<Self> {
        let Code::Anonymous(Some(jit)) = &self.code else { return None };
        let (function, offset) = jit.map.dump().as_mut()?.find(self.offset, during)?;
        Some(Self { code: Code::Dumped(function), offset })
    }
}

impl Code {
    pub fn untrusted_owner(&self) -> Option<u32> {
        match self {
            Self::File(file) => file.untrusted_owner(),
            Self::Dumped(function) => function.file.opened.untrusted_owner,
            _ => None,
        }
    }

    pub fn jit(&self) -> Option<&Arc<JitFile>> {
        if let Self::File(file) = self { file.jit.get()?.as_ref() } else { None }
    }

    /// The language whose runtime has its interpreter or its builtins at `offset`.
    pub fn interpreted_at(&self, offset: u64) -> Option<&'static str> {
        let jit =
            || self.jit().filter(|it| it.builtins.get().is_some_and(|it| it.contains(&offset)));
        self.interpreter().map(|it| it.language).or_else(|| Some(jit()?.language))
    }

    pub fn interpreter(&self) -> Option<&Interpreter> {
        if let Self::File(file) = self { file.interpreter.get().map(AsRef::as_ref) } else { None }
    }
}

/// The kernel's names for executable memory that is not backed by a file of code.
const ANONYMOUS: [&[u8]; 4] = [b"//anon", b"/dev/zero", b"/anon_hugepage", b"/SYSV"];

/// `path` is the kernel's name for a mapping.
pub fn is_anonymous(path: &[u8]) -> bool {
    !path.starts_with(b"/") || ANONYMOUS.iter().any(|name| path.starts_with(name))
}

/// Whether `path` is a file in memory. A JIT maps one twice, so that no page is both writable and
/// executable.
pub fn is_shared_memory(path: &[u8]) -> bool {
    path.starts_with(b"/memfd:") || path.starts_with(b"/dev/shm/")
}

/// One version of a file of code. Equality is by identity.
#[derive(Debug)]
pub struct CodeFile {
    /// The path by which it was mapped, which may lead elsewhere by now.
    pub path: PathBuf,
    /// `None` if the file that was mapped could not be reached.
    pub opened: Option<OpenFile>,
    /// The first task that was seen to map it.
    pub mapped_by: OnceLock<Pid>,
    /// Set before its unwinding table is built, if it holds one.
    pub interpreter: OnceLock<Box<Interpreter>>,
    /// Set then too, whether or not it holds one.
    pub jit: OnceLock<Option<Arc<JitFile>>>,
}

impl CodeFile {
    pub fn new(path: PathBuf, opened: Option<OpenFile>) -> Arc<Self> {
        let (mapped_by, interpreter, jit) = Default::default();
        Arc::new(Self { path, opened, mapped_by, interpreter, jit })
    }

    pub fn untrusted_owner(&self) -> Option<u32> {
        self.opened.as_ref()?.untrusted_owner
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
