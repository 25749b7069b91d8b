//! The tasks' names and mappings, as of the records read so far.

use std::rc::Rc;

use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::{CpuMode, EventRecord, Mmap2FileId};

use super::machine::{CodeFinder, FileIdentity};
use crate::base::units::{Pid, Timestamp};
use crate::binary::address_space::{AddressSpace, Placed, locate};
use crate::binary::code::{Address, Code};
use crate::model::profile::Thread;
use crate::os::perf_event::abi;

pub struct RecordedProcesses<'a> {
    pub machine: CodeFinder<'a>,
    spaces: HashMap<Pid, Rc<AddressSpace>>,
    names: HashMap<Pid, String>,
}

/// The address spaces in which one sample's addresses are looked up.
pub struct SampleSpace<'a> {
    user: Option<&'a AddressSpace>,
    knows_kernel: bool,
}

impl SampleSpace<'_> {
    pub fn user(&self, address: u64) -> Option<Address> {
        locate(self.user?, address, &(Timestamp::ALWAYS..=Timestamp::ALWAYS))
    }

    pub fn kernel(&self, address: u64) -> Address {
        Address { code: Code::Kernel, offset: if self.knows_kernel { address } else { 0 } }
    }
}

fn id(number: i32) -> Pid {
    Pid(number.cast_unsigned())
}

impl<'a> RecordedProcesses<'a> {
    pub fn new(machine: CodeFinder<'a>) -> Self {
        let names = [(Pid(0), "swapper".to_owned())].into_iter().collect();
        Self { machine, spaces: HashMap::default(), names }
    }

    pub fn apply(&mut self, record: &EventRecord, misc: u16) {
        let (pid, mode, start, length, offset, path, identity) = match record {
            EventRecord::Comm(comm) => {
                self.names
                    .insert(id(comm.tid), String::from_utf8_lossy(&comm.name.as_slice()).into());
                if comm.is_execve {
                    self.spaces.remove(&id(comm.pid));
                }
                return;
            }
            EventRecord::Fork(fork) => {
                match self.names.get(&id(fork.ptid)).filter(|_| fork.ptid != 0).cloned() {
                    Some(name) => self.names.insert(id(fork.tid), name),
                    None => self.names.remove(&id(fork.tid)),
                };
                if fork.pid != fork.ppid {
                    let parents = self.spaces.get(&id(fork.ppid)).cloned().unwrap_or_default();
                    self.spaces.insert(id(fork.pid), parents);
                }
                return;
            }
            EventRecord::Mmap(it) if it.is_executable => (
                it.pid,
                it.cpu_mode,
                it.address,
                it.length,
                it.page_offset,
                it.path,
                FileIdentity::Unknown,
            ),
            EventRecord::Mmap2(it) if u32::from(misc) & abi::PERF_RECORD_MISC_MMAP_DATA == 0 => {
                let identity = match &it.file_id {
                    Mmap2FileId::BuildId(id) => FileIdentity::BuildId(id.clone()),
                    Mmap2FileId::InodeAndVersion(file) => FileIdentity::Inode(file.inode),
                };
                (it.pid, it.cpu_mode, it.address, it.length, it.page_offset, it.path, identity)
            }
            _ => return,
        };
        if mode == CpuMode::Kernel {
            return self.machine.see_kernel(&path.as_slice(), offset, &identity);
        }
        let placed = Placed::new(
            self.machine.code(id(pid), &path.as_slice(), start, identity),
            start,
            offset,
        );
        let space = Rc::make_mut(self.spaces.entry(id(pid)).or_default());
        space.insert(start..start.saturating_add(length), Timestamp::ALWAYS, placed);
        space.forget_before(Timestamp::NEVER);
    }

    pub fn space(&self, pid: Pid) -> SampleSpace<'_> {
        SampleSpace {
            user: self.spaces.get(&pid).map(Rc::as_ref),
            knows_kernel: self.machine.is_same_boot,
        }
    }

    pub fn thread(&self, pid: Pid, tid: Pid) -> Thread {
        let name = self.names.get(&tid).cloned();
        Thread::new(pid, tid, name.unwrap_or_else(|| format!(":{}", tid.0.cast_signed())))
    }
}
