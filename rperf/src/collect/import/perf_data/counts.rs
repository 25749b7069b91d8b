//! Removes the `PERF_SAMPLE_READ` counts of `:S` from a sample, since the library misreads their
//! layout.

use linux_perf_data::linux_perf_event_reader::{
    RawData, RawEventRecord, ReadFormat, RecordType, SampleFormat,
};

use crate::os::perf_event::abi;

/// The sample's fields that come before the counts, each one word long.
pub const EARLIER: SampleFormat = SampleFormat::IDENTIFIER
    .union(SampleFormat::IP)
    .union(SampleFormat::TID)
    .union(SampleFormat::TIME)
    .union(SampleFormat::ADDR)
    .union(SampleFormat::ID)
    .union(SampleFormat::STREAM_ID)
    .union(SampleFormat::CPU)
    .union(SampleFormat::PERIOD);

/// Gives the record without its counts, and the sampled event's count. `whole_format` is the full
/// `read_format`. `body` is scratch space.
pub fn take_out<'a>(
    record: &RawEventRecord<'a>,
    whole_format: u64,
    body: &'a mut Vec<u8>,
) -> (RawEventRecord<'a>, Option<u64>) {
    let (mut record, info) = (record.clone(), record.parse_info);
    if record.record_type != RecordType::SAMPLE || !info.sample_format.contains(SampleFormat::READ)
    {
        return (record, None);
    }
    body.extend_from_slice(&record.data.as_slice());
    let start = (info.sample_format & EARLIER).bits().count_ones() as usize;
    let has = |bits: ReadFormat| (info.read_format & bits).bits().count_ones() as usize;
    let times = has(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
    let each =
        1 + has(ReadFormat::ID) + usize::from(whole_format & u64::from(abi::PERF_FORMAT_LOST) != 0);
    let words = body.as_chunks::<8>().0;
    let counts = match words.get(start).filter(|_| has(ReadFormat::GROUP) != 0) {
        Some(&members) => 1 + each * words.len().min(u64::from_le_bytes(members) as usize),
        None => each,
    };
    let own =
        words.get(start + has(ReadFormat::GROUP) * (1 + times)).copied().map(u64::from_le_bytes);
    let [start, end] = [start, start + times + counts].map(|word| 8 * word.min(words.len()));
    body.drain(start..end);
    record.parse_info.sample_format.remove(SampleFormat::READ);
    (RawEventRecord { data: RawData::Single(body), ..record }, own)
}
