//! The memory of the table arena. The kernel zeroes a map when it is made, which for a whole arena
//! would take longer than all the rest of rperf's start.

use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use aya::maps::{ArrayOfMaps, MapData};
use aya_obj::generated::bpf_map_type::BPF_MAP_TYPE_ARRAY;
use rperf_common::unwind::table::{Block, CHUNK_BLOCKS};

use crate::base::threads;
use crate::os::shared_array;

const BPF_F_MMAPABLE: u32 = 1 << 10;
const LENGTH: usize = CHUNK_BLOCKS as usize;

pub struct Chunks {
    /// The map through which the programs find the chunks.
    list: Arc<Mutex<ArrayOfMaps<MapData>>>,
    made: Vec<MapData>,
    /// The thread that is making the next chunks.
    growth: Option<JoinHandle<io::Result<Vec<MapData>>>>,
}

impl Chunks {
    /// Makes the first chunk, which has the empty table.
    pub fn new(mut list: ArrayOfMaps<MapData>) -> io::Result<Self> {
        let made = vec![add(&mut list, 0)?];
        Ok(Self { list: Arc::new(Mutex::new(list)), made, growth: None })
    }

    /// Whether the blocks up to `end` exist. If not, a later call finds them: they are made on
    /// another thread, since the rings would overflow while this one waited.
    pub fn reach(&mut self, end: usize) -> io::Result<bool> {
        if let Some(growth) = self.growth.take_if(|it| it.is_finished()) {
            self.made.extend(growth.join().expect("making a chunk does not panic")?);
        }
        let missing = self.made.len()..end.div_ceil(LENGTH);
        if missing.is_empty() {
            return Ok(true);
        }
        if self.growth.is_none() {
            let list = Arc::clone(&self.list);
            let grow = move || {
                let mut list = list.lock().expect("making a chunk does not panic");
                missing.map(|index| add(&mut list, index)).collect()
            };
            let growth = threads::spawn("rperf-arena", grow);
            self.growth = Some(growth.map_err(|it| io::Error::other(it.message))?);
        }
        Ok(false)
    }

    /// Writes `blocks` from the block `start` on. They must exist, and the kernel must not be
    /// reading them.
    pub fn write(&self, mut start: usize, mut blocks: &[Block]) -> io::Result<()> {
        while !blocks.is_empty() {
            let (part, rest) = blocks.split_at(blocks.len().min(LENGTH - start % LENGTH));
            shared_array::write(self.made[start / LENGTH].fd().as_fd(), start % LENGTH, part)?;
            (start, blocks) = (start + part.len(), rest);
        }
        Ok(())
    }
}

/// It waits for an RCU grace period: some milliseconds, and far more on a busy machine.
fn add(list: &mut ArrayOfMaps<MapData>, index: usize) -> io::Result<MapData> {
    let (kind, key, value) = (BPF_MAP_TYPE_ARRAY as u32, size_of::<u32>(), size_of::<Block>());
    let form =
        aya_obj::Map::new_from_params(kind, key as u32, value as u32, CHUNK_BLOCKS, BPF_F_MMAPABLE);
    let chunk = MapData::create(form, "CHUNK", None).map_err(io::Error::other)?;
    list.set(index as u32, &chunk, 0).map_err(io::Error::other)?;
    Ok(chunk)
}
