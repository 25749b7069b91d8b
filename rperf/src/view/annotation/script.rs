//! A script's function, line by line.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::listing::{ListingLine, ListingOptions, MOST_HOT_LINES};
use crate::base::text::{count, printable};
use crate::model::annotation::ScriptAnnotation;
use crate::model::query::summary::{Amount, Summary};
use crate::view::header::Fact;
use crate::view::json::rounded;
use crate::view::palette::Palette;

pub const TITLES: &str = "  Self     Line  Source";

pub fn facts(summary: &Summary, annotation: &ScriptAnnotation) -> Vec<Fact> {
    let ScriptAnnotation { function, module, amount, sources, .. } = annotation;
    let samples = format!(
        "{} of {} with its callees, {:.2}% of the profile; percents below are of those",
        count(amount.samples),
        summary.event.name,
        amount.percent_of(summary.total)
    );
    let missing = sources.missing.first().map(|path| match path.chars().next() {
        None | Some('<') => "there is no file",
        _ => "not found here or below `--symfs`; root is shown only files that every user may read",
    });
    let lines = [
        ("Symbol", Some(format!("{} in {}", function.name, module.path))),
        ("Samples", Some(samples)),
        ("Source", missing.map(str::to_owned)),
        (
            "Source",
            sources
                .newer
                .first()
                .map(|_| "changed since the profile, so its lines may not match".into()),
        ),
    ];
    let facts = lines.map(|(label, text)| Some(Fact::new(label, printable(&text?).into_owned())));
    facts.into_iter().flatten().collect()
}

/// Each line has its total as its amount, and the rest of [`TITLES`] as its text.
pub fn entries(annotation: &ScriptAnnotation) -> Vec<ListingLine> {
    let (mut entries, mut last) = (Vec::new(), 0);
    for (number, amounts, text) in annotation.rows() {
        if last != 0 && number > last + 1 {
            let text = format!("{:>15}", "...");
            entries.push(ListingLine { amount: Amount::default(), is_source: true, text });
        }
        last = number;
        let own = (!amounts.own.is_empty())
            .then(|| format!("{:.2}%", amounts.own.percent_of(annotation.amount)));
        let number = if number == 0 { "?".to_owned() } else { number.to_string() };
        let text = format!(
            "{:>7}{number:>8}  {}",
            own.unwrap_or_default(),
            printable(text.unwrap_or_default())
        );
        let is_source = amounts.total.is_empty();
        entries.push(ListingLine {
            amount: amounts.total,
            is_source,
            text: text.trim_end().to_owned(),
        });
    }
    entries
}

pub fn write_text(
    summary: &Summary,
    annotation: &ScriptAnnotation,
    parts: &ListingOptions,
    out: &mut dyn Write,
) -> io::Result<()> {
    let palette = Palette::new(parts.colour);
    facts(summary, annotation)
        .iter()
        .try_for_each(|fact| writeln!(out, "{}", palette.header(fact)))?;
    let mut hottest: Vec<ListingLine> = entries(annotation);
    // A short function is its own summary.
    if hottest.len() > 2 * MOST_HOT_LINES {
        hottest.sort_by_key(|line| std::cmp::Reverse(line.amount.weight));
        writeln!(out, "\n{}", palette.heading.apply_to("# Hottest lines"))?;
        for line in hottest.iter().take(MOST_HOT_LINES).filter(|line| !line.is_source) {
            writeln!(
                out,
                "{}  {}",
                parts.figures(&palette, line.amount, annotation.amount),
                line.text
            )?;
        }
    }
    let samples = if parts.samples { "  Samples" } else { "" };
    writeln!(out, "\n{}", palette.heading.apply_to(format!("# Total{samples}   {TITLES}")))?;
    for ListingLine { amount, is_source, text } in entries(annotation) {
        let look = if is_source { &palette.faint } else { &palette.plain };
        writeln!(
            out,
            "{}  {}",
            parts.figures(&palette, amount, annotation.amount),
            look.apply_to(text)
        )?;
    }
    Ok(())
}

pub fn json(annotation: &ScriptAnnotation, total: Amount) -> Value {
    let ScriptAnnotation { function, module, amount, sources, .. } = annotation;
    let mut lines: Vec<_> = annotation.rows().filter(|(_, it, _)| !it.total.is_empty()).collect();
    lines.sort_by_key(|(_, amounts, _)| std::cmp::Reverse(amounts.total.weight));
    let lines = lines.into_iter().map(|(number, amounts, text)| {
        json!({
            "srcfile": function.source_file,
            "line": number,
            "inlined": null,
            "text": text,
            "percent": rounded(amounts.total.percent_of(*amount)),
            "samples": amounts.total.samples,
            "weight": amounts.total.weight,
            "self_percent": rounded(amounts.own.percent_of(*amount)),
        })
    });
    json!({
        "symbol": function.name,
        "dso": module.name(),
        "path": module.path,
        "kernel": false,
        "language": module.language().map(str::to_lowercase),
        "instruction_set": null,
        "newer_sources": sources.newer,
        "lines": lines.collect::<Value>(),
        "instructions": [],
        "percent": rounded(amount.percent_of(total)),
        "samples": amount.samples,
        "weight": amount.weight,
    })
}
