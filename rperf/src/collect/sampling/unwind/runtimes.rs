//! Tells the kernel of the runtimes that have been recognised, once it has the programs that walk them.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::JoinHandle;

use bytemuck::Pod;
use log::{debug, warn};
use rperf_common::runtime::jit::{self, JitRuntime};
use rperf_common::runtime::{Runtime, slots_of};

use crate::base::error::Result;
use crate::base::threads;
use crate::collect::sampling::cpu_states::CpuStates;
use crate::os::shared_array::SharedArray;

/// What the kernel has once the programs are loaded.
pub struct Loaded {
    pub runtimes: SharedArray<Runtime>,
    pub jits: SharedArray<JitRuntime>,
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
            warn!("{}, so the kernel cannot walk the frames of other languages", error.message);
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
        if let Self::Ready(Loaded { runtimes, cpus, .. }) = self {
            put(runtimes, slots_of(key), key, &Runtime { key, ..*runtime }, cpus);
        }
    }

    /// Makes the kernel pass the frames of a process's JIT, if it can.
    pub fn link_jit(&self, runtime: &JitRuntime) {
        if let Self::Ready(Loaded { jits, cpus, .. }) = self {
            put(jits, jit::slots_of(runtime.program), runtime.program, runtime, cpus);
        }
    }

    /// Makes the kernel ask again when it next meets that process's JIT.
    pub fn unlink_jit(&self, program: u64) {
        let Self::Ready(Loaded { jits, cpus, .. }) = self else { return };
        for slot in jit::slots_of(program) {
            if jits.field(slot as usize, 0).compare_exchange(program, 0, SeqCst, Relaxed).is_ok() {
                cpus.wait_for_samples();
            }
        }
    }
}

/// Puts an element, whose first word is its `key`, into one of the `slots` unless it is there.
fn put<T: Pod>(array: &SharedArray<T>, slots: Range<u32>, key: u64, element: &T, cpus: &CpuStates) {
    let key_of = |slot: u32| array.field(slot as usize, 0);
    if slots.clone().any(|slot| key_of(slot).load(Relaxed) == key) {
        return;
    }
    let free = slots.clone().find(|&slot| key_of(slot).load(Relaxed) == 0);
    let slot = free.unwrap_or_else(|| {
        let slot = fastrand::u32(slots);
        // Nothing has this key, and a sample may be copying the element that was there.
        key_of(slot).store(1, SeqCst);
        cpus.wait_for_samples();
        slot
    });
    array.set(slot as usize, element);
}
