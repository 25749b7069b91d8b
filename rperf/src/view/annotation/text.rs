//! For people: a header, the hottest lines, and the instructions between their lines.

use std::io::{self, Write};
use std::path::Path;

use super::listing::{ListingLine, ListingOptions, MOST_HOT_LINES};
use super::skid;
use crate::base::text::{count, printable};
use crate::model::annotation::{Annotated, Annotation, InstructionRow};
use crate::model::profile::embedded_code::SourceLine;
use crate::model::query::summary::{Amount, Summary};
use crate::view::header::Fact;
use crate::view::palette::Palette;

/// The least percent of a line of the summary.
const HOT: f64 = 0.5;

struct ListingPrinter<'a> {
    annotation: &'a Annotation<'a>,
    parts: &'a ListingOptions,
    palette: Palette,
}

pub fn write_text(
    summary: &Summary,
    annotations: &[Annotated],
    parts: &ListingOptions,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (index, annotation) in annotations.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        let annotation = match annotation {
            Annotated::Code(annotation) => annotation,
            Annotated::Script(annotation) => {
                super::script::write_text(summary, annotation, parts, out)?;
                continue;
            }
        };
        let printer = ListingPrinter { annotation, parts, palette: Palette::new(parts.colour) };
        printer.header(summary, out)?;
        printer.hottest_lines(out)?;
        printer.listing(out)?;
    }
    Ok(())
}

pub fn facts(summary: &Summary, annotation: &Annotation) -> Vec<Fact> {
    let Annotation { name, embedded, amount, sources, .. } = annotation;
    let files = |paths: &[String]| {
        let more = match paths.len().checked_sub(1)? {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Some(format!("{}{more}", paths[0]))
    };
    let samples = format!(
        "{} of {}, {:.2}% of the profile; percents below are of this function",
        count(amount.samples),
        summary.event.name,
        amount.percent_of(summary.total)
    );
    let no_lines = embedded.spans.is_empty().then(|| "none (no debug information)".to_owned());
    let lines = [
        ("Symbol", Some(format!("{name} in {}", embedded.module.path))),
        ("Samples", Some(samples)),
        ("Skid", skid(summary).map(str::to_owned)),
        ("Lines", no_lines),
        ("Source", files(&sources.missing).map(|it| format!("cannot read {it}"))),
        (
            "Source",
            files(&sources.newer)
                .map(|it| format!("{it}: newer than the build, so its lines may not match")),
        ),
    ];
    let facts = lines.map(|(label, text)| Some(Fact::new(label, printable(&text?).into_owned())));
    facts.into_iter().flatten().collect()
}

/// The titles of the columns from the address on, and the lines below them.
pub fn entries(annotation: &Annotation, parts: &ListingOptions) -> (String, Vec<ListingLine>) {
    ListingPrinter { annotation, parts, palette: Palette::new(false) }.entries()
}

impl ListingPrinter<'_> {
    fn header(&self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        let facts = facts(summary, self.annotation);
        facts.iter().try_for_each(|fact| writeln!(out, "{}", self.palette.header(fact)))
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
        let (titles, entries) = self.entries();
        let samples = if self.parts.samples { "  Samples" } else { "" };
        writeln!(
            out,
            "\n{}",
            self.palette.heading.apply_to(format!("#  Self{samples}  {titles}"))
        )?;
        for ListingLine { amount, is_source, text } in
            self.parts.shorten(entries, self.annotation.amount)
        {
            let look = if is_source { &self.palette.faint } else { &self.palette.plain };
            writeln!(out, "{}  {}", self.figures(amount), look.apply_to(text))?;
        }
        Ok(())
    }

    fn entries(&self) -> (String, Vec<ListingLine>) {
        let annotation = self.annotation;
        let last = annotation.rows.last().map_or(0, |it| it.instruction.address);
        let width = format!("{last:x}").len().max(7);
        let (mut entries, mut shown): (_, &[SourceLine]) = (Vec::new(), &[]);
        for row in &annotation.rows {
            let lines = annotation.lines(row);
            // An inlined function's line comes below the line that calls it.
            let known = lines.iter().zip(shown).take_while(|(a, b)| a == b).count();
            let first =
                if lines == shown { known } else { known.min(lines.len().saturating_sub(1)) };
            for (depth, &line) in lines.iter().enumerate().skip(first).filter(|_| self.parts.source)
            {
                let source = self.source(line, depth > 0);
                let text = format!("{:width$}   ; {}{source}", "", "  ".repeat(depth));
                entries.push(ListingLine { amount: Amount::default(), is_source: true, text });
            }
            shown = lines;
            let text = format!("{:>width$x}:  {}", row.instruction.address, self.instruction(row));
            entries.push(ListingLine { amount: row.amount, is_source: false, text });
        }
        (format!("{:>width$}   Instruction", "Address"), entries)
    }

    fn instruction(&self, row: &InstructionRow) -> String {
        let annotation = self.annotation;
        let mut text = printable(&annotation.text(row)).into_owned();
        if self.parts.raw_code {
            let bytes: Vec<String> =
                annotation.code(row).iter().map(|it| format!("{it:02x}")).collect();
            text = format!("{:20}  {text}", bytes.join(" "));
        }
        match annotation.lines(row).last().filter(|_| self.parts.places && !row.amount.is_empty()) {
            Some(&line) => format!("{text}  // {}", self.place(line)),
            None => text,
        }
    }

    fn figures(&self, amount: Amount) -> String {
        self.parts.figures(&self.palette, amount, self.annotation.amount)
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
