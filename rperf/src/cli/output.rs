//! The flags that choose where a profile goes, and in which format.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use console::Term;
use log::{info, warn};

use crate::diagnostics;
use crate::error::{Error, Result};
use crate::output::{self, OutputFile, is_standard_output, unwritable};
use crate::profile::query::Summary;
use crate::render::{self, Format, Screen};

const RECORDING: &str = "rperf.data";

/// The rows of a terminal that the command line and the next prompt take.
const PROMPT_ROWS: usize = 2;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write FILE instead of rperf.data; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The format of FILE, or else of standard output [default: by FILE's extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Do not write rperf.data
    #[arg(long)]
    no_save: bool,
}

pub struct Outputs {
    stdout: Format,
    file: Option<Destination>,
}

struct Destination {
    name: PathBuf,
    file: OutputFile,
    format: Format,
    /// Whether the user named it, so that failing to write it is an error.
    is_required: bool,
}

impl OutputArgs {
    /// Finds out, before anything is measured, whether the results can be written.
    pub fn resolve(&self) -> Result<Outputs> {
        let outputs = match &self.output {
            None => Outputs { stdout: self.format.unwrap_or(Format::Text), file: self.recording() },
            Some(name) => {
                let format = self.format.map_or_else(|| format_by_extension(name), Ok)?;
                if name == Path::new("-") || is_standard_output(name) {
                    Outputs { stdout: format, file: None }
                } else {
                    let file = OutputFile::check(name, format == Format::Pprof)
                        .map_err(|cause| unwritable(name, &cause))?;
                    let file = Destination { name: name.clone(), file, format, is_required: true };
                    Outputs { stdout: Format::Text, file: Some(file) }
                }
            }
        };
        if outputs.stdout == Format::Pprof && Term::stdout().is_term() {
            return Err(Error::usage("a recording is binary, and standard output is a terminal")
                .hint("name a file with `-o FILE`, or choose `--format text`"));
        }
        Ok(outputs)
    }

    fn recording(&self) -> Option<Destination> {
        let name = PathBuf::from(RECORDING);
        let file = (!self.no_save).then(|| OutputFile::check(&name, true))?;
        let file = file.inspect_err(|cause| {
            warn!(
                "cannot write {RECORDING} here: {cause}; `-o FILE` keeps the recording elsewhere"
            );
        });
        Some(Destination { file: file.ok()?, name, format: Format::Pprof, is_required: false })
    }
}

impl Outputs {
    /// Whether a program will read standard output, so that nothing else may go there.
    pub fn owns_stdout(&self) -> bool {
        self.stdout != Format::Text
    }

    pub fn write(&self, summary: &Summary) -> Result<()> {
        // Neither is lost because the other failed.
        let saved = self.file.as_ref().map_or(Ok(()), |file| file.save(summary));
        saved.and(output::print(|out| self.print(summary, out)))
    }

    fn print(&self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        let terminal = Term::stdout();
        if self.stdout != Format::Text || !terminal.is_term() {
            return render::write(summary, self.stdout, out);
        }
        let (height, width) = terminal.size();
        // However much has been said, the report gets half of the screen.
        let taken = (PROMPT_ROWS + diagnostics::rows_used()).min(usize::from(height) / 2);
        let screen = Screen {
            width: width.into(),
            height: usize::from(height) - taken,
            has_colour: console::colors_enabled(),
        };
        render::write_text(summary, Some(screen), out)
    }
}

impl Destination {
    fn save(&self, summary: &Summary) -> Result<()> {
        match self.file.write(|out| render::write(summary, self.format, out)) {
            Ok(Some(size)) => info!("Wrote {} ({})", self.name.display(), render::bytes(size)),
            Ok(None) => {}
            Err(cause) if self.is_required => return Err(unwritable(&self.name, &cause)),
            Err(cause) => warn!("cannot write {}: {cause}", self.name.display()),
        }
        Ok(())
    }
}

fn format_by_extension(name: &Path) -> Result<Format> {
    let extension = name.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    Ok(match extension.as_str() {
        "txt" => Format::Text,
        "folded" => Format::Folded,
        "json" => Format::Json,
        "svg" | "html" => {
            return Err(Error::usage(format!(
                "cannot write {}: rperf has no .{extension} format",
                name.display()
            ))
            .hint(
                "write `-o FILE.folded`, and give that to a flame \
                 graph tool such as inferno or speedscope",
            ));
        }
        _ => Format::Pprof,
    })
}
