//! Builds a trace's plan: matches the fields that a user names to the probes that can read them.

use rperf_common::trace::plan::{
    GLOB_WORDS, KEY_WORDS, MOST_MATCHED, MOST_PARTS, MOST_TESTS, Operand, TEXT_WORDS, TracePlan,
    role, source, stacks,
};

use super::field::{Field, FieldKind, SITE};
use super::filter::{Globs, TraceFilter};
use super::probe_spec::{ProbeSpec, find};
use super::programs::Programs;
use super::scope::ScopedFilter;
use super::sites::{Site, Sites};
use super::{Hook, Trace};
use crate::base::error::{Error, Result};
use crate::model::hist::series::{Measure, Series};

/// The bytes of each of two long strings in one key.
const SHARED_TEXT: u32 = 80;

#[derive(Default)]
pub struct TraceOptions<'a> {
    pub value: Option<&'a str>,
    pub by: &'a [String],
    /// Filters that must all hold.
    pub filters: &'a [String],
    pub takes_stacks: bool,
    /// What a mistyped name may also have been meant as.
    pub other_names: &'a [&'a str],
    /// Where the file of a `func:` is looked for first.
    pub programs: Option<&'a dyn Fn() -> Programs>,
}

impl TraceOptions<'_> {
    /// Whether a field whose name starts so is in use. It tells which probes are needed.
    pub fn mentions(&self, start: &str) -> bool {
        let keys = self.by.iter().flat_map(|list| list.split([',', ' ']));
        // A filter's mistake is told when the plan is finished.
        let tested = self.filters.iter().flat_map(|text| {
            let comparisons = TraceFilter::parse(text).into_iter().flat_map(|it| it.comparisons);
            comparisons.map(|comparison| &text[comparison.field])
        });
        let mut names = keys.chain(tested).chain(self.value);
        names.any(|name| name.trim().trim_start_matches("str(").trim_start().starts_with(start))
    }
}

pub struct TraceBuilder {
    pub name: String,
    pub plan: TracePlan,
    pub hooks: Vec<Hook>,
    pub sites: Sites,
    /// For each histogram its name and its probes: one, or a start and an end. The scheduler's
    /// histograms all have the first probe.
    pub series: Vec<(String, Vec<ProbeSpec>)>,
    pub measure: Measure,
    /// The filters besides those of the options.
    pub scoped: Vec<ScopedFilter>,
}

impl TraceBuilder {
    pub fn new(name: &str, measure: Measure) -> Self {
        let (hooks, sites, series, scoped) = Default::default();
        Self {
            name: name.to_owned(),
            plan: bytemuck::zeroed(),
            hooks,
            sites,
            series,
            measure,
            scoped,
        }
    }

    /// Each histogram's probes, with the index of the first in the plan.
    fn chains(&self) -> impl Iterator<Item = (usize, &[ProbeSpec])> {
        let all = self.series.iter().enumerate();
        all.map(|(index, (_, probes))| (2 * index, &probes[..])).filter(|(_, it)| !it.is_empty())
    }

    /// Finds a field: for each histogram, the first probe that has it, and the field there.
    fn find(&self, name: &str) -> Result<Vec<(usize, Field)>> {
        let found = self
            .chains()
            .map(|(first, probes)| find(probes, name).map(|(index, it)| (first + index, it)));
        found.collect()
    }

    /// `names` are `NAME` or `START=END`.
    pub fn pair_by(&mut self, names: &[String]) -> Result<()> {
        if names.len() > MOST_MATCHED {
            return Err(Error::usage(format!("--match takes at most {MOST_MATCHED} fields"))
                .hint("give those that tell the events apart"));
        }
        for (index, names) in names.iter().enumerate() {
            let (start, end) = names.split_once('=').unwrap_or((names, names));
            let probes = &self.series[0].1;
            let fields = [find(&probes[..1], start)?.1, find(&probes[1..], end)?.1];
            if fields[0].is_number() != fields[1].is_number() {
                return Err(Error::usage(format!(
                    "cannot match `{names}`: only one of them is a number"
                ))
                .hint("give two numbers, or two strings"));
            }
            for (probe, field) in self.plan.probes.iter_mut().zip(fields) {
                probe.matched[index] = compared(&field);
            }
        }
        Ok(())
    }

    /// Completes the plan. `usual` is the default key.
    pub fn finish(mut self, options: &TraceOptions, usual: Option<&str>) -> Result<Trace> {
        let has_globs = self.chains().any(|(_, probes)| probes[0].is_glob);
        let has_key = self.plan.stacks == stacks::NONE && !self.has_lines();
        let mut names: Vec<&str> = Vec::from_iter((has_globs && has_key).then_some(SITE));
        for name in options
            .by
            .iter()
            .flat_map(|list| list.split([',', ' ']))
            .chain(usual.filter(|_| options.by.is_empty()))
        {
            names.extend(
                (!name.trim().is_empty() && !names.contains(&name.trim())).then_some(name.trim()),
            );
        }
        let parts = self.set_key(&names)?;
        options.value.map(|name| self.set_value(name.trim())).transpose()?;
        self.set_filters(options.filters)?;
        self.set_arguments();
        let is_own = |hook: &Hook| !matches!(hook, Hook::Tracepoint { is_probe: true, .. });
        self.plan.has_own_probes = self.hooks.iter().all(is_own).into();
        self.plan.has_field_value = (self.measure == Measure::Field).into();
        let mut series = Vec::new();
        for ((number, (name, probes)), parts) in (0..).zip(self.series).zip(&parts) {
            let planned = &mut self.plan.probes[2 * number as usize..];
            for (planned, probe) in planned.iter_mut().zip(&probes) {
                (planned.role, planned.series) = (probe.role, number);
            }
            let has_errors = self.measure == Measure::Duration
                && planned[1].role == role::END
                && planned[1].value.source != source::NONE;
            let key_names = parts.iter().map(|field| field.name.clone()).collect();
            series.push(Series { number, name, measure: self.measure, key_names, has_errors });
        }
        let Self { name, mut plan, hooks, sites, .. } = self;
        let first = &plan.probes[0];
        let is_plain = plan.key_words == 0 && plan.has_filter == 0 && plan.stacks == stacks::NONE;
        let is_argument = first.role == role::VALUE
            && [source::SIGNED, source::UNSIGNED].contains(&first.value.source);
        plan.has_plain_values =
            (is_plain && is_argument && matches!(hooks[..], [Hook::Uprobes { .. }])).into();
        Ok(Trace { name, plan, hooks, sites, series, key_fields: parts })
    }

    fn has_lines(&self) -> bool {
        self.chains().any(|(_, probes)| probes[0].role == role::LINE)
    }

    /// Makes each probe read the arguments that are in use.
    fn set_arguments(&mut self) {
        let chains = self.series.iter().enumerate();
        let specs = chains.flat_map(|(index, (_, probes))| (2 * index..).zip(probes));
        for (index, spec) in specs {
            let (probe, is_line) = (&mut self.plan.probes[index], spec.role == role::LINE);
            let mut used = [&[probe.value][..], &probe.matched, &probe.key, &probe.tested].concat();
            used.retain(|it| {
                spec.has_arguments && (source::UNSIGNED..=source::USER_TEXT).contains(&it.source)
            });
            // A function's return has the site of its entry.
            let is_own = |site: &&mut Site| site.probe == index || spec.role == role::END;
            for site in self.sites.all.iter_mut().filter(is_own) {
                let shown = site.fields.iter().filter(|_| is_line).map(|field| field.operand);
                let all: Vec<Operand> = shown.chain(used.iter().copied()).collect();
                probe.arguments |= all.iter().fold(0, |bits, it| bits | 1 << (it.offset / 8));
                site.want_strings(if is_line { &all[..site.fields.len()] } else { &all });
            }
            let is_named = is_line
                || self.plan.counts_by_site != 0
                || spec.is_glob
                || self.plan.pairs_by_site != 0;
            probe.has_sites = (probe.arguments != 0 || is_named).into();
        }
    }

    /// Gives the parts of each histogram's key.
    fn set_key(&mut self, names: &[&str]) -> Result<Vec<Vec<Field>>> {
        let mut parts = vec![Vec::new(); self.series.len()];
        let mut all: Vec<Vec<(usize, Field)>> =
            names.iter().map(|name| self.find(name)).collect::<Result<_>>()?;
        if all.iter().filter(|found| found[0].1.operand.size > SHARED_TEXT).count() > 1 {
            for (_, field) in all.iter_mut().flatten().filter(|(_, it)| it.shape == FieldKind::Text)
            {
                field.operand.size = field.operand.size.min(SHARED_TEXT);
            }
        }
        for (index, (name, found)) in names.iter().zip(all).enumerate() {
            let start = self.plan.key_words;
            self.plan.key_words += found.iter().map(|(_, field)| field.words()).max().unwrap_or(0);
            if index == MOST_PARTS || self.plan.key_words as usize > KEY_WORDS {
                return Err(Error::usage(format!("with `{name}`, the key is too long")).hint(
                    format!(
                        "it may have {MOST_PARTS} fields in {} bytes, of which one long string \
                         takes 128, and two 80 each",
                        KEY_WORDS * 8
                    ),
                ));
            }
            self.plan.part_starts[index] = start;
            for (parts, (probe, field)) in parts.iter_mut().zip(found) {
                self.plan.probes[probe].key[index] = field.operand;
                parts.push(field);
            }
        }
        Ok(parts)
    }

    fn set_value(&mut self, name: &str) -> Result<()> {
        if self.measure != Measure::Field {
            return Err(Error::usage(format!(
                "`--value` does not apply to `{}`, whose histogram is of durations",
                self.name
            ))
            .hint(
                "leave `--value` out, or name one tracepoint, as in `rperf hist sys_exit_read \
                 --value ret`",
            ));
        }
        let (probe, field) = self.find(name)?.remove(0);
        if !field.is_number() {
            return Err(Error::usage(format!(
                "cannot take `{name}` as the value: it is a string or an array"
            ))
            .hint(format!(
                "`--by {name}` tells events apart by it; an array's element is written `{name}[0]`"
            )));
        }
        self.plan.probes[probe].value = field.operand;
        Ok(())
    }

    fn set_filters(&mut self, of_all: &[String]) -> Result<()> {
        let (mut used, mut globs) = (0, Globs::new());
        if let Some(text) = joined(of_all) {
            self.add_filter(&text, None, &mut used, &mut globs)?;
        }
        for scope in std::mem::take(&mut self.scoped) {
            if let Some(text) = joined(&scope.filters) {
                self.add_filter(&text, Some(&scope), &mut used, &mut globs)?;
            }
        }
        if used > 0 {
            (self.plan.glob_steps, self.plan.has_filter) = (globs.steps, 1);
        }
        Ok(())
    }

    /// `used` counts the tests that are taken.
    fn add_filter(
        &mut self,
        text: &str,
        scope: Option<&ScopedFilter>,
        used: &mut usize,
        globs: &mut Globs,
    ) -> Result<()> {
        let (filter, first) = (TraceFilter::parse(text)?, *used);
        let selectors = scope.map_or(&[][..], |it| &it.selectors);
        let first_selector = first + filter.comparisons.len();
        *used = first_selector + selectors.len();
        if *used > MOST_TESTS {
            return Err(Error::usage(format!(
                "the filters need more than {MOST_TESTS} comparisons"
            ))
            .hint(
                "a filter of one `-e` takes one more, or one for each system call that it names",
            ));
        }
        for (index, comparison) in (first..).zip(&filter.comparisons) {
            let (place, name) = (comparison.field.clone(), &text[comparison.field.clone()]);
            let of_probe = |(probe, spec): &(usize, ProbeSpec)| {
                find(std::slice::from_ref(spec), name).map(|(_, field)| (*probe, field))
            };
            let found =
                scope.map_or_else(|| self.find(name), |it| it.specs.iter().map(of_probe).collect());
            let found = found.map_err(|error| error.pointing_at(text, place))?;
            let fields: Vec<Field> = found.iter().map(|(_, field)| field.clone()).collect();
            self.plan.tests[index] = filter.test(comparison, &fields, globs)?;
            let is_glob = self.plan.tests[index].glob.start != 0;
            for (probe, field) in &found {
                self.plan.probes[*probe].tested[index] =
                    if is_glob { globbed(field) } else { compared(field) };
            }
        }
        for (index, selector) in (first_selector..).zip(selectors) {
            self.plan.tests[index] = selector.test;
            self.plan.probes[selector.probe].tested[index] = selector.operand;
        }
        let selecting = (1 << *used) - (1 << first_selector);
        for passed in (0..1usize << MOST_TESTS).filter(|it| selecting == 0 || it & selecting != 0) {
            let own = passed >> first;
            let is_rejected = filter.rejects[own / 64] >> (own % 64) & 1;
            self.plan.rejects[passed / 64] |= is_rejected << (passed % 64);
        }
        Ok(())
    }
}

/// One filter that holds if all of them do.
fn joined(filters: &[String]) -> Option<String> {
    let filters: Vec<&str> =
        filters.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();
    match filters[..] {
        [] => None,
        [filter] => Some(filter.into()),
        _ => Some(format!("({})", filters.join(") && ("))),
    }
}

/// The field's operand, with more room than in a key if its length varies: a glob may ask for its end.
fn globbed(field: &Field) -> Operand {
    let varies = [source::LOCATED_TEXT, source::KERNEL_TEXT, source::USER_TEXT];
    let is_long = varies.contains(&field.operand.source);
    Operand {
        size: if is_long { 8 * GLOB_WORDS as u32 } else { field.operand.size },
        ..field.operand
    }
}

/// The field's operand, cut to the length that the programs compare.
fn compared(field: &Field) -> Operand {
    Operand { size: field.operand.size.min(TEXT_WORDS as u32 * 8), ..field.operand }
}
