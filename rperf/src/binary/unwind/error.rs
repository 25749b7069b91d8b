//! Why a file has no unwinding table.

pub type TableError = Box<dyn std::error::Error + Send + Sync>;
