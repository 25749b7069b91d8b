//! The tasks' names and mappings, as of the records read so far.

use std::ops::RangeInclusive;
use std::rc::Rc;

use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::{CpuMode, EventRecord, Mmap2FileId};

use super::machine::{CodeFinder, FileIdentity};
use crate::base::units::{Pid, Timestamp};
use crate::binary::address_space::{AddressSpace, Placed, locate};
use crate::binary::code::{Address, Code};
use crate::model::profile::{Thread, kernel_module_name};
use crate::os::perf_event::abi;

pub struct RecordedProcesses<'a> {
    pub machine: CodeFinder<'a>,
    spaces: HashMap<Pid, Rc<AddressSpace>>,
    /// Where the kernel proper and its modules lay.
    kernel: AddressSpace,
    names: HashMap<Pid, String>,
}

/// The address spaces in which one sample's addresses are looked up.
pub struct SampleSpace<'a> {
    user: Option<&'a AddressSpace>,
    kernel: &'a AddressSpace,
    machine: &'a CodeFinder<'a>,
}

const EVER: RangeInclusive<Timestamp> = Timestamp::ALWAYS..=Timestamp::ALWAYS;

impl SampleSpace<'_> {
    pub fn user(&self, address: u64) -> Option<Address> {
        let Address { code, offset } = locate(self.user?, address, &EVER)?;
        Some(Address { code: self.machine.hit(code), offset })
    }

    pub fn kernel(&self, address: u64) -> Address {
        if self.machine.is_same_boot {
            return Address { code: Code::Kernel, offset: address };
        }
        Address::of(locate(self.kernel, address, &EVER).map_or(Code::Kernel, |it| it.code))
    }
}

fn id(number: i32) -> Pid {
    Pid(number.cast_unsigned())
}

impl<'a> RecordedProcesses<'a> {
    pub fn new(machine: CodeFinder<'a>) -> Self {
        let names = [(Pid(0), "swapper".to_owned())].into_iter().collect();
        Self { machine, spaces: HashMap::default(), kernel: AddressSpace::default(), names }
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
        let path = path.as_slice();
        let (code, space) = if mode == CpuMode::Kernel {
            self.machine.see_kernel(&path, start, offset, &identity);
            let Some(name) = kernel_module_name(&String::from_utf8_lossy(&path)) else { return };
            (Code::OtherKernel(name.into()), &mut self.kernel)
        } else {
            let code = self.machine.code(id(pid), &path, start, identity);
            (code, Rc::make_mut(self.spaces.entry(id(pid)).or_default()))
        };
        let placed = Placed::new(code, start, offset);
        space.insert(start..start.saturating_add(length), Timestamp::ALWAYS, placed);
        space.forget_before(Timestamp::NEVER);
    }

    pub fn space(&self, pid: Pid) -> SampleSpace<'_> {
        SampleSpace {
            user: self.spaces.get(&pid).map(Rc::as_ref),
            kernel: &self.kernel,
            machine: &self.machine,
        }
    }

    pub fn thread(&self, pid: Pid, tid: Pid) -> Thread {
        let name = self.names.get(&tid).cloned();
        Thread::new(pid, tid, name.unwrap_or_else(|| format!(":{}", tid.0.cast_signed())))
    }
}
