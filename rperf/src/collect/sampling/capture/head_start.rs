//! Gets ready for a runtime before the first sample.
//!
//! A sample that waits for a table is walked late, when a collector may have moved its functions.

use std::sync::Arc;

use crate::binary::code::Code;
use crate::collect::sampling::mappings::files::MappedFiles;
use crate::collect::sampling::options::Sampling;
use crate::collect::sampling::unwind::runtimes::RuntimeDirectory;
use crate::collect::sampling::unwind::table_cache::TableCache;
use crate::os::programs;
use crate::runtime::expectation::{is_named_like_jit, is_named_like_one};

/// `is_targeted` says that the files which are held so far are the target's.
pub fn prepare(
    sampling: &Sampling,
    is_targeted: bool,
    files: &mut MappedFiles,
    tables: &mut TableCache,
    runtimes: &mut RuntimeDirectory,
) {
    let running = files.held().filter(|file| is_targeted && is_named_like_one(&file.path));
    let mut expected: Vec<_> = running.map(Arc::clone).collect();
    if !sampling.expects_runtime && expected.is_empty() {
        return;
    }
    let program = sampling.runtime_program.as_deref().filter(|it| is_named_like_jit(it));
    expected.extend(program.and_then(programs::find).and_then(|path| files.expect(&path)));
    // An untrusted owner could make the wait endless.
    expected.retain(|file| is_named_like_jit(&file.path) && file.untrusted_owner().is_none());
    for file in expected {
        tables.request(&Code::File(file), true);
    }
    runtimes.load(true);
    while tables.receive(true).is_some() {}
}
