//! Interpreters, and the functions that they run.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rperf_common::runtime::Runtime;

/// The most bytes of scripts' names and line tables that are held. A process can make up any number.
const MOST_HELD: usize = 256 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);

/// What has been found out about a file that holds an interpreter.
#[derive(Debug)]
pub struct Interpreter {
    pub language: &'static str,
    /// The offsets of its loop. Each call of the loop runs one group of the runtime's frames.
    pub loops: Vec<Range<u64>>,
    /// How to walk its frames. `None` for a version that rperf does not know.
    pub walk: Option<Runtime>,
}

/// Equal functions of several processes are one.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ScriptFunction {
    pub language: &'static str,
    pub name: String,
    /// Empty for a function that is built in.
    pub file: String,
    /// Zero if it is not known.
    pub first_line: u32,
    pub held: Held,
}

/// A share of [`MOST_HELD`], until it is dropped.
#[derive(Debug, Eq)]
pub struct Held(usize);

impl Held {
    pub fn take(bytes: usize) -> Option<Self> {
        let held = Self(bytes);
        (HELD.fetch_add(bytes, Relaxed) < MOST_HELD).then_some(held)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.fetch_sub(self.0, Relaxed);
    }
}

impl PartialEq for Held {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Held {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
