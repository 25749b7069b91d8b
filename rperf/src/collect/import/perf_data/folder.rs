//! The folder of `perf record --threads`. Its file `data` has the header, and `data.0`, `data.1` and
//! so on have the bare records that each of perf's threads wrote.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use linux_perf_data::linux_perf_event_reader::{RawData, RawEventRecord};
use linux_perf_data::{Error, PerfFile, PerfFileReader, PerfFileRecord};
use log::warn;

use super::sizes::{SIZE_IN_A_PIPE, check_records};
use super::stream::{RecordSource, damaged};
use crate::model::format::perf_data::{FINISHED_ROUND, HEADER_ATTR, MAGIC, add_record};
use crate::os::descriptors;
use crate::os::file::OpenFile;

const HEADER: &str = "data";

/// A record's size has 16 bits.
const IDS_IN_A_RECORD: usize = 4096;

/// The file with the header, if `path` is a folder of perf's.
pub fn header_in(path: &Path) -> Option<PathBuf> {
    let (path, mut start) = (path.join(HEADER), [0; MAGIC.len()]);
    OpenFile::open(&path).ok()?.file.read_exact(&mut start).ok()?;
    (start == MAGIC).then_some(path)
}

/// Opens the files of records. `header` is `None` if that was not read from a file.
pub fn parts_beside(header: Option<&Path>) -> io::Result<Vec<File>> {
    // Another name is that of a copy, which the files beside it may have nothing to do with.
    let header = header.and_then(|path| path.canonicalize().ok());
    let folder = header.as_deref().filter(|path| path.ends_with(HEADER)).and_then(Path::parent);
    let entries = folder.map(fs::read_dir).transpose()?.into_iter().flatten().flatten();
    let numbered = entries.filter_map(|entry| {
        let number: usize = entry.file_name().to_str()?.strip_prefix("data.")?.parse().ok()?;
        Some((number, entry.path()))
    });
    let mut parts: Vec<(usize, PathBuf)> = numbered.collect();
    parts.sort_unstable();
    if parts.is_empty() {
        return Err(io::Error::other(
            "it is only the header of a folder from `perf record --threads`, and the samples are \
             in that folder's other files",
        ));
    }
    if let Some(absent) = (0..).zip(&parts).position(|(index, part)| part.0 != index) {
        warn!("the folder lacks data.{absent}, and so the samples of some CPUs");
    }
    // There may be one for each CPU. If the limit stays, an opening below tells of it.
    let _ = descriptors::raise_limit();
    let open = |(number, path): &(usize, PathBuf)| {
        OpenFile::open(path)
            .map(|opened| opened.file)
            .map_err(|cause| io::Error::new(cause.kind(), format!("data.{number}: {cause}")))
    };
    parts.iter().map(open).collect()
}

/// One file's stream, and the record that it gave last.
struct Part<'a> {
    stream: Box<dyn RecordSource + 'a>,
    /// Its event's index, and all of it but its body.
    head: Option<(usize, RawEventRecord<'static>)>,
    body: Vec<u8>,
}

/// The records of all the files, in time order.
pub struct Merged<'a> {
    parts: Vec<Part<'a>>,
    /// The time of each part's waiting record.
    waiting: BinaryHeap<Reverse<(Option<u64>, usize)>>,
    /// The parts that have no record waiting, and may have more.
    spent: Vec<usize>,
    pub is_cut: bool,
}

impl<'a> Merged<'a> {
    /// `first` is the stream of the header's file, and `attributes` and `ids` are from that header.
    pub fn new(
        first: Box<dyn RecordSource + 'a>,
        files: Vec<File>,
        attributes: &[Vec<u8>],
        ids: &[(u64, usize)],
    ) -> io::Result<Self> {
        let (header, mut streams, mut is_cut) = (pipe_header(attributes, ids)?, vec![first], false);
        for mut file in files {
            let length = file.seek(SeekFrom::End(0))?;
            let (whole, _) = check_records(&mut file, 0..length)?;
            is_cut |= whole != length;
            file.rewind()?;
            let records = Cursor::new(header.clone()).chain(BufReader::new(file).take(whole));
            streams
                .push(Box::new(PerfFileReader::parse_pipe(records).map_err(damaged)?.record_iter));
        }
        let spent = (0..streams.len()).collect();
        let parts = streams.into_iter().map(|stream| Part { stream, head: None, body: Vec::new() });
        Ok(Self { parts: parts.collect(), waiting: BinaryHeap::new(), spent, is_cut })
    }
}

impl RecordSource for Merged<'_> {
    fn next(&mut self, file: &mut PerfFile) -> Result<Option<PerfFileRecord<'_>>, Error> {
        while let Some(index) = self.spent.pop() {
            let Part { stream, head, body } = &mut self.parts[index];
            while let Some(record) = stream.next(file)? {
                let PerfFileRecord::EventRecord { attr_index, record } = record else { continue };
                self.waiting.push(Reverse((record.timestamp(), index)));
                body.clear();
                body.extend_from_slice(&record.data.as_slice());
                let RawEventRecord { record_type, misc, parse_info, .. } = record;
                let bare = RawEventRecord { record_type, misc, parse_info, data: RawData::empty() };
                *head = Some((attr_index, bare));
                break;
            }
        }
        let Some(Reverse((_, index))) = self.waiting.pop() else { return Ok(None) };
        self.spent.push(index);
        let Part { head, body, .. } = &mut self.parts[index];
        Ok(head.take().map(|(attr_index, record)| PerfFileRecord::EventRecord {
            attr_index,
            record: RawEventRecord { data: RawData::Single(body), ..record },
        }))
    }
}

/// What makes bare records read as the output of perf's pipe mode.
fn pipe_header(attributes: &[Vec<u8>], ids: &[(u64, usize)]) -> io::Result<Vec<u8>> {
    let mut of_events = vec![Vec::new(); attributes.len()];
    for &(id, event) in ids {
        of_events[event].push(id);
    }
    let mut header = [MAGIC, &SIZE_IN_A_PIPE.to_le_bytes()].concat();
    for (attributes, ids) in attributes.iter().zip(&of_events) {
        for ids in ids.chunks(IDS_IN_A_RECORD).chain(ids.is_empty().then_some(&[][..])) {
            add_record(&mut header, HEADER_ATTR, 0, &[attributes, bytemuck::cast_slice(ids)])?;
        }
    }
    // The library would not decompress the first record after the attributes.
    add_record(&mut header, FINISHED_ROUND, 0, &[]).map(|()| header)
}
