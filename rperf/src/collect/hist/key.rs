//! Decodes a histogram's key into values that people can read.

use std::collections::HashMap;
use std::fs;

use rperf_common::trace::plan::{KEY_WORDS, MOST_PARTS, source};

use crate::base::text::until_zero;
use crate::collect::trace::{Field, FieldKind, SOFTIRQS, Trace, system_calls};
use crate::model::hist::tally::KeyPart;
use crate::os::cgroups;

pub struct KeyDecoder {
    starts: [u32; MOST_PARTS],
    /// The key's fields, by series number.
    fields: HashMap<u32, Vec<Field>>,
    /// For each series, whether its start reads each part.
    at_start: Vec<[bool; MOST_PARTS]>,
    sites: Vec<String>,
    cgroups: HashMap<u64, String>,
    devices: HashMap<u64, String>,
}

impl KeyDecoder {
    pub fn new(trace: &Trace) -> Self {
        let fields =
            trace.series.iter().map(|series| series.number).zip(trace.key_fields.clone()).collect();
        let (cgroups, devices) = Default::default();
        let sites = trace.sites.names.iter().cloned().collect();
        let starts = trace.plan.probes.iter().step_by(2);
        let at_start = starts.map(|probe| probe.key.map(|it| it.source != source::NONE)).collect();
        Self { starts: trace.plan.part_starts, fields, at_start, sites, cgroups, devices }
    }

    /// The parts of a key that are known when its event starts, by name.
    pub fn read_start(&mut self, series: u32, words: &[u64; KEY_WORDS]) -> Vec<(String, KeyPart)> {
        let parts = self.read(series, words).into_iter().zip(self.at_start[series as usize]);
        let named = self.fields.get(&series).into_iter().flatten().zip(parts);
        named
            .filter(|(_, (_, is_known))| *is_known)
            .map(|(field, (part, _))| (field.name.clone(), part))
            .collect()
    }

    pub fn read(&mut self, series: u32, words: &[u64; KEY_WORDS]) -> Vec<KeyPart> {
        let fields = self.fields.get(&series).into_iter().flatten().zip(self.starts);
        let parts = fields.map(|(field, start)| {
            let words = &words[start as usize..][..field.words() as usize];
            let (word, bytes): (u64, &[u8]) = (words[0], bytemuck::cast_slice(words));
            KeyPart::Text(match field.shape {
                FieldKind::Number if field.is_signed() => {
                    return KeyPart::Number(word.cast_signed().into());
                }
                FieldKind::Number => return KeyPart::Number(word.into()),
                FieldKind::Address => format!("{word:#x}"),
                FieldKind::Text => until_zero(bytes).into(),
                FieldKind::Array { element, is_signed }
                    if field.operand.source == source::LOCATED_BYTES =>
                {
                    array(&bytes[8..][..(word as usize).min(bytes.len() - 8)], element, is_signed)
                }
                FieldKind::Array { element, is_signed } => {
                    array(&bytes[..field.operand.size as usize], element, is_signed)
                }
                FieldKind::Cgroup => {
                    if !self.cgroups.contains_key(&word) {
                        self.cgroups.extend(cgroups::paths_by_id());
                    }
                    self.cgroups.entry(word).or_insert_with(|| format!("[removed {word}]")).clone()
                }
                FieldKind::Device => {
                    self.devices.entry(word).or_insert_with(|| device(word)).clone()
                }
                FieldKind::SystemCall => system_calls::name(word).into(),
                FieldKind::Site => self.sites.get(word as usize).cloned().unwrap_or_default(),
                FieldKind::Softirq => SOFTIRQS
                    .get(word as usize)
                    .map_or_else(|| word.to_string(), |&name| name.into()),
            })
        });
        parts.collect()
    }
}

pub fn array(bytes: &[u8], element: u32, is_signed: bool) -> String {
    let numbers = bytes.chunks_exact(element as usize).map(|bytes| {
        let word = bytes.iter().rev().fold(0u64, |word, &byte| word << 8 | u64::from(byte));
        let unused = 64 - 8 * element;
        if is_signed {
            ((word << unused).cast_signed() >> unused).to_string()
        } else {
            word.to_string()
        }
    });
    format!("[{}]", numbers.collect::<Vec<String>>().join(","))
}

/// Within the kernel, the minor number has twenty bits.
pub fn device(number: u64) -> String {
    let numbers = format!("{}:{}", number >> 20, number & 0xF_FFFF);
    let link = fs::read_link(format!("/sys/dev/block/{numbers}")).unwrap_or_default();
    link.file_name().map_or(numbers, |name| name.to_string_lossy().into())
}
