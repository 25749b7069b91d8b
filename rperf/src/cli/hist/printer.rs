//! Where the intervals and the total of `rperf hist` go.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::diagnostics;
use crate::error::{Error, Result};
use crate::hist::{Ending, Heatmap, Tally};
use crate::output::{self, OutputFile, is_standard_output, unwritable};
use crate::render::hist::{self, Format, Page, Subject};

enum Sink {
    Stdout,
    /// It is replaced whole, so that a reader never sees a part.
    Replaced(PathBuf, OutputFile),
    /// It is emptied when the first page comes.
    Log(PathBuf, File),
}

pub struct Printer {
    /// With a file, standard output gets the text as well.
    sinks: Vec<(Sink, Format)>,
    has_intervals: bool,
    heatmap: Option<Heatmap>,
    total: Tally,
    is_first: bool,
}

impl Printer {
    /// Finds out, before any work is done, whether the results can be written.
    pub fn new(path: Option<&Path>, format: Option<Format>, has_intervals: bool) -> Result<Self> {
        let sinks = match path.filter(|path| *path != Path::new("-") && !is_standard_output(path)) {
            None => vec![(Sink::Stdout, format.unwrap_or(Format::Text))],
            Some(path) => {
                let format = format.unwrap_or_else(|| format_by_extension(path));
                let sink = if has_intervals && format != Format::Prometheus {
                    output::open_log(path).map(|file| Sink::Log(path.to_owned(), file))
                } else {
                    OutputFile::check(path, false).map(|file| Sink::Replaced(path.to_owned(), file))
                };
                vec![
                    (sink.map_err(|cause| unwritable(path, &cause))?, format),
                    (Sink::Stdout, Format::Text),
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

    /// Whether a program will read standard output, so that nothing else may go there.
    pub fn owns_stdout(&self) -> bool {
        matches!(self.sinks[0], (Sink::Stdout, format) if format != Format::Text)
    }

    /// Gives whether anyone is still reading.
    pub fn interval(&mut self, subject: &Subject, interval: &Tally) -> Result<bool> {
        self.total.append(interval);
        self.heatmap.iter_mut().for_each(|heatmap| heatmap.add(interval));
        if self.has_intervals { self.write(subject, Some(interval), None) } else { Ok(true) }
    }

    pub fn finish(mut self, subject: &Subject, last: &Tally, ending: &Ending) -> Result<()> {
        self.interval(subject, last)?;
        if ending.slowest.is_some()
            && matches!(self.sinks[..], [(_, Format::Csv | Format::Prometheus)])
        {
            diagnostics::note("only the text and the JSON have the slowest events");
        }
        if self.total.histograms.is_empty() && ending.open > 0 {
            diagnostics::hint(
                "nothing ended within the run; `rperf profile --off-cpu` shows what is still waiting",
            );
        } else if self.total.histograms.is_empty() {
            diagnostics::hint("no such event came in the target, or none passed the filter");
        }
        self.write(subject, None, Some(ending)).map(drop)
    }

    fn write(
        &mut self,
        subject: &Subject,
        interval: Option<&Tally>,
        ending: Option<&Ending>,
    ) -> Result<bool> {
        diagnostics::clear_progress();
        let is_first = std::mem::take(&mut self.is_first);
        let written = self.sinks.iter().map(|(sink, format)| {
            // Prometheus wants counters that only grow.
            let tally = interval.filter(|_| *format != Format::Prometheus).unwrap_or(&self.total);
            let page = Page { subject, tally, ending, heatmap: self.heatmap.as_ref(), is_first };
            let write = |out: &mut dyn Write| hist::write(&page, *format, out);
            match sink {
                Sink::Stdout => output::print_if_open(write),
                Sink::Replaced(path, file) => {
                    file.write(write).map(|_| true).map_err(|it| unwritable(path, &it))
                }
                Sink::Log(path, file) => {
                    let mut out = BufWriter::new(file);
                    (if is_first { output::empty_log(file) } else { Ok(()) })
                        .and_then(|()| write(&mut out))
                        .and_then(|()| out.flush())
                        .map(|()| true)
                        .map_err(|cause| unwritable(path, &cause))
                }
            }
        });
        // Neither is lost because the other failed.
        let written: Vec<Result<bool>> = written.collect();
        Ok(written.into_iter().collect::<Result<Vec<bool>>>()?.contains(&true))
    }
}

fn format_by_extension(path: &Path) -> Format {
    match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
        "json" | "jsonl" | "ndjson" => Format::Json,
        "csv" => Format::Csv,
        "prom" => Format::Prometheus,
        _ => Format::Text,
    }
}
