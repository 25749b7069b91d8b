//! `-o` and `--format`, for a command that has only these two formats.

use std::path::Path;

use super::extension;
use crate::base::error::Result;
use crate::cli::output::is_standard_output;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum TextOrJson {
    Text,
    #[value(alias = "jsonl")]
    Json,
}

impl TextOrJson {
    /// The file, unless it is standard output, and the format.
    pub fn choose(path: Option<&Path>, format: Option<Self>) -> Result<(Option<&Path>, Self)> {
        let path = path.filter(|path| *path != Path::new("-") && !is_standard_output(path));
        let by_name =
            path.filter(|_| format.is_none()).map(|it| extension::format_of(it, Self::extensions));
        Ok((path, format.or(by_name.transpose()?.flatten()).unwrap_or(Self::Text)))
    }

    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Text => &["txt", "text", "log"],
            Self::Json => &["json", "jsonl", "ndjson"],
        }
    }
}
