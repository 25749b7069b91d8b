//! Lists the threads that are asleep at the start.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};

use aya::programs::Iter;
use rperf_common::trace::state::Sleeper;

use super::program::Program;
use crate::base::error::Result;
use crate::collect::sampling::refusal::refusal;

/// The target's threads that are blocked now. The scheduler's programs must be attached already.
pub fn list(program: &mut Program) -> Result<Vec<Sleeper>> {
    let btf = program.iterator_btf();
    let iterator = program.get::<Iter>("rperf_sleepers");
    let mut open = || -> std::result::Result<File, Box<dyn Error>> {
        iterator.load("task", &btf)?;
        let link = iterator.attach()?;
        Ok(iterator.take_link(link)?.into_file()?)
    };
    let mut file = open().map_err(|cause| refusal("list the threads that are asleep", &*cause))?;
    let mut bytes = Vec::new();
    // `EAGAIN` means that the iterator has skipped very many tasks, and should be read again.
    while let Err(cause) = file.read_to_end(&mut bytes) {
        if cause.kind() != io::ErrorKind::WouldBlock {
            return Err(refusal("list the threads that are asleep", &cause));
        }
    }
    Ok(bytes.chunks_exact(size_of::<Sleeper>()).map(bytemuck::pod_read_unaligned).collect())
}
