//! What `rperf annotate --format json` gives for a function.

use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
pub struct Annotation {
    pub symbol: String,
    pub dso: String,
    pub percent: f64,
    pub samples: u64,
    pub newer_sources: Vec<String>,
    pub lines: Vec<Line>,
    pub instructions: Vec<Instruction>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Instruction {
    pub address: String,
    pub code: String,
    pub text: String,
    pub target: Option<String>,
    pub percent: f64,
    pub samples: u64,
    pub lines: Vec<Line>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Line {
    pub srcfile: String,
    #[serde(rename = "line")]
    pub number: u32,
    pub inlined: Option<String>,
    pub text: Option<String>,
}

impl Annotation {
    /// The first function's.
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        let mut all: serde_json::Value = serde_json::from_str(json).unwrap();
        serde_json::from_value(all["functions"][0].take()).unwrap()
    }

    pub fn targets(&self) -> Vec<&str> {
        self.instructions.iter().filter_map(|it| it.target.as_deref()).collect()
    }
}
