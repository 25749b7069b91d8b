//! A function's source lines, each with its share of the function's samples.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Annotated, Annotation, ScriptAnnotation};
use crate::model::query::summary::Amount;

#[derive(Serialize)]
pub struct HotSource {
    pub name: String,
    pub module: String,
    pub lines: Vec<HotLine>,
}

#[derive(Serialize)]
pub struct HotLine {
    /// The file's name, without its folders.
    pub file: String,
    pub number: u32,
    pub text: String,
    pub percent: f64,
}

impl HotSource {
    /// `None` if none of its source could be read.
    pub fn of(annotation: &Annotated) -> Option<Self> {
        let mut source = match annotation {
            Annotated::Code(code) => Self::of_code(code),
            Annotated::Script(script) => Self::of_script(script),
        };
        source.lines.retain(|line| line.percent > 0.0 || !line.text.is_empty());
        source.lines.iter().any(|line| !line.text.is_empty()).then_some(source)
    }

    /// An instruction counts for the innermost of its lines that can be read.
    fn of_code(code: &Annotation) -> Self {
        let mut lines: BTreeMap<(&str, u32), Amount> = BTreeMap::new();
        for row in &code.rows {
            let all = code.lines(row).iter().map(|&it| (code.origin(it).file.as_str(), it.number));
            let readable =
                all.clone().rfind(|&(file, number)| code.sources.line(file, number).is_some());
            if let Some(line) = readable.or_else(|| all.clone().next()) {
                *lines.entry(line).or_default() += row.amount;
            }
        }
        let lines = lines.into_iter().map(|((file, number), amount)| {
            HotLine::new(
                file,
                number,
                code.sources.line(file, number),
                amount.percent_of(code.amount),
            )
        });
        Self {
            name: code.name.into(),
            module: code.embedded.module.name().into(),
            lines: lines.collect(),
        }
    }

    fn of_script(script: &ScriptAnnotation) -> Self {
        let lines = script.rows().map(|(number, amounts, text)| {
            HotLine::new(
                &script.function.source_file,
                number,
                text,
                amounts.total.percent_of(script.amount),
            )
        });
        Self {
            name: script.function.name.clone(),
            module: script.module.name().into(),
            lines: lines.collect(),
        }
    }
}

impl HotLine {
    fn new(path: &str, number: u32, text: Option<&str>, percent: f64) -> Self {
        let file = path.rsplit('/').next().unwrap_or_default().into();
        Self { file, number, text: text.unwrap_or_default().into(), percent }
    }
}
