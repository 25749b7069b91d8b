//! What `rperf doctor` has found.

use serde::Serialize;

#[derive(Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub works: bool,
    pub found: String,
    pub remedy: Option<String>,
}
