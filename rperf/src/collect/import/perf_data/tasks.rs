//! Reads the lives of tasks from perf's records.

use std::time::Duration;

use linux_perf_data::linux_perf_event_reader::EventRecord;

use crate::base::units::Pid;
use crate::collect::lineage::{Lineage, ThreadChange};

pub fn apply(lineage: &mut Lineage, record: &EventRecord, time: Option<Duration>) {
    let id = |number: i32| Pid(number.cast_unsigned());
    let (pid, tid, change) = match record {
        EventRecord::Fork(it) => {
            (it.pid, it.tid, ThreadChange::Started { process: id(it.ppid), thread: id(it.ptid) })
        }
        EventRecord::Exit(it) => (it.pid, it.tid, ThreadChange::Ended { parent: id(it.ppid) }),
        EventRecord::Comm(it) => {
            let name = String::from_utf8_lossy(&it.name.as_slice()).into();
            (it.pid, it.tid, ThreadChange::Named { name, is_from_exec: it.is_execve })
        }
        _ => return,
    };
    lineage.apply(time, id(pid), id(tid), &change);
}
