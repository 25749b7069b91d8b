//! What one kind of histogram measures.

#[derive(Clone)]
pub struct Series {
    /// The series' number in the kernel programs.
    pub number: u32,
    pub name: String,
    pub measure: Measure,
    /// The names of the fields of its key.
    pub key_names: Vec<String>,
    pub has_errors: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Duration,
    /// The time between hits.
    Gap,
    Field,
}

impl Measure {
    pub fn is_time(self) -> bool {
        self != Self::Field
    }
}
