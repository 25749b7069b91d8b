//! Tells the kernel of the runtimes that have been recognised, once it has the programs that walk them.

use std::mem::offset_of;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::JoinHandle;

use log::{debug, warn};
use rperf_common::runtime::{Runtime, slots_of};

use crate::base::error::Result;
use crate::base::threads;
use crate::collect::sampling::cpu_states::CpuStates;
use crate::os::shared_array::SharedArray;

/// What the kernel has once the programs are loaded.
pub struct Loaded {
    pub runtimes: SharedArray<Runtime>,
    pub cpus: CpuStates,
}

pub type Loader = Box<dyn FnOnce() -> Result<Loaded> + Send>;

pub enum RuntimeDirectory {
    Unused(Loader),
    /// The verifier takes too long for the thread that drains the rings.
    Loading(JoinHandle<Result<Loaded>>),
    Ready(Loaded),
    /// The kernel walks no runtime.
    Absent,
}

impl RuntimeDirectory {
    /// Starts to load the programs. With `wait`, it returns only once they are loaded.
    pub fn load(&mut self, wait: bool) {
        let fail = |error: crate::base::error::Error| {
            warn!("{}, so the functions of interpreted languages have no names", error.message);
            Self::Absent
        };
        if matches!(self, Self::Unused(_))
            && let Self::Unused(loader) = std::mem::replace(self, Self::Absent)
        {
            *self = threads::spawn("rperf-runtimes", loader).map_or_else(fail, Self::Loading);
        }
        if matches!(self, Self::Loading(thread) if wait || thread.is_finished())
            && let Self::Loading(thread) = std::mem::replace(self, Self::Absent)
        {
            let loaded = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
            *self = loaded
                .inspect(|_| debug!("the kernel walks runtimes"))
                .map_or_else(fail, Self::Ready);
        }
    }

    pub fn is_loading(&self) -> bool {
        matches!(self, Self::Loading(_))
    }

    /// Makes the kernel walk `runtime` in the processes that map the file of `key`, if it can.
    pub fn link(&self, key: u64, runtime: &Runtime) {
        let Self::Ready(Loaded { runtimes, cpus }) = self else { return };
        let key_of = |slot: u32| runtimes.field(slot as usize, offset_of!(Runtime, key));
        if slots_of(key).any(|slot| key_of(slot).load(Relaxed) == key) {
            return;
        }
        let free = slots_of(key).find(|&slot| key_of(slot).load(Relaxed) == 0);
        let slot = free.unwrap_or_else(|| {
            let slot = fastrand::u32(slots_of(key));
            // No file has this key, and a sample may be copying the runtime that was there.
            key_of(slot).store(1, SeqCst);
            cpus.wait_for_samples();
            slot
        });
        runtimes.set(slot as usize, &Runtime { key, ..*runtime });
    }
}
