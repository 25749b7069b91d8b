//! One process that runs a JIT.

use std::sync::{Arc, Mutex};

use rperf_common::runtime::jit::JitRuntime;
use rperf_common::runtime::jit::unit::UnitRecord;

use crate::base::units::Pid;
use crate::binary::script::JitFile;
use crate::os::memory::{self, CachedProcess, PageCache};
use crate::os::{proxy, users};
use crate::runtime::list::jits;
use crate::runtime::peek::Peek;
use crate::runtime::unit::{Undescribed, Unit, UnitReader};

pub struct JitProcess {
    pub runtime: JitRuntime,
    pub pid: Pid,
    pub untrusted_owner: Option<u32>,
    /// A read that is stuck holds it.
    names: Arc<Mutex<Box<dyn UnitReader>>>,
}

impl JitProcess {
    /// `base` is the address of the file's offset zero, and `code` any address in its code.
    pub fn describe(
        file: &Arc<JitFile>,
        [base, code]: [u64; 2],
        [pid, tid]: [Pid; 2],
        program: u64,
    ) -> Result<Self, Undescribed> {
        let language = jits().find(|it| it.name == file.language && !file.facts.is_empty());
        let (language, file) = (language.ok_or(Undescribed::Unknown)?, Arc::clone(file));
        let untrusted_owner = users::untrusted_owner_of_process(pid);
        let describe = move || {
            let process =
                CachedProcess { cache: &PageCache::default(), pid, tid, untrusted_owner: None };
            // Without access to its memory, a perf map may still name its frames.
            process.copy(code, &mut [0]).ok_or(Undescribed::Unknown)?;
            (language.describe)(&file, base, Peek(&|address, into| process.copy(address, into)))
        };
        let (runtime, names) =
            proxy::run(untrusted_owner, describe).ok_or(Undescribed::NotYet)??;
        let names = Arc::new(Mutex::new(names));
        Ok(Self { runtime: JitRuntime { program, ..runtime }, pid, untrusted_owner, names })
    }

    /// `None` if the process's owner has to wait.
    pub fn read(&self, records: &[UnitRecord]) -> Option<Vec<Option<Unit>>> {
        let (names, records, pid) = (Arc::clone(&self.names), records.to_vec(), self.pid);
        proxy::run(self.untrusted_owner, move || {
            let mut names = names.try_lock().ok()?;
            let cache = &PageCache::default();
            let units = records.iter().map(|record| {
                // Either thread may have exited.
                let read = |address, into: &mut [u8]| {
                    memory::read(pid, address, into)
                        .or_else(|| memory::read(Pid(record.tid), address, into))
                };
                let cached =
                    CachedProcess { cache, pid, tid: Pid(record.tid), untrusted_owner: None };
                names
                    .read(record, Peek(&read), Peek(&|address, into| cached.copy(address, into)))?
                    .finished()
            });
            let units = units.collect();
            names.end_batch();
            Some(units)
        })?
    }

    /// Drops the names that it has cached.
    pub fn forget(&self) {
        self.names.try_lock().iter_mut().for_each(|names| names.forget());
    }
}
