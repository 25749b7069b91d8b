//! The flags that choose where a profile goes, and in which format.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use console::Term;
use log::{info, warn};

use super::extension;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::progress::Busy;
use crate::cli::output::{
    self, Checkpoints, FAILED, OutputFile, is_standard_output, periods, unwritable,
};
use crate::collect::import;
use crate::measure::target::Streams;
use crate::model::format::pprof;
use crate::model::profile::Profile;
use crate::model::query::filter::Filter;
use crate::model::query::summary::Summary;
use crate::runtime::hints;
use crate::view::{self, Format, Layout, TerminalSize};

pub const RECORDING: &str = "rperf.data";
pub const PERFS: &str = "perf.data";

/// The most concurrent runs that can each have a recording with a default name.
const MOST_RUNS: usize = 64;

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

/// The formats of results that are not profiles.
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
        let by_name = || extension::format_of(name, Format::extensions);
        Self::named(name, format.map_or_else(by_name, |it| Ok(Some(it)))?.unwrap_or(Format::Pprof))
    }

    /// The outputs for saving from the terminal interface, which has standard output.
    pub fn of_file(name: &Path) -> Result<Self> {
        Some(Self::new(Some(name), None, None)?).filter(|it| it.file.is_some()).ok_or_else(|| {
            Error::usage("standard output is the screen").hint("give the name of a file")
        })
    }

    pub fn recording(name: Option<&Path>) -> Result<Self> {
        let Some(name) = name else {
            let file = Destination::unnamed(RECORDING, true);
            let file = file.map_err(|cause| unwritable(RECORDING.as_ref(), &cause))?;
            return Ok(Self { stdout: Format::Text, file: Some(file) });
        };
        let hint = "`record` writes only recordings, such as run.data; `rperf profile -o` and \
                    `rperf report -o` write the other formats";
        extension::format_of::<Format>(name, |_| &[]).map_err(|error| error.hint(hint))?;
        Self::named(name, Format::Pprof)
    }

    fn named(name: &Path, format: Format) -> Result<Self> {
        if name == Path::new("-") || is_standard_output(name) {
            return Self { stdout: format, file: None }.checked();
        }
        let open = if format == Format::Pprof { OutputFile::recording } else { OutputFile::report };
        let file = open(name).map_err(|cause| unwritable(name, &cause))?;
        let file = Destination { name: name.to_owned(), file, format, is_required: true };
        Ok(Self { stdout: Format::Text, file: Some(file) })
    }

    /// Refuses to write over a file that is to be read.
    pub fn spare_inputs(&self, inputs: &[PathBuf]) -> Result<()> {
        let Some(output) = &self.file else { return Ok(()) };
        let files = inputs.iter().flat_map(|input| match periods::list(input) {
            Ok(periods) => periods.into_iter().map(|(_, path)| path).collect(),
            Err(_) if input == Path::new("-") => vec!["/dev/stdin".into()],
            Err(_) => vec![input.clone()],
        });
        files.into_iter().find(|file| output.file.would_displace(file)).map_or(Ok(()), |input| {
            let (name, input) = (output.name.display(), input.display());
            Err(Error::usage(format!("cannot write {name}: that would replace the input, {input}"))
                .hint("give the output another name"))
        })
    }

    /// Keeps a command that failed at once from replacing a good recording.
    pub fn spare_earlier_profile(&mut self, profile: &Profile) -> Result<()> {
        self.spare_earlier_if(profile.header.failed_at_once)
    }

    pub fn spare_earlier_if(&mut self, failed_at_once: bool) -> Result<()> {
        let is_at_risk = |it: &&mut Destination| {
            failed_at_once
                && it.file.earlier().is_some_and(|earlier| !import::failed_at_once(&earlier))
        };
        let Some(output) = self.file.as_mut().filter(is_at_risk) else { return Ok(()) };
        warn!("the command failed at once, so {} stays as it was", output.name.display());
        output.name.add_extension(FAILED);
        output.file = output.file.beside(FAILED).map_err(|it| unwritable(&output.name, &it))?;
        Ok(())
    }

    /// The file's name, or `-`.
    pub fn name(&self) -> &Path {
        self.file.as_ref().map_or("-".as_ref(), |file| &file.name)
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

    /// Applies the view's filters to the profile itself, for the formats that hold stacks and not
    /// rows.
    pub fn narrow(&self, profile: &mut Profile, filter: &Filter, time: Option<&Range<Duration>>) {
        if self.formats().any(Format::is_of_stacks) {
            profile.keep_only(filter);
        }
        if let Some(time) = time.filter(|_| self.has(Format::Pprof)) {
            profile.start_at(time);
        }
    }

    /// There is a summary for each event.
    pub fn write(&self, summaries: &[Summary], layout: &Layout) -> Result<()> {
        if summaries.len() > 1 && self.formats().any(Format::is_of_one_event) {
            let name = &summaries[0].event.name;
            diagnostics::note(format_args!(
                "that format holds one event, here {name}; `rperf report --event` chooses another"
            ));
        }
        if self.has(Format::Firefox) && !summaries[0].profile.has_timeline() {
            diagnostics::note(
                "these samples have only their time slices; `record --timeline` keeps their times",
            );
        }
        if !layout.is_of_processes {
            hints::of(&summaries[0]).into_iter().for_each(diagnostics::hint);
        }
        self.write_with(
            |format, out| view::write(summaries, layout, format, out),
            |out| self.print(summaries, layout, out),
        )
    }

    /// Prints no report.
    pub fn save(&self, summaries: &[Summary], layout: &Layout) -> Result<()> {
        let save = |format, out: &mut dyn Write| view::write(summaries, layout, format, out);
        self.write_with(save, |_| Ok(()))
    }

    /// `save` writes the file, if there is one, and `print` standard output.
    pub fn write_with(
        &self,
        save: impl Fn(Format, &mut dyn Write) -> io::Result<()>,
        print: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        // Write both before reporting a failure of either.
        self.file.as_ref().map_or(Ok(()), |file| file.save(save)).and(output::print(print))
    }

    /// Prints no report. Gives the size of the file, if it is a regular one.
    pub fn write_recording(&self, profile: &Profile) -> Result<Option<u64>> {
        self.write_bytes(|out| pprof::write(profile, out))
    }

    /// The same, for a recording in any format.
    pub fn write_bytes(
        &self,
        write: impl Fn(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Option<u64>> {
        let _writing = Busy::with(format!("Writing {}", self.name().display()));
        match &self.file {
            Some(it) => it.file.write(write).map_err(|cause| unwritable(&it.name, &cause)),
            None if output::print_if_open(write)? => Ok(None),
            None => Err(unwritable(Path::new("-"), &io::ErrorKind::BrokenPipe.into())),
        }
    }

    fn print(&self, summaries: &[Summary], layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
        let terminal = Term::stdout();
        if self.stdout != Format::Text || !terminal.is_term() || !layout.fits_screen {
            return view::write(summaries, layout, self.stdout, out);
        }
        // Its header has the totals of the others.
        let first = summaries.iter().position(|it| !it.shown.is_empty()).unwrap_or(0);
        let summaries =
            if summaries[0].profile.is_of_memory() { &summaries[first..=first] } else { summaries };
        let (height, width) = terminal.size();
        // However many messages there were, the report gets half of the screen.
        let taken = (PROMPT_ROWS + diagnostics::rows_used()).min(usize::from(height) / 2);
        let screen = TerminalSize {
            width: width.into(),
            height: (usize::from(height) - taken) / summaries.len(),
            has_colour: console::colors_enabled(),
        };
        view::write_text(summaries, layout, Some(screen), out)
    }
}

impl Destination {
    fn by_default(name: &str) -> Option<Self> {
        let tell = |cause: &io::Error| {
            warn!("cannot write {name} here: {cause}; `-o FILE` keeps the recording elsewhere");
        };
        Self::unnamed(name, false).inspect_err(tell).ok()
    }

    /// A recording under its `usual` name, with a number added if other runs are writing that.
    fn unnamed(usual: &str, is_required: bool) -> io::Result<Self> {
        let (mut name, mut runs) = (PathBuf::from(usual), 1);
        let file = loop {
            match OutputFile::recording(&name) {
                Err(cause) if cause.kind() == io::ErrorKind::ResourceBusy && runs < MOST_RUNS => {
                    runs += 1;
                    name = format!("{usual}.{runs}").into();
                }
                file => break file?,
            }
        };
        if runs > 1 {
            warn!("another rperf is writing {usual}, so this one writes {}", name.display());
        }
        Ok(Self { name, file, format: Format::Pprof, is_required })
    }

    fn save(&self, contents: impl Fn(Format, &mut dyn Write) -> io::Result<()>) -> Result<()> {
        let writing = Busy::with(format!("Writing {}", self.name.display()));
        let written = self.file.write(|out| contents(self.format, out));
        drop(writing);
        match written {
            Ok(Some(size)) => {
                let (name, size) = (self.name.to_string_lossy(), crate::base::text::bytes(size));
                // The name may be a misspelling of one that chooses another format.
                let is_surprise = self.format == Format::Pprof && !name.contains(".data");
                info!("Wrote {name} ({size}){}", if is_surprise { ", a recording" } else { "" });
            }
            Ok(None) => {}
            Err(cause) if self.is_required => return Err(unwritable(&self.name, &cause)),
            Err(cause) => warn!("cannot write {}: {cause}", self.name.display()),
        }
        Ok(())
    }
}

/// For a recording of samples, whose name may promise what it is not.
pub fn note_if_named_as_perfs(name: &Path) {
    if name.ends_with(PERFS) {
        diagnostics::note(
            "whatever its name, the file is in pprof's format, which perf cannot read; `rperf script` \
             prints perf's text",
        );
    }
}
