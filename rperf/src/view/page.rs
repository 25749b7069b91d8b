//! One HTML file that holds a profile, or two, and the script that shows them.
//!
//! `page/src/data.ts` has the same types. The data is compressed and in base 64, so no name can
//! close the element that holds it.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::header::{self, Extras, Fact};
use crate::base::text::printable;
use crate::model::profile::Slice;
use crate::model::query::diff::Diff;
use crate::model::query::flame::{Flame, LabelKind};
use crate::model::query::summary::{SampleKey, Summary};

const MARKUP: &str = include_str!("../../page/page.html");
const STYLE: &str = include_str!("../../page/page.css");
const SCRIPT: &str = include_str!("../../page/bundle.js");

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    /// Whether the series are an old and a new profile, and not the events of one.
    is_diff: bool,
    facts: Vec<Fact>,
    labels: Vec<LabelJson<'a>>,
    /// For each node of the tree: its label, and how many levels it lies above a child of the
    /// previous node.
    node_labels: Vec<u32>,
    node_rises: Vec<u32>,
    threads: Vec<ThreadJson<'a>>,
    /// In seconds: the start of the first slice, and the end of each.
    slice_edges: Vec<f64>,
    series: Vec<SeriesJson<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LabelJson<'a> {
    name: Cow<'a, str>,
    module: Cow<'a, str>,
    kind: LabelKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<Cow<'a, str>>,
    /// In a diff, whether the change of its own weight is beyond noise.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_changed: bool,
}

#[derive(Serialize)]
struct ThreadJson<'a> {
    pid: u32,
    tid: u32,
    name: Cow<'a, str>,
    process: Cow<'a, str>,
}

/// One event or one side of a diff. Its samples are stored by column, sorted by node.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SeriesJson<'a> {
    name: Cow<'a, str>,
    unit: Cow<'a, str>,
    /// The unit of a weight divided by its slice's time.
    load: &'static str,
    /// The mean weight of a sample.
    period: u64,
    facts: Vec<Fact>,
    /// Each sample's node, as the difference from the previous one.
    node_steps: Vec<u32>,
    threads: Vec<u32>,
    slices: Vec<u32>,
    weights: Vec<u64>,
}

/// There is a summary for each event.
pub fn write(summaries: &[Summary], out: &mut dyn Write) -> io::Result<()> {
    let summaries: Vec<&Summary> = summaries.iter().collect();
    let (flame, first) = (Flame::of(&summaries), summaries[0]);
    let mut data = Data::new(&flame, &summaries);
    let threads = first.profile.threads.iter().map(|thread| ThreadJson {
        pid: thread.pid.0,
        tid: thread.tid.0,
        name: printable(&thread.comm),
        process: printable(first.process_name(thread.pid)),
    });
    data.threads = threads.collect();
    let slices = slices(first);
    let edges = slices.first().map(|it| it.time.start).into_iter();
    data.slice_edges =
        edges.chain(slices.iter().map(|it| it.time.end)).map(|it| it.as_secs_f64()).collect();
    data.write(out)
}

pub fn write_diff(summaries: [&Summary; 2], diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let flame = Flame::of_diff(summaries);
    let mut data = Data { is_diff: true, ..Data::new(&flame, &summaries) };
    let beyond_noise = diff.functions.iter().filter(|change| !change.is_noise);
    let changed: HashSet<(&str, bool)> = beyond_noise.map(|it| (&*it.name, it.is_kernel)).collect();
    for (shown, label) in data.labels.iter_mut().zip(&flame.labels) {
        shown.has_changed = changed.contains(&(&*label.name, label.kind == LabelKind::Kernel));
    }
    let side = |label: &'static str, summary: &Summary| {
        Fact::new(label, format!("{}; {}", header::event(summary), header::whole(summary)))
    };
    data.facts = vec![side("Old", summaries[0]), side("New", summaries[1])];
    let cpu_speed = diff.notable_slowdown().map(super::diff::describe_slowdown);
    data.facts.extend(cpu_speed.map(|text| Fact { is_alarming: true, ..Fact::new("Speed", text) }));
    data.write(out)
}

impl<'a> Data<'a> {
    fn new(flame: &'a Flame, summaries: &[&Summary<'a>]) -> Self {
        let labels = flame.labels.iter().map(|label| LabelJson {
            name: printable(&label.name),
            module: printable(label.module),
            kind: label.kind,
            language: label.language.map(printable),
            has_changed: false,
        });
        let rises = flame.nodes.windows(2).map(|pair| pair[0].depth + 1 - pair[1].depth);
        Self {
            is_diff: false,
            facts: Vec::new(),
            labels: labels.collect(),
            node_labels: flame.nodes.iter().map(|node| node.label).collect(),
            node_rises: [0].into_iter().chain(rises).collect(),
            threads: Vec::new(),
            slice_edges: Vec::new(),
            series: summaries.iter().zip(&flame.ends).map(|(it, ends)| series(it, ends)).collect(),
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let page = MARKUP.replace("/* style */", STYLE).replace("/* script */", SCRIPT);
        let (before, after) = page.split_once("/* data */").expect("the markup has that place");
        out.write_all(before.as_bytes())?;
        let text = EncoderWriter::new(&mut *out, &STANDARD);
        let mut json = BufWriter::new(GzEncoder::new(text, Compression::default()));
        serde_json::to_writer(&mut json, self)?;
        json.into_inner()?.finish()?.finish()?;
        out.write_all(after.as_bytes())
    }
}

/// The slices within the view's time range.
fn slices<'a>(summary: &Summary<'a>) -> &'a [Slice] {
    let (all, Some(time)) = (&summary.profile.slices, &summary.view.time) else {
        return &summary.profile.slices;
    };
    let before = |end| all.partition_point(|slice| slice.time.start < end);
    &all[before(time.start)..before(time.end)]
}

fn series<'a>(summary: &Summary<'a>, ends: &[u32]) -> SeriesJson<'a> {
    let nodes: HashMap<SampleKey, u32> =
        summary.stacks.iter().zip(ends).map(|((source, _), &node)| (*source, node)).collect();
    let mut samples: Vec<([u32; 3], u64)> = Vec::new();
    for (index, slice) in (0..).zip(slices(summary)) {
        for sample in slice.samples.iter().filter(|sample| sample.event == summary.event_id) {
            let node = nodes.get(&SampleKey::of(sample));
            samples.extend(node.map(|&node| ([node, sample.thread.0, index], sample.weight)));
        }
    }
    samples.sort_unstable();
    samples.dedup_by(|next, sum| {
        sum.1 = sum.1.saturating_add(if next.0 == sum.0 { next.1 } else { 0 });
        next.0 == sum.0
    });
    let column = |index: usize| samples.iter().map(move |(key, _)| key[index]);
    SeriesJson {
        name: printable(&summary.event.name),
        unit: printable(header::units(summary.event)),
        load: load(summary),
        period: summary.total.weight / summary.total.samples.max(1),
        facts: header::all(summary, Extras::default()),
        node_steps: column(0).zip([0].into_iter().chain(column(0))).map(|(a, b)| a - b).collect(),
        threads: column(1).collect(),
        slices: column(2).collect(),
        weights: samples.iter().map(|(_, weight)| *weight).collect(),
    }
}

fn load(summary: &Summary) -> &'static str {
    match (summary.event.is_clock(), summary.has_waits()) {
        (true, true) => "threads",
        (true, false) => "busy CPUs",
        (false, _) => "a second",
    }
}
