//! One HTML file that holds a profile, or two, and the script that shows them.
//!
//! `page/src/data.ts` has the same types. The data is compressed and in base 64, so no name can
//! close the element that holds it.

mod series;
mod tracks;

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashSet;
use serde::Serialize;

use self::series::SeriesJson;
use self::tracks::{Tracks, TracksJson};
use super::header::{self, Fact};
use crate::base::text::printable;
use crate::model::annotation::HotSource;
use crate::model::query::diff::Diff;
use crate::model::query::flame::{Flame, LabelKind};
use crate::model::query::summary::Summary;

const MARKUP: &str = include_str!("../../../page/page.html");
const STYLE: &str = include_str!("../../../page/page.css");
const SCRIPT: &str = include_str!("../../../page/bundle.js");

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
    #[serde(flatten)]
    tracks: TracksJson<'a>,
    sources: &'a [HotSource],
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

/// There is a summary for each event.
pub fn write(summaries: &[Summary], sources: &[HotSource], out: &mut dyn Write) -> io::Result<()> {
    let summaries: Vec<&Summary> = summaries.iter().collect();
    let (flame, first) = (Flame::of(&summaries), summaries[0]);
    let (mut tracks, moments) = (Tracks::new(first), first.profile.moments());
    let owners: Vec<u32> = moments.iter().map(|moment| tracks.owner_of(moment)).collect();
    let series = summaries.iter().zip(&flame.ends).map(|(summary, ends)| {
        SeriesJson::new(summary, ends, moments.iter().zip(owners.iter().copied()), |it| {
            tracks.track_of(it)
        })
    });
    let series = series.collect();
    Data { series, tracks: tracks.finish(), sources, ..Data::new(&flame) }.write(out)
}

pub fn write_diff(summaries: [&Summary; 2], diff: &Diff, out: &mut dyn Write) -> io::Result<()> {
    let flame = Flame::of_diff(summaries);
    let series = summaries.iter().zip(&flame.ends).map(|(it, ends)| SeriesJson::of_side(it, ends));
    let mut data = Data { is_diff: true, series: series.collect(), ..Data::new(&flame) };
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
    fn new(flame: &'a Flame) -> Self {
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
            tracks: TracksJson::default(),
            sources: &[],
            series: Vec::new(),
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
