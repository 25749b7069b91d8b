//! The header of a `perf.data`, repaired if the file is truncated.
//!
//! perf writes the size of the data last, and the event names and build IDs after the data. The
//! library reads those first, and trusts every size.

use std::io::{self, Read, Seek, SeekFrom};

use bytemuck::{Pod, Zeroable};

use super::sizes::{SIZE_IN_A_PIPE, check_events, check_records};
use crate::model::format::perf_data::{EVENT_DESC, FileHeader, Section};

/// The feature of a file whose samples are in the files beside it.
const DIR_FORMAT: u64 = 24;

fn read_at<T: Pod>(file: &mut (impl Read + Seek), offset: u64) -> io::Result<T> {
    let mut value = T::zeroed();
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytemuck::bytes_of_mut(&mut value)).map(|()| value)
}

pub fn is_of_a_pipe(file: &mut (impl Read + Seek)) -> io::Result<bool> {
    let [_, size]: [u64; 2] = read_at(file, 0)?;
    Ok(size == SIZE_IN_A_PIPE)
}

/// The first event's `read_format`, with the bits that the library drops. Zero if the file ends
/// before it.
pub fn read_format(file: &mut (impl Read + Seek)) -> io::Result<u64> {
    const IN_ATTRIBUTES: u64 = 32;
    // In a pipe they are the first record, after its own header.
    let start = if is_of_a_pipe(file)? {
        SIZE_IN_A_PIPE + 8
    } else {
        read_at::<FileHeader>(file, 0)?.attributes.offset
    };
    Ok(read_at(file, start.saturating_add(IN_ATTRIBUTES)).unwrap_or(0))
}

/// The output of perf's pipe mode, with its sizes checked and its tracing data apart. Also gives
/// whether the last record is cut short.
pub fn records_of_pipe(mut file: impl Read + Seek) -> io::Result<(impl Read, Vec<u8>, bool)> {
    let length = file.seek(SeekFrom::End(0))?;
    let (whole, formats) = check_records(&mut file, SIZE_IN_A_PIPE..length)?;
    let mut before = Vec::new();
    file.rewind()?;
    file.by_ref().take(formats.start).read_to_end(&mut before)?;
    let mut tracing_data = Vec::new();
    file.by_ref().take(formats.end - formats.start).read_to_end(&mut tracing_data)?;
    Ok((io::Cursor::new(before).chain(file), tracing_data, SIZE_IN_A_PIPE + whole != length))
}

/// The file, with a header that refers to nothing beyond its end.
pub struct Repaired<F> {
    file: F,
    header: FileHeader,
    length: u64,
    position: u64,
    pub is_cut: bool,
    pub is_of_a_folder: bool,
}

impl<F: Read + Seek> Repaired<F> {
    pub fn new(mut file: F) -> io::Result<Self> {
        let mut header: FileHeader = read_at(&mut file, 0)?;
        let length = file.seek(SeekFrom::End(0))?;
        if !header.attributes.is_within(length) || header.data.offset > length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // The library would divide by it.
        if header.attribute_size == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "its events have no size"));
        }
        // perf has not written `event_types` for a decade, and these feature bits are another
        // tool's.
        (header.event_types, header.features[2], header.features[3]) = (Section::zeroed(), 0, 0);
        let features = u64::from(header.features.iter().map(|bits| bits.count_ones()).sum::<u32>());
        let list = header.data.offset.saturating_add(header.data.size);
        let sections = (0..features).map(|index| {
            let listed = read_at::<Section>(&mut file, list.saturating_add(index * 16));
            listed.ok().filter(|section| section.is_within(length))
        });
        let sections = sections.collect::<Option<Vec<Section>>>().filter(|sections| {
            header.data.size != 0
                && list <= length
                && sections.iter().map(|it| it.size).sum::<u64>() <= length
        });
        let end = if header.data.size == 0 { length } else { list.min(length) };
        let (whole, _) = check_records(&mut file, header.data.offset..end)?;
        let (is_cut, is_of_a_folder) =
            (sections.is_none(), header.features[0] >> DIR_FORMAT & 1 != 0);
        if is_cut {
            (header.data.size, header.features) = (whole, [0; 4]);
        }
        if let Some(sections) = sections.filter(|_| header.features[0] >> EVENT_DESC & 1 != 0) {
            let events = sections[(header.features[0] % (1 << EVENT_DESC)).count_ones() as usize];
            let mut bytes = vec![0; events.size as usize];
            file.seek(SeekFrom::Start(events.offset))?;
            file.read_exact(&mut bytes)?;
            check_events(&bytes)?;
        }
        Ok(Self { file, header, length, position: 0, is_cut, is_of_a_folder })
    }

    /// Each event's attributes, as bytes.
    pub fn attributes(&mut self) -> io::Result<Vec<Vec<u8>>> {
        let FileHeader { attribute_size: size, attributes, .. } = self.header;
        let mut bytes = vec![0; attributes.size as usize];
        self.file.seek(SeekFrom::Start(attributes.offset))?;
        self.file.read_exact(&mut bytes)?;
        let each = bytes.chunks_exact(size.max(64) as usize);
        let each = each.map(|entry| entry[..entry.len() - size_of::<Section>()].to_vec());
        self.rewind().map(|()| each.collect())
    }

    /// Each id that samples can have, with the index of its event, in order.
    pub fn ids(&mut self) -> io::Result<Vec<(u64, usize)>> {
        let FileHeader { attribute_size: size, attributes, .. } = self.header;
        let mut ids = Vec::new();
        for index in 0..attributes.size / size.max(64) {
            let end = attributes.offset + (index + 1) * size;
            let list: Section = read_at(&mut self.file, end.saturating_sub(16))?;
            if !list.is_within(self.length) || ids.len() as u64 > self.length / 8 {
                return Err(io::Error::new(
                    io::ErrorKind::InvalidData,
                    "an event's ids are missing",
                ));
            }
            for offset in (list.offset..list.offset + list.size / 8 * 8).step_by(8) {
                ids.push((read_at(&mut self.file, offset)?, index as usize));
            }
        }
        ids.sort_unstable();
        self.rewind().map(|()| ids)
    }
}

impl<F: Read> Read for Repaired<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        let own =
            bytemuck::bytes_of(&self.header).get(self.position as usize..).unwrap_or_default();
        let shared = length.min(own.len());
        buffer[..shared].copy_from_slice(&own[..shared]);
        self.position += length as u64;
        Ok(length)
    }
}

impl<F: Seek> Seek for Repaired<F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.file.seek(to)?;
        Ok(self.position)
    }
}
