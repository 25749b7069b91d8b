//! Why a file has no unwinding table.

pub type Flaw = Box<dyn std::error::Error + Send + Sync>;
