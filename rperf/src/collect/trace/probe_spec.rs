//! The fields that one of a plan's probes offers, and their names.

use rperf_common::trace::plan::source;

use super::arguments::SiteValue;
use super::field::Field;
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;

#[derive(Clone)]
pub struct ProbeSpec {
    /// What to call it in a message.
    pub title: String,
    pub role: u32,
    pub fields: Vec<Field>,
    /// The fields that cannot be read, each with the reason.
    pub unreadable: Vec<(String, String)>,
    /// Whether its fields are its site's arguments, and not in a tracepoint's record.
    pub has_arguments: bool,
    /// Whether it stands for several functions, probes or tracepoints.
    pub is_glob: bool,
    /// The source by which `str(FIELD)` is read.
    pub strings: u32,
}

impl ProbeSpec {
    pub fn new(title: &str, role: u32, fields: Vec<Field>) -> Self {
        Self {
            title: title.to_owned(),
            role,
            fields,
            unreadable: Vec::new(),
            has_arguments: false,
            is_glob: false,
            strings: source::KERNEL_TEXT,
        }
    }

    pub fn of_values(title: &str, role: u32, values: &[SiteValue], strings: u32) -> Self {
        let unreadable = values.iter().filter_map(|it| Some((it.name(), it.found.clone().err()?)));
        Self {
            unreadable: unreadable.collect(),
            has_arguments: true,
            strings,
            ..Self::new(title, role, values.iter().filter_map(|it| it.field(strings)).collect())
        }
    }

    /// What all the `specs` offer. There must be one.
    pub fn in_common(specs: Vec<Self>) -> Self {
        specs.into_iter().reduce(Self::merge).expect("a probe has a site")
    }

    fn merge(mut self, other: Self) -> Self {
        let own = std::mem::take(&mut self.fields);
        let names: Vec<String> =
            own.iter().chain(&other.fields).map(|it| it.name.clone()).collect();
        for field in own {
            let same = other.fields.iter().find(|it| it.name == field.name);
            match same.filter(|same| same.operand.offset == field.operand.offset) {
                Some(same) if *same == field => self.fields.push(field),
                // Each site extends its arguments to a word, whatever their types.
                Some(_) if self.has_arguments => self.fields.push(field.as_word()),
                _ => {}
            }
        }
        self.unreadable.extend(other.unreadable);
        for name in names {
            if self.fields.iter().all(|it| it.name != name) {
                self.unreadable.push((name, "not all of its places have it alike".into()));
            }
        }
        let mut seen = foldhash::HashSet::default();
        self.unreadable.retain(|(name, _)| seen.insert(name.clone()));
        Self { is_glob: self.is_glob || other.is_glob, ..self }
    }
}

/// The field of `str(FIELD)` or `FIELD:string`.
pub fn string_of(name: &str) -> Option<&str> {
    let called = name.strip_prefix("str(").and_then(|name| name.strip_suffix(')'));
    called.or_else(|| name.strip_suffix(":string")).map(str::trim)
}

/// Finds a field by name, and the index of its probe. A probe's own fields win over the task's, which
/// the first probe reads.
pub fn find(probes: &[ProbeSpec], name: &str) -> Result<(usize, Field)> {
    if let Some(inner) = string_of(name) {
        let (index, field) = find(probes, inner)?;
        let string = field.as_string(probes[index].strings).ok_or_else(|| {
            Error::usage(format!("`{inner}` is not the address of a string"))
                .hint(format!("give `{inner}` as it is"))
        })?;
        return Ok((index, Field { name: name.to_owned(), ..string }));
    }
    let mut others = Field::of_task();
    others.extend(probes[0].is_glob.then(Field::of_site));
    let own = probes
        .iter()
        .enumerate()
        .flat_map(|(index, probe)| probe.fields.iter().map(move |it| (index, it)));
    let fields = || own.clone().chain(others.iter().map(|field| (0, field)));
    let indexed = name.strip_suffix(']').and_then(|name| name.split_once('['));
    let found = fields().find_map(|(probe, field)| match indexed {
        Some((array, index)) if field.name == array => {
            Some((probe, field.element(index.parse().ok()?)?))
        }
        _ => (field.name == name).then(|| (probe, field.clone())),
    });
    found.ok_or_else(|| {
        let mut names: Vec<String> = Vec::new();
        for (_, field) in fields().filter(|(_, it)| !it.name.starts_with("common_")) {
            names.extend((!names.contains(&field.name)).then(|| field.name.clone()));
        }
        let advice = format!("there are {}", names.join(", "));
        let mut titles: Vec<&str> = probes.iter().map(|probe| probe.title.as_str()).collect();
        titles.dedup();
        let titles = titles.join(" or ");
        match probes.iter().flat_map(|it| &it.unreadable).find(|(own, _)| own == name) {
            Some((_, reason)) => {
                Error::usage(format!("cannot read `{name}` of {titles}: {reason}")).hint(advice)
            }
            // The nearest name would be another argument's.
            None if name.strip_prefix("arg").is_some_and(|it| it.parse::<u32>().is_ok()) => {
                Error::usage(format!("`{name}` is not a field of {titles}")).hint(advice)
            }
            None => Error::usage(format!("`{name}` is not a field of {titles}")).hint(nearest_and(
                name,
                names.into_iter(),
                &advice,
            )),
        }
    })
}
