//! Where the intervals and the total of `rperf hist` go.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::flags::extension;
use crate::cli::output::{self, Log, OutputFile, is_standard_output, unwritable};
use crate::model::hist::heatmap::Heatmap;
use crate::model::hist::tally::{FinalResults, Tally};
use crate::view::hist::{self, HistFormat, HistReport, HistRun};

enum HistSink {
    Stdout,
    /// A file that is replaced whole, so that a reader never sees a part.
    Replaced(PathBuf, OutputFile),
    Log(PathBuf, Log),
}

pub struct HistPrinter {
    /// With a file, standard output gets the text as well.
    sinks: Vec<(HistSink, HistFormat)>,
    has_intervals: bool,
    heatmap: Option<Heatmap>,
    total: Tally,
    is_first: bool,
}

impl HistPrinter {
    /// Finds out, before any work is done, whether the results can be written.
    pub fn new(
        path: Option<&Path>,
        format: Option<HistFormat>,
        has_intervals: bool,
    ) -> Result<Self> {
        let sinks = match path.filter(|path| *path != Path::new("-") && !is_standard_output(path)) {
            None => vec![(HistSink::Stdout, format.unwrap_or(HistFormat::Text))],
            Some(path) => {
                let by_name = || extension::format_of(path, HistFormat::extensions);
                let format =
                    format.map_or_else(by_name, |it| Ok(Some(it)))?.unwrap_or(HistFormat::Text);
                let sink = if has_intervals && format != HistFormat::Prometheus {
                    Log::replacing(path).map(|file| HistSink::Log(path.to_owned(), file))
                } else {
                    OutputFile::report(path).map(|file| HistSink::Replaced(path.to_owned(), file))
                };
                vec![
                    (sink.map_err(|cause| unwritable(path, &cause))?, format),
                    (HistSink::Stdout, HistFormat::Text),
                ]
            }
        };
        Ok(Self { sinks, has_intervals, heatmap: None, total: Tally::default(), is_first: true })
    }

    pub fn draw(&mut self, heatmap: Heatmap) -> Result<()> {
        if self.owns_stdout() {
            return Err(Error::usage("only the text has a heatmap")
                .hint("for the figures over time, give `-I MS` in its place"));
        }
        self.heatmap = Some(heatmap);
        Ok(())
    }

    pub fn shows_stacks(&self) -> bool {
        !matches!(self.sinks[..], [(_, HistFormat::Csv | HistFormat::Prometheus)])
    }

    pub fn check_for_slowest(&self) -> Result<()> {
        if !self.shows_stacks() {
            return Err(Error::usage("only the text and the JSON have the events of `--over`")
                .hint(
                    "give `--format json`, or write the file with `-o` and read them in the text",
                ));
        }
        Ok(())
    }

    /// Whether a program will read standard output, so that nothing else may go there.
    pub fn owns_stdout(&self) -> bool {
        matches!(self.sinks[0], (HistSink::Stdout, format) if format != HistFormat::Text)
    }

    /// Writes an interval, and says whether anyone is still reading.
    pub fn interval(&mut self, subject: &HistRun, interval: &Tally) -> Result<bool> {
        self.total.append(interval);
        self.heatmap.iter_mut().for_each(|heatmap| heatmap.add(interval));
        if self.has_intervals { self.write(subject, Some(interval), None) } else { Ok(true) }
    }

    pub fn finish(mut self, subject: &HistRun, last: &Tally, ending: &FinalResults) -> Result<()> {
        self.interval(subject, last)?;
        if self.total.histograms.is_empty() && (ending.open > 0 || !ending.open_waits.is_empty()) {
            diagnostics::hint("nothing ended within the run");
        } else if self.total.histograms.is_empty() {
            diagnostics::hint("the event never fired in the target, or none passed the filter");
        }
        self.write(subject, None, Some(ending)).map(drop)
    }

    fn write(
        &mut self,
        subject: &HistRun,
        interval: Option<&Tally>,
        ending: Option<&FinalResults>,
    ) -> Result<bool> {
        diagnostics::clear_progress();
        let is_first = std::mem::take(&mut self.is_first);
        let written = self.sinks.iter_mut().map(|(sink, format)| {
            // Prometheus wants counters that only grow.
            let tally =
                interval.filter(|_| *format != HistFormat::Prometheus).unwrap_or(&self.total);
            let page =
                HistReport { subject, tally, ending, heatmap: self.heatmap.as_ref(), is_first };
            let write = |out: &mut dyn Write| hist::write(&page, *format, out);
            match sink {
                HistSink::Stdout => output::print_if_open(write),
                HistSink::Replaced(path, file) => {
                    file.write(write).map(|_| true).map_err(|it| unwritable(path, &it))
                }
                HistSink::Log(path, log) => {
                    log.add(write).map(|()| true).map_err(|it| unwritable(path, &it))
                }
            }
        });
        // Write to all sinks before reporting a failure of one.
        let written: Vec<Result<bool>> = written.collect();
        Ok(written.into_iter().collect::<Result<Vec<bool>>>()?.contains(&true))
    }
}
