//! How to get from a frame to its caller's, at one instruction.

use bytemuck::{Pod, Zeroable};

/// The values of [`Rule::kind`].
pub mod kind {
    /// Nothing is known of the code. It may keep a frame pointer.
    pub const NONE: u8 = 0;
    /// An ordinary frame, described by the rule's other fields.
    pub const FRAME: u8 = 1;
    /// Entry code, which has no caller.
    pub const ENTRY: u8 = 2;
    /// The trampoline to which a signal handler returns.
    pub const SIGNAL: u8 = 3;
    /// Code with no rule that is known to keep no frame pointer. The register holds a caller's.
    pub const UNLINKED: u8 = 4;
    /// The code after `clone`: entry code in the child, and a [`FRAME`] in the parent.
    pub const CLONE: u8 = 5;
    /// The code's CFI has a form that a rule cannot hold.
    pub const UNSUPPORTED: u8 = 6;
    /// The code to which a fiber's first function returns. It has no caller.
    pub const FIBER_EXIT: u8 = 7;
    /// Go's `systemstack`, on the thread's stack: as [`FRAME`], from where the goroutine left off.
    /// `addend` is the offset of the thread's `curg`.
    pub const GO_SYSTEM: u8 = 8;
    /// Go's `morestack`, on the thread's stack. Its caller is where the goroutine left off, whose
    /// link register is at the offset `index` in the goroutine.
    pub const GO_GROWTH: u8 = 9;
    /// Go's `asmcgocall`: as [`FRAME`], on the stack of the goroutine that is saved at `index` from the
    /// stack pointer, at the depth that is saved at `scale`.
    pub const GO_CGO: u8 = 10;
    /// A JIT's builtins, whose frames its runtime's own rules pass. Without those, as [`NONE`].
    pub const BUILTIN: u8 = 11;
}

/// The values of [`Saved::how`].
pub mod how {
    /// The register still holds the value.
    pub const UNCHANGED: u8 = 0;
    /// The value is in memory, at `offset` from the caller's stack pointer.
    pub const IN_FRAME: u8 = 1;
    /// The value is in memory, at `offset` from `register`.
    pub const AT_REGISTER: u8 = 2;
    /// The value is in `register`.
    pub const IN_REGISTER: u8 = 3;
    /// The value cannot be recovered.
    pub const LOST: u8 = 4;
}

/// Where one of the caller's values is.
#[repr(C, packed(2))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Saved {
    /// One of [`how`].
    pub how: u8,
    /// See [`how`].
    pub register: u8,
    /// See [`how`].
    pub offset: i32,
}

impl Saved {
    /// [`how::UNCHANGED`].
    pub const UNCHANGED: Self = Self { how: how::UNCHANGED, register: 0, offset: 0 };
    /// [`how::LOST`].
    pub const LOST: Self = Self { how: how::LOST, register: 0, offset: 0 };

    /// [`how::IN_FRAME`].
    #[must_use]
    pub const fn in_frame(offset: i32) -> Self {
        Self { how: how::IN_FRAME, register: 0, offset }
    }

    /// [`how::IN_REGISTER`].
    #[must_use]
    pub const fn in_register(register: u8) -> Self {
        Self { how: how::IN_REGISTER, register, offset: 0 }
    }
}

/// The caller's stack pointer is `register + index * scale + offset`. If `is_indirect`, it is
/// the word at that address, plus `addend`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[expect(missing_docs, reason = "the fields are explained together")]
pub struct Rule {
    /// One of [`kind`].
    pub kind: u8,
    pub register: u8,
    pub index: u8,
    pub scale: u8,
    pub offset: i32,
    pub addend: i32,
    pub is_indirect: u8,
    /// One if the function has saved any register besides these, whose value is then lost.
    pub saves_others: u8,
    pub return_address: Saved,
    pub fp: Saved,
    /// See [`super::architecture::Architecture::base`].
    pub base: Saved,
}

/// The rule for code about which nothing is known.
pub const NO_RULE: Rule = Rule::of_kind(kind::NONE);

impl Rule {
    /// A rule with nothing but its kind.
    #[must_use]
    pub const fn of_kind(kind: u8) -> Self {
        Self { kind, ..bytemuck::zeroed() }
    }

    /// A rule for a frame that ends at `offset` from `register`, and has saved nothing else.
    #[must_use]
    pub const fn frame(register: u8, offset: i32, return_address: Saved) -> Self {
        Self { register, offset, return_address, ..Self::of_kind(kind::FRAME) }
    }
}
