//! One object. `docs/formats.md` promises these keys.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::skid;
use crate::model::annotation::{Annotated, Annotation};
use crate::model::profile::embedded_code::SourceLine;
use crate::model::query::summary::{Amount, Summary};
use crate::view::json::{SCHEMA, pretty, rounded};

pub fn write_json(
    summary: &Summary,
    annotations: &[Annotated],
    out: &mut dyn Write,
) -> io::Result<()> {
    let functions = annotations.iter().map(|annotation| match annotation {
        Annotated::Code(annotation) => function(annotation, summary.total),
        Annotated::Script(annotation) => super::script::json(annotation, summary.total),
    });
    let report = json!({
        "schema": SCHEMA,
        "event": summary.event.name,
        "unit": summary.event.unit,
        "skid": skid(summary).is_some(),
        "functions": functions.collect::<Value>(),
    });
    pretty(&report, out)
}

fn function(annotation: &Annotation, total: Amount) -> Value {
    let with_figures = |mut object: Value, amount: Amount, whole: Amount| {
        object["percent"] = rounded(amount.percent_of(whole)).into();
        (object["samples"], object["weight"]) = (amount.samples.into(), amount.weight.into());
        object
    };
    let source = |line: SourceLine, is_inlined: bool| {
        let origin = annotation.origin(line);
        json!({
            "srcfile": origin.file,
            "line": line.number,
            "inlined": is_inlined.then_some(&origin.function),
            "text": annotation.sources.line(&origin.file, line.number),
        })
    };
    let instructions = annotation.rows.iter().map(|row| {
        let lines = annotation.lines(row).iter().enumerate();
        let instruction = json!({
            "address": format!("{:#x}", row.instruction.address),
            "code": hex::encode(annotation.code(row)),
            "text": annotation.text(row),
            "target": row.instruction.target.and_then(|target| annotation.name_of(target)),
            "lines": lines.map(|(depth, &line)| source(line, depth > 0)).collect::<Value>(),
        });
        with_figures(instruction, row.amount, annotation.amount)
    });
    let lines = (annotation.hottest_lines().into_iter()).map(|(line, is_inlined, it)| {
        with_figures(source(line, is_inlined), it, annotation.amount)
    });
    let module = &annotation.embedded.module;
    let function = json!({
        "symbol": annotation.name,
        "dso": module.name(),
        "path": module.path,
        "kernel": module.is_kernel,
        "language": null,
        "instruction_set": annotation.embedded.instruction_set.name(),
        "newer_sources": annotation.sources.newer,
        "lines": lines.collect::<Value>(),
        "instructions": instructions.collect::<Value>(),
    });
    with_figures(function, annotation.amount, total)
}
