//! Puts a header and its features around the records, which makes a `perf.data`.

use std::fs::File;
use std::io::{self, Seek, Write};

use bytemuck::{Zeroable, bytes_of, cast_slice};

use super::formats::{RecordedTracepoint, SUBSYSTEM};
use crate::model::format::perf_data::{EVENT_DESC, FileHeader, MAGIC, Section};
use crate::model::format::tracing_data;
use crate::os::perf_event::bytes_of_attributes;

const TRACING_DATA: u64 = 1;
const ARCH: u64 = 6;
const NRCPUS: u64 = 7;

pub struct SchedRecording {
    pub(super) tracepoints: Vec<RecordedTracepoint>,
    pub(super) records: File,
    /// The numbers of the machine's CPUs, and of those that are online.
    pub(super) cpus: [u32; 2],
    pub samples: u64,
    pub lost: u64,
}

impl SchedRecording {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        // Gives each part its section, in the order in which they are written.
        let mut end = size_of::<FileHeader>() as u64;
        let mut place = |size: usize| {
            end += size as u64;
            Section { offset: end - size as u64, size: size as u64 }
        };
        let (mut ids, mut attributes) = (Vec::new(), Vec::new());
        for tracepoint in &self.tracepoints {
            let own: &[u8] = cast_slice(&tracepoint.sample_ids);
            ids.extend(own);
            attributes.extend(bytes_of_attributes(&tracepoint.attributes()));
            attributes.extend(bytes_of(&place(own.len())));
        }
        let features = self.features();
        let header = FileHeader {
            magic: bytemuck::pod_read_unaligned(MAGIC),
            size: size_of::<FileHeader>() as u64,
            attribute_size: (attributes.len() / self.tracepoints.len()) as u64,
            attributes: place(attributes.len()),
            data: place(self.records.metadata()?.len() as usize),
            event_types: Section::zeroed(),
            features: [features.iter().map(|(bit, _)| 1 << bit).sum(), 0, 0, 0],
        };
        place(features.len() * size_of::<Section>());
        let sections = features.each_ref().map(|(_, bytes)| place(bytes.len()));

        out.write_all(&[bytes_of(&header), &ids, &attributes].concat())?;
        (&self.records).rewind()?;
        io::copy(&mut &self.records, out)?;
        out.write_all(bytes_of(&sections))?;
        features.iter().try_for_each(|(_, bytes)| out.write_all(bytes))
    }

    /// In the order of their bits.
    fn features(&self) -> [(u64, Vec<u8>); 4] {
        let formats: Vec<String> = self.tracepoints.iter().map(|it| it.format.clone()).collect();
        let size = self.tracepoints[0].attributes().size;
        let mut events = bytes_of(&[self.tracepoints.len() as u32, size]).to_vec();
        for tracepoint @ RecordedTracepoint { name, sample_ids, .. } in &self.tracepoints {
            events.extend(bytes_of_attributes(&tracepoint.attributes()));
            events.extend((sample_ids.len() as u32).to_le_bytes());
            events.extend(string(&format!("{SUBSYSTEM}:{name}")));
            events.extend(cast_slice::<u64, u8>(sample_ids));
        }
        [
            (TRACING_DATA, tracing_data::write(SUBSYSTEM, &formats, procfs::page_size() as u32)),
            (ARCH, string(std::env::consts::ARCH)),
            (NRCPUS, bytes_of(&self.cpus).to_vec()),
            (EVENT_DESC, events),
        ]
    }
}

fn string(text: &str) -> Vec<u8> {
    let size = (text.len() + 1).next_multiple_of(8);
    [&(size as u32).to_le_bytes(), text.as_bytes(), &vec![0; size - text.len()]].concat()
}
