//! For people: a header, the hottest lines, and the instructions between their lines.

use std::io::{self, Write};
use std::path::Path;

use super::skid;
use crate::annotate::{Annotation, Row};
use crate::profile::excerpt::SourceLine;
use crate::profile::query::{Amount, Summary};
use crate::render::palette::Palette;
use crate::render::{count, printable};

/// The summary has at most so many lines, each with at least this percent.
const MOST_HOT_LINES: usize = 10;
const HOT: f64 = 0.5;

#[expect(clippy::struct_excessive_bools, reason = "each part is chosen by itself")]
pub struct Parts {
    pub source: bool,
    pub samples: bool,
    pub raw_code: bool,
    /// Whether an instruction that has samples is followed by its line.
    pub places: bool,
    pub full_paths: bool,
    pub colour: bool,
}

struct Printer<'a> {
    annotation: &'a Annotation<'a>,
    parts: &'a Parts,
    palette: Palette,
}

pub fn write_text(
    summary: &Summary,
    annotations: &[Annotation],
    parts: &Parts,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (index, annotation) in annotations.iter().enumerate() {
        let printer = Printer { annotation, parts, palette: Palette::new(parts.colour) };
        if index > 0 {
            writeln!(out)?;
        }
        printer.header(summary, out)?;
        printer.hottest_lines(out)?;
        printer.listing(out)?;
    }
    Ok(())
}

impl Printer<'_> {
    fn header(&self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        let Annotation { name, excerpt, amount, sources, .. } = self.annotation;
        let files = |paths: &[String]| {
            let more = match paths.len().checked_sub(1)? {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            Some(format!("{}{more}", paths[0]))
        };
        let samples = format!(
            "{} of {}, {:.2}% of all; they are 100% here",
            count(amount.samples),
            summary.event.name,
            amount.percent_of(summary.total)
        );
        let no_lines =
            excerpt.spans.is_empty().then(|| "none, for want of debug information".to_owned());
        let lines = [
            ("Symbol:", Some(format!("{name} in {}", excerpt.module.path))),
            ("Samples:", Some(samples)),
            ("Skid:", skid(summary).map(str::to_owned)),
            ("Lines:", no_lines),
            ("Source:", files(&sources.missing).map(|it| format!("cannot read {it}"))),
            (
                "Source:",
                files(&sources.newer)
                    .map(|it| format!("{it}: newer than the build, so its text may not fit")),
            ),
        ];
        for (label, text) in lines.into_iter().filter_map(|(label, text)| Some((label, text?))) {
            writeln!(
                out,
                "{} {}",
                self.palette.faint.apply_to(format!("# {label:8}")),
                printable(&text)
            )?;
        }
        Ok(())
    }

    fn hottest_lines(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut lines = self.annotation.hottest_lines();
        lines.retain(|(.., amount)| amount.percent_of(self.annotation.amount) >= HOT);
        lines.truncate(MOST_HOT_LINES);
        if !lines.is_empty() {
            writeln!(out, "\n{}", self.palette.heading.apply_to("# Hottest lines"))?;
        }
        for (line, is_inlined, amount) in lines {
            writeln!(out, "{}  {}", self.figures(amount), self.source(line, is_inlined))?;
        }
        Ok(())
    }

    fn listing(&self, out: &mut dyn Write) -> io::Result<()> {
        let annotation = self.annotation;
        let width = annotation
            .rows
            .last()
            .map_or(0, |it| format!("{:x}", it.instruction.address).len())
            .max(7);
        let samples = if self.parts.samples { "  Samples" } else { "" };
        let heading = format!("#  Self{samples}  {:>width$}   Instruction", "Address");
        writeln!(out, "\n{}", self.palette.heading.apply_to(heading))?;
        let margin = " ".repeat(7 + samples.len() + 2 + width + 3);
        let mut shown: &[SourceLine] = &[];
        for row in &annotation.rows {
            let lines = annotation.lines(row);
            // An inlined function's line comes below the line that calls it.
            let known = lines.iter().zip(shown).take_while(|(a, b)| a == b).count();
            let first =
                if lines == shown { known } else { known.min(lines.len().saturating_sub(1)) };
            for (depth, &line) in lines.iter().enumerate().skip(first).filter(|_| self.parts.source)
            {
                let text =
                    format!("{margin}; {}{}", "  ".repeat(depth), self.source(line, depth > 0));
                writeln!(out, "{}", self.palette.faint.apply_to(text))?;
            }
            shown = lines;
            let address = row.instruction.address;
            writeln!(
                out,
                "{}  {address:>width$x}:  {}",
                self.figures(row.amount),
                self.instruction(row)
            )?;
        }
        Ok(())
    }

    fn instruction(&self, row: &Row) -> String {
        let annotation = self.annotation;
        let mut text = printable(&annotation.text(row)).into_owned();
        if self.parts.raw_code {
            let bytes: Vec<String> =
                annotation.code(row).iter().map(|it| format!("{it:02x}")).collect();
            text = format!("{:20}  {text}", bytes.join(" "));
        }
        match annotation.lines(row).last().filter(|_| self.parts.places && row.amount.samples > 0) {
            Some(&line) => format!("{text}  // {}", self.place(line)),
            None => text,
        }
    }

    /// Blank for what has no samples, so that the rest stands out.
    fn figures(&self, amount: Amount) -> String {
        let mut figures = self.palette.percent(amount.percent_of(self.annotation.amount));
        if self.parts.samples {
            figures = format!("{figures}{:>9}", amount.samples);
        }
        if amount.samples == 0 {
            " ".repeat(console::measure_text_width(&figures))
        } else {
            figures
        }
    }

    fn place(&self, line: SourceLine) -> String {
        let path = &self.annotation.origin(line).file;
        let name = Path::new(path).file_name().filter(|_| !self.parts.full_paths);
        let name = name.and_then(|name| name.to_str()).unwrap_or(path);
        format!("{}:{}", printable(name), line.number)
    }

    fn source(&self, line: SourceLine, is_inlined: bool) -> String {
        let origin = self.annotation.origin(line);
        let inlined = is_inlined.then(|| format!("[inlined {}]", printable(&origin.function)));
        let text = self.annotation.sources.line(&origin.file, line.number);
        let parts = [Some(self.place(line)), inlined, text.map(|it| printable(it).into_owned())];
        parts.into_iter().flatten().collect::<Vec<String>>().join("  ")
    }
}
