//! Checks the counts in a `perf.data` that the library would allocate for without checking.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use linux_perf_data::linux_perf_event_reader::constants::PERF_RECORD_MISC_MMAP_BUILD_ID;
use linux_perf_data::linux_perf_event_reader::{RawEventRecord, RecordType, SampleFormat};

use super::counts::EARLIER;
use crate::model::format::perf_data::EVENT_DESC;

/// The size of the header in pipe mode.
pub const SIZE_IN_A_PIPE: u64 = 16;

const TRACING_DATA: u32 = 66;
const AUXTRACE: u32 = 71;
const HEADER_FEATURE: u32 = 80;

fn damaged(how: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, how)
}

/// The library asserts that a mapping's build ID fits its field.
pub fn has_overlong_build_id(record: &RawEventRecord) -> bool {
    const LENGTH_AT: usize = 32;
    const LONGEST: u8 = 20;
    record.record_type == RecordType::MMAP2
        && record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0
        && record.data.as_slice().get(LENGTH_AT) > Some(&LONGEST)
}

/// The library's product of a call chain's length would overflow. The sample must have no counts.
pub fn has_overlong_call_chain(record: &RawEventRecord) -> bool {
    let fields = record.parse_info.sample_format;
    let length = || {
        let at = 8 * (fields & EARLIER).bits().count_ones() as usize;
        record.data.as_slice().get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
    };
    record.record_type == RecordType::SAMPLE
        && fields.contains(SampleFormat::CALLCHAIN)
        && length() > Some(u16::MAX.into())
}

pub fn check_events(section: &[u8]) -> io::Result<()> {
    let mut rest = section;
    // Skips `bytes`, and reads the count after them.
    let mut count_after = |bytes: usize| {
        let (count, after) = rest.get(bytes..)?.split_first_chunk()?;
        rest = after;
        Some(u32::from_le_bytes(*count) as usize)
    };
    let mut fits = || {
        let (events, attribute_size, mut tail) = (count_after(0)?, count_after(0)?, 0);
        for _ in 0..events {
            let ids = count_after(tail + attribute_size)?;
            tail = count_after(0)? + 8 * ids;
        }
        Some(tail)
    };
    let tail = fits();
    tail.filter(|&tail| tail <= rest.len())
        .map(drop)
        .ok_or_else(|| damaged("its list of events is wrong"))
}

/// Gives the length of the whole records, and the range of a pipe's tracing data, which the library
/// would misread as records.
pub fn check_records(
    file: &mut (impl Read + Seek),
    Range { start, end }: Range<u64>,
) -> io::Result<(u64, Range<u64>)> {
    file.seek(SeekFrom::Start(start))?;
    let mut formats = 0..0;
    let (mut file, mut at, mut head) = (BufReader::with_capacity(1 << 16, file), start, [0; 8]);
    while file.read_exact(&mut head).is_ok() {
        let [kind, rest] = bytemuck::cast::<[u8; 8], [u32; 2]>(head);
        let mut size = u64::from(rest >> 16);
        if size < 8 || at + size > end {
            break;
        }
        let mut body = Vec::new();
        if matches!(kind, TRACING_DATA | AUXTRACE | HEADER_FEATURE) {
            file.by_ref().take(size - 8).read_to_end(&mut body)?;
        }
        match body.split_first_chunk().map(|(first, rest)| (kind, u64::from_le_bytes(*first), rest))
        {
            // The library looks at only the lower half.
            Some((HEADER_FEATURE, feature, section)) if feature as u32 == EVENT_DESC as u32 => {
                check_events(section)?;
            }
            Some((AUXTRACE, trace, _)) if trace > end - at - size => {
                return Err(damaged("a trace is cut short"));
            }
            Some((AUXTRACE, trace, _)) => size += trace,
            _ if kind == TRACING_DATA && start == SIZE_IN_A_PIPE && formats.is_empty() => {
                size += body.first_chunk().map_or(0, |it| u32::from_le_bytes(*it).into());
                formats = at..at + size;
            }
            _ => {}
        }
        at += size;
        file.seek_relative((size - 8 - body.len() as u64).cast_signed())?;
    }
    Ok((at - start, formats))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_must_fit_into_its_section() {
        let section = |events: u32, ids: u32, name: u32| [events, 4, 0, ids, name, 0, 0, 0];
        assert!(check_events(bytemuck::bytes_of(&section(1, 1, 4))).is_ok());
        for wrong in [section(u32::MAX, 1, 4), section(1, u32::MAX, 4), section(1, 1, 5)] {
            assert!(check_events(bytemuck::bytes_of(&wrong)).is_err());
        }
    }
}
