//! What a target runs.

use std::path::PathBuf;

use crate::base::units::Pid;

#[derive(Default)]
pub struct Programs {
    pub processes: Vec<Pid>,
    /// The program of the launched command.
    pub launched: Option<PathBuf>,
}
