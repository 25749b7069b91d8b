//! The entries of a profile's tables.

use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use crate::base::units::{Cpu, Pid};

/// The name that `perf` gives the kernel proper.
pub const KERNEL: &str = "[kernel.kallsyms]";
pub const VDSO: &str = "[vdso]";
/// The frame that stands for the code of a KVM guest.
pub const GUEST: &str = "[guest]";
/// The only frame of a wait whose stack could not be taken.
pub const NO_STACK: &str = "[no stack]";

/// Until a profile is tidied, the frame between a wait's stack and its waker's.
pub const WOKEN_BY: &str = "[woken by]";

/// An executable, a library, the kernel, a script, or code with no file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    /// A path, or a name in brackets.
    pub path: String,
    /// In hexadecimal. Empty if it has none.
    pub build_id: String,
    pub is_kernel: bool,
    /// Added to a file offset, it gives the link-time address that a debug file uses.
    pub bias: Option<u64>,
    pub role: Role,
}

/// What a module is to a language's runtime. Each but the first has the language's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Native,
    /// The file that holds the interpreter.
    Interpreter(String),
    /// A source file. Its offsets are lines.
    Script(String),
    /// [`super::missing::MISSING`].
    Missing(String),
}

/// Whether a file's name says that it is nothing but the language's interpreter.
pub fn is_named_after(file: &str, language: &str) -> bool {
    file.trim_start_matches("lib").starts_with(&language.to_ascii_lowercase())
}

/// The name in `/proc/kallsyms` of the kernel, or of its module, that perf knows by this path.
pub fn kernel_module_name(path: &str) -> Option<String> {
    let file = path.rsplit('/').next()?;
    let module = [".ko", ".ko.gz", ".ko.xz", ".ko.zst"].iter().find_map(|it| file.strip_suffix(it));
    match module {
        Some(name) => Some(format!("[{}]", name.replace('-', "_"))),
        None if path.starts_with("[kernel.") || file.starts_with("vmlinux") => Some(KERNEL.into()),
        None => (path.starts_with('[') && path.ends_with(']')).then(|| path.into()),
    }
}

impl Module {
    /// A module of which only the name is known.
    pub fn named(path: &str, is_kernel: bool) -> Self {
        Self {
            path: path.into(),
            build_id: String::new(),
            is_kernel,
            bias: None,
            role: Role::Native,
        }
    }

    /// Whether it is a file of machine code.
    pub fn is_file(&self) -> bool {
        self.path.starts_with('/') && self.language().is_none()
    }

    /// The language of a script.
    pub fn language(&self) -> Option<&str> {
        if let Role::Script(language) = &self.role { Some(language) } else { None }
    }

    pub fn is_vdso(&self) -> bool {
        self.path == VDSO
    }

    pub fn name(&self) -> &str {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        // Ruby has paths such as `<internal:/lib/kernel_require.rb>`.
        if self.path.starts_with('<') && name != self.path {
            name.trim_end_matches('>')
        } else {
            name
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub module: ModuleId,
    /// The name as shown. Code with no symbol is `FILE+0xOFFSET`.
    pub name: String,
    /// As in the symbol table or DWARF. Empty for code with no symbol.
    pub mangled: String,
    pub source_file: String,
    /// The offset of its symbol in the module, or its first line in a script, which tells apart
    /// functions of one name. Zero for an inlined function.
    pub start: u64,
}

impl Function {
    /// A function with no symbol.
    pub fn unnamed(module: ModuleId, name: String) -> Self {
        Self { module, name, mangled: String::new(), source_file: String::new(), start: 0 }
    }
}

/// An instruction.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Location {
    pub module: ModuleId,
    pub offset: u64,
    /// The functions inlined here, innermost first, then the symbol that holds it. Never empty.
    pub lines: Vec<Line>,
}

impl Location {
    pub fn symbol(&self) -> FunctionId {
        self.lines[self.lines.len() - 1].function
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Line {
    pub function: FunctionId,
    /// Zero if it is not known.
    pub number: u32,
}

/// What a thread was doing, in a profile that is not only of CPU time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ThreadState {
    Running,
    Runnable,
    Blocked,
}

impl ThreadState {
    pub const ALL: [Self; 3] = [Self::Running, Self::Runnable, Self::Blocked];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Runnable => "runnable",
            Self::Blocked => "blocked",
        }
    }
}

/// The thread or the interrupt that ended a wait.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Waker {
    pub comm: String,
    pub pid: Pid,
    pub tid: Pid,
    /// The user's function that did it, or the interrupt's handler.
    pub site: String,
    /// Innermost first.
    pub frames: Vec<String>,
}

impl Waker {
    /// The `comm` of an interrupt, whose ids are zero.
    pub const INTERRUPT: &str = "[interrupt]";
}

/// A thread under one name, in one cgroup, in one state and with one waker.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub pid: Pid,
    pub tid: Pid,
    /// Empty if it is not known.
    pub comm: String,
    /// The `comm` of the process's main thread, if it is known and differs.
    pub process: Option<String>,
    pub cgroup: Option<String>,
    /// Its Kubernetes pod, as `NAMESPACE/NAME`.
    pub pod: Option<Box<str>>,
    pub cmdline: Option<String>,
    pub is_idle: bool,
    pub state: Option<ThreadState>,
    pub waker: Option<Box<Waker>>,
}

impl Thread {
    pub fn is_waiting(&self) -> bool {
        self.state.is_some_and(|state| state != ThreadState::Running)
    }

    pub fn new(pid: Pid, tid: Pid, comm: String) -> Self {
        Self {
            pid,
            tid,
            comm,
            process: None,
            cgroup: None,
            pod: None,
            cmdline: None,
            is_idle: false,
            state: None,
            waker: None,
        }
    }
}

/// The samples of one event, stack, thread and CPU in a slice, or in a timeline one of them.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub event: EventId,
    pub stack: StackId,
    pub thread: ThreadId,
    pub cpu: Option<PackedCpu>,
    pub count: u64,
    /// The sum of their periods.
    pub weight: u64,
    /// In a timeline, when it was taken, or when this slice's part of a wait began.
    pub offset: Option<Offset>,
}

// Samples are most of the memory of a long or a wide profile.
const _: () = assert!(size_of::<Sample>() == 32);

/// A CPU's number that takes two bytes, also in an `Option`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PackedCpu(NonZeroU16);

impl PackedCpu {
    /// `None` past 65,534. Linux has at most 8,192 CPUs.
    pub fn of(cpu: Cpu) -> Option<Self> {
        NonZeroU16::MIN.checked_add(cpu.0.try_into().ok()?).map(Self)
    }

    pub fn get(self) -> Cpu {
        Cpu((self.0.get() - 1).into())
    }
}

/// A time from the start of a slice, to a microsecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset(NonZeroU32);

impl Offset {
    /// `None` past some 71 minutes.
    pub fn of(time: Duration) -> Option<Self> {
        NonZeroU32::new(u32::try_from(time.as_micros() + 1).ok()?).map(Self)
    }

    pub fn get(self) -> Duration {
        Duration::from_micros((self.0.get() - 1).into())
    }
}

/// An index into a profile's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventId(pub u16);

/// Declares the indices into a profile's tables.
macro_rules! ids {
    ($($id:ident),*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::NoUninit)]
        pub struct $id(pub u32);
    )*};
}

ids!(ModuleId, FunctionId, LocationId, StackId, ThreadId);
