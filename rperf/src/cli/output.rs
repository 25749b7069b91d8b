//! The flags that choose where a profile goes, and in which format.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use console::Term;
use log::{info, warn};

use crate::diagnostics;
use crate::error::{Error, Result};
use crate::output::{self, Checkpoints, OutputFile, is_standard_output, unwritable};
use crate::profile::query::Summary;
use crate::profile::{Profile, pprof};
use crate::render::{self, Format, Layout, Screen};
use crate::target::Streams;

pub const RECORDING: &str = "rperf.data";

/// The rows of a terminal that the command line and the next prompt take.
const PROMPT_ROWS: usize = 2;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct FormatArgs {
    /// Write FILE, such as profile.html or flame.svg; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The format of FILE, or else of standard output [default: by FILE's extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

/// For results that are no profile.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PlainFormat {
    Text,
    Json,
}

pub struct Outputs {
    pub stdout: Format,
    file: Option<Destination>,
}

struct Destination {
    name: PathBuf,
    file: OutputFile,
    format: Format,
    /// Whether the user named it, so that failing to write it is an error.
    is_required: bool,
}

impl FormatArgs {
    pub fn is_given(&self) -> bool {
        self.output.is_some() || self.format.is_some()
    }

    /// Finds out, before any work is done, whether the results can be written. Without `-o`, the
    /// recording is saved as `recording`.
    pub fn resolve(&self, recording: Option<&str>) -> Result<Outputs> {
        Outputs::new(self.output.as_deref(), self.format, recording)
    }
}

impl Outputs {
    pub fn new(
        name: Option<&Path>,
        format: Option<Format>,
        recording: Option<&str>,
    ) -> Result<Self> {
        let Some(name) = name else {
            let file = recording.and_then(Destination::by_default);
            return Self { stdout: format.unwrap_or(Format::Text), file }.checked();
        };
        Self::named(name, format.unwrap_or_else(|| format_by_extension(name)))
    }

    /// Standard output is taken.
    pub fn of_file(name: &Path) -> Result<Self> {
        Some(Self::new(Some(name), None, None)?).filter(|it| it.file.is_some()).ok_or_else(|| {
            Error::usage("standard output is the screen").hint("give the name of a file")
        })
    }

    pub fn recording(name: &Path) -> Result<Self> {
        Self::named(name, Format::Pprof)
    }

    fn named(name: &Path, format: Format) -> Result<Self> {
        if name == Path::new("-") || is_standard_output(name) {
            return Self { stdout: format, file: None }.checked();
        }
        let file = OutputFile::check(name, format == Format::Pprof)
            .map_err(|cause| unwritable(name, &cause))?;
        let file = Destination { name: name.to_owned(), file, format, is_required: true };
        Ok(Self { stdout: Format::Text, file: Some(file) })
    }

    fn checked(self) -> Result<Self> {
        if self.stdout == Format::Pprof && Term::stdout().is_term() {
            return Err(Error::usage("a recording is binary, and standard output is a terminal")
                .hint("name a file with `-o FILE`, or choose `--format text`"));
        }
        Ok(self)
    }

    /// If a program will read standard output, nothing else may go there.
    pub fn streams(&self) -> Streams {
        Streams::unless(self.stdout != Format::Text)
    }

    pub fn checkpoints(&self) -> Option<Checkpoints> {
        let recording = self.file.as_ref().filter(|it| it.file.is_recording())?;
        Some(Checkpoints::new(recording.file.clone()))
    }

    pub fn formats(&self) -> impl Iterator<Item = Format> {
        [self.stdout].into_iter().chain(self.file.as_ref().map(|file| file.format))
    }

    pub fn has(&self, format: Format) -> bool {
        self.formats().any(|own| own == format)
    }

    /// There is a summary for each event.
    pub fn write(&self, summaries: &[Summary], layout: &Layout) -> Result<()> {
        if summaries.len() > 1 && (self.has(Format::Folded) || self.has(Format::Svg)) {
            let name = &summaries[0].event.name;
            diagnostics::note(format_args!(
                "that format holds one event, here {name}; `rperf report --event` chooses another"
            ));
        }
        summaries[0].remedies().into_iter().for_each(diagnostics::hint);
        self.write_with(
            |format, out| render::write(summaries, layout, format, out),
            |out| self.print(summaries, layout, out),
        )
    }

    /// Prints no report.
    pub fn save(&self, summaries: &[Summary], layout: &Layout) -> Result<()> {
        let save = |format, out: &mut dyn Write| render::write(summaries, layout, format, out);
        self.write_with(save, |_| Ok(()))
    }

    /// `save` writes the file, if there is one, and `print` standard output.
    pub fn write_with(
        &self,
        save: impl Fn(Format, &mut dyn Write) -> io::Result<()>,
        print: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        // Neither is lost because the other failed.
        self.file.as_ref().map_or(Ok(()), |file| file.save(save)).and(output::print(print))
    }

    /// Prints no report. Gives the size of the file, if it is a regular one.
    pub fn write_recording(&self, profile: &Profile) -> Result<Option<u64>> {
        let write = |out: &mut dyn Write| pprof::write(profile, out);
        match &self.file {
            Some(it) => it.file.write(write).map_err(|cause| unwritable(&it.name, &cause)),
            None if output::print_if_open(write)? => Ok(None),
            None => Err(unwritable(Path::new("-"), &io::ErrorKind::BrokenPipe.into())),
        }
    }

    fn print(&self, summaries: &[Summary], layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
        let terminal = Term::stdout();
        if self.stdout != Format::Text || !terminal.is_term() || !layout.fits_screen {
            return render::write(summaries, layout, self.stdout, out);
        }
        let (height, width) = terminal.size();
        // However much has been said, the report gets half of the screen.
        let taken = (PROMPT_ROWS + diagnostics::rows_used()).min(usize::from(height) / 2);
        let screen = Screen {
            width: width.into(),
            height: (usize::from(height) - taken) / summaries.len(),
            has_colour: console::colors_enabled(),
        };
        render::write_text(summaries, layout, Some(screen), out)
    }
}

impl Destination {
    fn by_default(name: &str) -> Option<Self> {
        let file = OutputFile::check(name.as_ref(), true).inspect_err(|cause| {
            warn!("cannot write {name} here: {cause}; `-o FILE` keeps the recording elsewhere");
        });
        Some(Self {
            file: file.ok()?,
            name: name.into(),
            format: Format::Pprof,
            is_required: false,
        })
    }

    fn save(&self, contents: impl Fn(Format, &mut dyn Write) -> io::Result<()>) -> Result<()> {
        match self.file.write(|out| contents(self.format, out)) {
            Ok(Some(size)) => info!("Wrote {} ({})", self.name.display(), crate::text::bytes(size)),
            Ok(None) => {}
            Err(cause) if self.is_required => return Err(unwritable(&self.name, &cause)),
            Err(cause) => warn!("cannot write {}: {cause}", self.name.display()),
        }
        Ok(())
    }
}

fn format_by_extension(name: &Path) -> Format {
    let extension = name.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    match extension.as_str() {
        "txt" => Format::Text,
        "folded" => Format::Folded,
        "json" => Format::Json,
        "html" | "htm" => Format::Html,
        "svg" => Format::Svg,
        _ => Format::Pprof,
    }
}
