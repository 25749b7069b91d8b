//! Fuzzing entry points for the kernel's records.

use super::mappings::sideband::event;
use super::plain;
use crate::base::units::Pid;
use crate::binary::mapping::Mapping;
use crate::os::perf_event::abi;
use crate::os::ring::Record;

pub fn record(kind: u8, body: &[u8]) {
    let record = Record { kind: kind.into(), misc: abi::PERF_RECORD_MISC_COMM_EXEC as u16, body };
    event::parse(&record);
    event::parse_thread(&record);
    plain::sample::parse(kind.into(), body, kind.is_multiple_of(2).then_some(1));
    Mapping::parse(Pid(1), body);
}
