//! The records of a `perf.data` in time order, whether it is a file, a pipe's output or a folder.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::ControlFlow;

use linux_perf_data::linux_perf_event_reader::{EventRecord, SampleRecord};
use linux_perf_data::{
    Feature, PerfFile, PerfFileReader, PerfFileRecord, RawUserRecord, UserRecord, UserRecordType,
};
use log::warn;

use super::folder::Merged;
use super::header::{self, Repaired};
use super::stream::{RecordSource, damaged};
use super::{counts, sizes};
use crate::base::units::Pid;
use crate::os::perf_event::abi;

/// Marks the "lost" samples that the user's own filter has dropped.
const FILTERED_BY_BPF: u16 = 1 << 15;

pub enum PerfRecord<'a> {
    /// `event` is an index of the file's attributes. `count` is that event's, with `:S`.
    Sample { event: usize, sample: &'a SampleRecord<'a>, count: Option<u64> },
    /// A ring was full until now.
    Lost { count: u64, time: Option<u64>, cpu: Option<u32> },
    /// A mapping, a name, a fork and the like.
    Sideband { record: &'a EventRecord<'a>, misc: u16, time: Option<u64> },
    /// The threads that were chosen, as by `-p`. It is empty for whole CPUs.
    Targets(Vec<Pid>),
}

pub struct PerfRecords<'a> {
    pub file: PerfFile,
    /// The formats of its tracepoints, if it has any.
    pub tracing_data: Vec<u8>,
    /// The records that did not fit into the rings, of those read so far.
    pub lost: u64,
    stream: Box<dyn RecordSource + 'a>,
    /// Each sample id with its event's index, sorted. The library cannot find these in a truncated
    /// file.
    ids: Vec<(u64, usize)>,
    read_format: u64,
}

impl<'a> PerfRecords<'a> {
    /// `parts` gives the files beside it, and is called only if it is the header of a folder.
    pub fn open(
        mut file: impl Read + Seek + 'a,
        parts: impl FnOnce() -> io::Result<Vec<File>>,
    ) -> io::Result<Self> {
        let read_format = header::read_format(&mut file)?;
        let (file, stream, ids, tracing_data): (_, Box<dyn RecordSource>, _, _) =
            if header::is_of_a_pipe(&mut file)? {
                let (records, tracing_data, is_cut) = header::records_of_pipe(file)?;
                warn_if(is_cut);
                let reader =
                    PerfFileReader::parse_pipe(BufReader::new(records)).map_err(damaged)?;
                (reader.perf_file, Box::new(reader.record_iter), Vec::new(), tracing_data)
            } else {
                let mut file = Repaired::new(file)?;
                let (ids, mut is_cut) = (file.ids()?, file.is_cut);
                let attributes = file.is_of_a_folder.then(|| file.attributes()).transpose()?;
                let PerfFileReader { perf_file, record_iter } =
                    PerfFileReader::parse_file(BufReader::with_capacity(1 << 18, file))
                        .map_err(damaged)?;
                let mut stream: Box<dyn RecordSource> = Box::new(record_iter);
                if let Some(attributes) = attributes {
                    let merged = Merged::new(stream, parts()?, &attributes, &ids)?;
                    is_cut |= merged.is_cut;
                    stream = Box::new(merged);
                }
                warn_if(is_cut);
                let tracing_data = perf_file.feature_section_data(Feature::TRACING_DATA);
                let tracing_data = tracing_data.unwrap_or_default().to_vec();
                (perf_file, stream, ids, tracing_data)
            };
        if file.is_stats() || !(1..=u16::MAX.into()).contains(&file.event_attributes().len()) {
            return Err(io::Error::other("it holds counts, and no samples"));
        }
        Ok(Self { file, tracing_data, lost: 0, stream, ids, read_format })
    }

    /// Visits the records up to the end or to any damage, of which it warns.
    pub fn read(&mut self, mut visit: impl FnMut(PerfRecord) -> ControlFlow<()>) {
        let last_event = self.file.event_attributes().len() - 1;
        let (mut unreadable, mut lost_samples, mut body) = (0u64, 0u64, Vec::new());
        let mut flow = ControlFlow::Continue(());
        while flow.is_continue() {
            let (index, record) = match self.stream.next(&mut self.file) {
                Ok(Some(PerfFileRecord::EventRecord { attr_index, record })) => {
                    (attr_index, record)
                }
                Ok(Some(PerfFileRecord::UserRecord(record))) => {
                    flow = targets(&record).map_or(flow, |ids| visit(PerfRecord::Targets(ids)));
                    continue;
                }
                Ok(None) => break,
                Err(cause) => {
                    warn!("the file is damaged ({cause}); this is what came before");
                    break;
                }
            };
            body.clear();
            let (record, count) = counts::take_out(&record, self.read_format, &mut body);
            if sizes::has_overlong_build_id(&record) || sizes::has_overlong_call_chain(&record) {
                unreadable += 1;
                continue;
            }
            match record.parse() {
                Ok(EventRecord::Sample(sample)) => {
                    let find = |id| self.ids.binary_search_by_key(&id, |it| it.0).ok();
                    let event = sample.id.and_then(find).map_or(index, |at| self.ids[at].1);
                    flow = visit(PerfRecord::Sample {
                        event: event.min(last_event),
                        sample: &sample,
                        count,
                    });
                }
                Ok(EventRecord::Lost(lost)) => {
                    self.lost = self.lost.saturating_add(lost.count);
                    let cpu = record.common_data().ok().and_then(|it| it.cpu);
                    flow = visit(PerfRecord::Lost {
                        count: lost.count,
                        time: record.timestamp(),
                        cpu,
                    });
                }
                _ if record.record_type.0 == abi::PERF_RECORD_LOST_SAMPLES => {
                    let count = record.data.as_slice().first_chunk().copied();
                    let count = count.filter(|_| record.misc & FILTERED_BY_BPF == 0);
                    lost_samples = lost_samples.saturating_add(count.map_or(0, u64::from_le_bytes));
                }
                Ok(other) => {
                    let (misc, time) = (record.misc, record.timestamp());
                    flow = visit(PerfRecord::Sideband { record: &other, misc, time });
                }
                Err(_) => unreadable += 1,
            }
        }
        // At its end, perf writes `LOST_SAMPLES` records that include the `LOST` counts.
        self.lost = self.lost.max(lost_samples);
        if unreadable > 0 {
            warn!("{unreadable} of the file's records are damaged, and left out");
        }
    }
}

fn targets(record: &RawUserRecord) -> Option<Vec<Pid>> {
    let is_map = record.record_type == UserRecordType::PERF_THREAD_MAP;
    let UserRecord::ThreadMap(map) = is_map.then(|| record.parse())?.ok()? else { return None };
    // Any thread is -1.
    let ids = map.iter().filter_map(|entry| i32::try_from(entry.tid).ok());
    Some(ids.map(|id| Pid(id.cast_unsigned())).collect())
}

fn warn_if(is_cut: bool) {
    if is_cut {
        warn!("the file is cut short, or perf was stopped; this is what it holds");
    }
}
