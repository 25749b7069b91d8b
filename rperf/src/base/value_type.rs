//! The type of a function's argument or result, as far as a probe needs it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Integer {
        size: u32,
        is_signed: bool,
    },
    Pointer,
    /// `const char *`.
    String,
    Float,
    /// A structure, a union or an array, with its bytes.
    Aggregate(u64),
    Void,
}

impl ValueType {
    /// What is assumed where no type is known.
    pub const UNKNOWN: Self = Self::Integer { size: 8, is_signed: true };

    /// Whether it takes one general register.
    pub fn is_word(self) -> bool {
        matches!(self, Self::Integer { size: 1..=8, .. } | Self::Pointer | Self::String)
    }
}
