//! The flags that choose where counts go and in which layout, and the printing itself.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::{Context, Error, Result};
use crate::cli::output::{self, Log};
use crate::model::stat::counts::Counts;
use crate::os::{descriptors, locale};
use crate::view::stat::{Marks, StatLayout, TimeSpan};

/// How many intervals follow each heading.
const INTERVALS_PER_HEADING: u64 = 25;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct PrinterArgs {
    /// Print CSV, with SEP between the columns
    #[arg(short = 'x', long, value_name = "SEP", allow_hyphen_values = true)]
    field_separator: Option<String>,

    /// Print one JSON object for each row
    #[arg(short, long, conflicts_with = "field_separator")]
    json_output: bool,

    /// Write to FILE instead of standard error
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Append to FILE
    #[arg(long)]
    append: bool,

    /// Write to this descriptor
    #[arg(long, value_name = "FD", conflicts_with = "output")]
    log_fd: Option<i32>,

    /// Print numbers without thousands separators
    #[arg(long)]
    no_big_num: bool,

    #[arg(short = 'B', long, hide = true, overrides_with = "no_big_num")]
    big_num: bool,

    /// Clear the screen before each interval
    #[arg(long, requires = "interval_print")]
    interval_clear: bool,

    /// Print only the metrics, as columns
    #[arg(long)]
    pub metric_only: bool,

    /// With --topdown, print the counts too
    #[arg(long, hide = true, overrides_with = "metric_only")]
    pub no_metric_only: bool,
}

#[expect(clippy::struct_excessive_bools, reason = "they come from flags")]
pub struct StatPrinter {
    pub layout: StatLayout,
    /// Whether rows that counted nothing are left out.
    pub hide_zeros: bool,
    pub is_quiet: bool,
    pub is_metric_only: bool,
    /// The columns of the last table of metrics.
    columns: String,
    sink: StatSink,
    clear: bool,
    intervals: u64,
}

enum StatSink {
    Stderr,
    Descriptor(File),
    File { log: Log, has_heading: bool },
}

impl PrinterArgs {
    /// Whether a program will read standard error, so that nothing but counts should go there.
    pub fn owns_stderr(&self) -> bool {
        (self.field_separator.is_some() || self.json_output)
            && self.path().is_none()
            && self.log_fd.is_none_or(|fd| fd == 2)
    }

    pub fn open(&self) -> Result<StatPrinter> {
        let layout = match self.field_separator.as_deref() {
            Some("") => {
                return Err(
                    Error::usage("the separator of -x is empty").hint("write `-x,` or `-x ';'`")
                );
            }
            Some(separator) => StatLayout::Csv(separator.replace("\\t", "\t")),
            None if self.json_output => StatLayout::Json,
            None if self.no_big_num => {
                StatLayout::Text(Marks { thousands: String::new(), ..users_marks() })
            }
            None => StatLayout::Text(users_marks()),
        };
        let sink = match (self.path(), self.log_fd) {
            (Some(path), _) => {
                let open = if self.append { Log::appending } else { Log::replacing };
                let log = open(path).map_err(|cause| output::unwritable(path, &cause))?;
                StatSink::File { log, has_heading: false }
            }
            (None, Some(fd)) => {
                StatSink::Descriptor(descriptors::inherited(fd).map_err(|cause| {
                    Error::usage(format!("cannot write to descriptor {fd}: {cause}"))
                        .hint(format!("open it in the shell: `{fd}>FILE`"))
                })?)
            }
            (None, None) => StatSink::Stderr,
        };
        Ok(StatPrinter {
            layout,
            hide_zeros: false,
            is_quiet: false,
            is_metric_only: self.metric_only,
            columns: String::new(),
            sink,
            clear: self.interval_clear,
            intervals: 0,
        })
    }

    fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }
}

impl StatPrinter {
    pub fn interval(&mut self, time: Duration, counts: &Counts) -> Result<()> {
        let clear = if self.clear { CLEAR_SCREEN } else { "" };
        let has_heading = self.clear || self.intervals.is_multiple_of(INTERVALS_PER_HEADING);
        self.intervals += 1;
        let table = self.table(counts, TimeSpan::Interval(time), has_heading);
        self.print(&format!("{clear}{table}"))
    }

    /// `has_heading` is for text. A CSV of metrics has one only where its columns change.
    pub fn table(&mut self, counts: &Counts, span: TimeSpan, has_heading: bool) -> String {
        if !self.is_metric_only {
            let has_heading = has_heading && matches!(span, TimeSpan::Interval(_));
            let heading = has_heading.then(|| self.layout.interval_heading(counts));
            return heading.unwrap_or_default() + &self.layout.table(counts, span, self.hide_zeros);
        }
        let (columns, lines) = self.layout.metrics(counts, span);
        let is_new = std::mem::replace(&mut self.columns, columns.clone()) != columns;
        let is_due = has_heading && matches!(self.layout, StatLayout::Text(_));
        if is_new || is_due { columns + &lines } else { lines }
    }

    pub fn print(&mut self, text: &str) -> Result<()> {
        if self.is_quiet { Ok(()) } else { self.write(text).cannot("write the counts") }
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        match &mut self.sink {
            StatSink::Stderr => io::stderr().write_all(text.as_bytes()),
            StatSink::Descriptor(file) => file.write_all(text.as_bytes()),
            StatSink::File { log, has_heading } => log.add(|out| {
                if !std::mem::replace(has_heading, true) {
                    writeln!(
                        out,
                        "# started on {}\n",
                        jiff::Zoned::now().strftime("%a %b %e %T %Y")
                    )?;
                }
                out.write_all(text.as_bytes())
            }),
        }
    }
}

fn users_marks() -> Marks {
    locale::marks().map_or_else(Marks::plain, |[thousands, decimal]| Marks { thousands, decimal })
}
