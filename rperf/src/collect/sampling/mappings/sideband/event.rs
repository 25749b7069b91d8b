//! What a sideband record says, and how it is decoded.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

use bytemuck::{Pod, Zeroable};

use crate::base::units::{Pid, Timestamp};
use crate::binary::mapping::Mapping;
use crate::collect::lineage::ThreadChange;
use crate::os::perf_event::abi;
use crate::os::ring::{Record, split};

#[derive(Debug)]
pub enum SidebandEvent {
    Map {
        pid: Pid,
        mapping: Mapping,
    },
    Exec {
        pid: Pid,
    },
    Fork {
        parent: Pid,
        child: Pid,
    },
    /// The first thread of a process has exited. Others may run on.
    Exit {
        pid: Pid,
    },
    Thread {
        pid: Pid,
        tid: Pid,
        change: ThreadChange,
    },
    /// A BPF function was loaded or unloaded.
    BpfFunction {
        start: u64,
        end: u64,
        name: String,
        is_new: bool,
    },
    /// Records may be missing from now until then.
    Gap {
        until: Timestamp,
    },
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Mmap2 {
    pid: u32,
    tid: u32,
    address: u64,
    length: u64,
    offset: u64,
    major: u32,
    minor: u32,
    inode: u64,
    generation: u64,
    protection: u32,
    flags: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Ksymbol {
    address: u64,
    length: u32,
    kind: u16,
    flags: u16,
}

pub fn parse(record: &Record) -> Option<SidebandEvent> {
    match record.kind {
        abi::PERF_RECORD_MMAP2 => {
            let (map, path) = split::<Mmap2>(record.body)?;
            let mapping = Mapping {
                thread: Pid(map.tid),
                start: map.address,
                end: map.address.checked_add(map.length)?,
                offset: map.offset,
                device: nix::sys::stat::makedev(map.major.into(), map.minor.into()),
                inode: map.inode,
                generation: map.generation,
                is_executable: true,
                path: OsStr::from_bytes(CStr::from_bytes_until_nul(path).ok()?.to_bytes()).into(),
            };
            Some(SidebandEvent::Map { pid: Pid(map.pid), mapping })
        }
        abi::PERF_RECORD_COMM if u32::from(record.misc) & abi::PERF_RECORD_MISC_COMM_EXEC != 0 => {
            Some(SidebandEvent::Exec { pid: Pid(split::<u32>(record.body)?.0) })
        }
        abi::PERF_RECORD_FORK | abi::PERF_RECORD_EXIT => {
            let [pid, parent, thread] = split::<[u32; 3]>(record.body)?.0.map(Pid);
            let born = record.kind == abi::PERF_RECORD_FORK;
            (pid == thread).then_some(if born {
                SidebandEvent::Fork { parent, child: pid }
            } else {
                SidebandEvent::Exit { pid }
            })
        }
        abi::PERF_RECORD_KSYMBOL => {
            let (symbol, name) = split::<Ksymbol>(record.body)?;
            let is_bpf = u32::from(symbol.kind) == abi::PERF_RECORD_KSYMBOL_TYPE_BPF;
            is_bpf.then_some(SidebandEvent::BpfFunction {
                is_new: u32::from(symbol.flags) & abi::PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER == 0,
                start: symbol.address,
                end: symbol.address.checked_add(symbol.length.into())?,
                name: CStr::from_bytes_until_nul(name).ok()?.to_string_lossy().into_owned(),
            })
        }
        _ => None,
    }
}

pub fn parse_thread(record: &Record) -> Option<SidebandEvent> {
    if record.kind == abi::PERF_RECORD_COMM {
        let ([pid, tid], name) = split::<[u32; 2]>(record.body)?;
        let change = ThreadChange::Named {
            name: CStr::from_bytes_until_nul(name).ok()?.to_string_lossy().into(),
            is_from_exec: u32::from(record.misc) & abi::PERF_RECORD_MISC_COMM_EXEC != 0,
        };
        return Some(SidebandEvent::Thread { pid: Pid(pid), tid: Pid(tid), change });
    }
    let [pid, process, tid, thread] = split::<[u32; 4]>(record.body)?.0.map(Pid);
    let change = match record.kind {
        abi::PERF_RECORD_FORK => ThreadChange::Started { process, thread },
        abi::PERF_RECORD_EXIT => ThreadChange::Ended { parent: process },
        _ => return None,
    };
    Some(SidebandEvent::Thread { pid, tid, change })
}
