//! Walks a runtime's frames from user space, by the rules that the kernel follows.

use foldhash::HashMap;
use rperf_common::runtime::{
    Ending, FrameSink, FunctionRecord, MOST_FRAMES, MOST_THREADS, ProcessMemory, Runtime,
    RuntimeWalker, ThreadInfo,
};

use super::stack::{Definition, RuntimeStack};

/// Enough for the deepest stack of any language.
const MOST_READS: u64 = 1 << 16;

#[derive(Default)]
struct Found {
    definitions: HashMap<u64, Definition>,
    frames: Vec<[u64; 2]>,
}

impl FrameSink for Found {
    fn knows(&self, function: u64) -> bool {
        self.definitions.contains_key(&function)
    }

    fn define(&mut self, record: &FunctionRecord) -> bool {
        let definition = Definition::of(&bytemuck::bytes_of(record)[..record.size()]);
        definition.map(|(id, it)| self.definitions.insert(id, it)).is_some()
    }

    fn push(&mut self, function: u64, position: u64) {
        self.frames.push([function, position]);
    }
}

/// The thread must not run meanwhile.
pub fn walk(process: impl ProcessMemory, runtime: &Runtime, thread: ThreadInfo) -> RuntimeStack {
    let (mut walker, mut found) =
        (Box::new(RuntimeWalker::new(process, runtime, thread)), Found::default());
    walker.start(fastrand::u64(..), 0, MOST_READS);
    if (0..MOST_THREADS).any(|_| walker.search()) && walker.has_thread() {
        let _ = (0..MOST_FRAMES).any(|_| walker.advance(&mut found));
    }
    let ending = Ending::ALL[walker.ending as usize];
    RuntimeStack::new(runtime.language, &found.frames, ending, |id| found.definitions.get(&id))
}
