//! The memory of the table arena. The kernel zeroes a map when it is made, which for a whole arena
//! would take longer than all the rest of rperf's start.

use std::io;
use std::os::fd::AsFd;

use aya::maps::{ArrayOfMaps, MapData};
use aya_obj::generated::bpf_map_type::BPF_MAP_TYPE_ARRAY;
use rperf_common::unwind::table::{Block, CHUNK_BLOCKS};

use crate::os::shared_array;

const BPF_F_MMAPABLE: u32 = 1 << 10;

pub struct Chunks {
    /// The map through which the programs find the chunks.
    list: ArrayOfMaps<MapData>,
    chunks: Vec<MapData>,
}

impl Chunks {
    /// Makes the first chunk, which has the empty table.
    pub fn new(list: ArrayOfMaps<MapData>) -> io::Result<Self> {
        let mut chunks = Self { list, chunks: Vec::new() };
        chunks.add().map(|()| chunks)
    }

    /// Writes `blocks` from the block `start` on. The kernel must not be reading them.
    pub fn write(&mut self, mut start: usize, mut blocks: &[Block]) -> io::Result<()> {
        let length = CHUNK_BLOCKS as usize;
        while self.chunks.len() * length < start + blocks.len() {
            self.add()?;
        }
        while !blocks.is_empty() {
            let (part, rest) = blocks.split_at(blocks.len().min(length - start % length));
            shared_array::write(self.chunks[start / length].fd().as_fd(), start % length, part)?;
            (start, blocks) = (start + part.len(), rest);
        }
        Ok(())
    }

    /// It waits for an RCU grace period, of some milliseconds.
    fn add(&mut self) -> io::Result<()> {
        let (kind, key, value) = (BPF_MAP_TYPE_ARRAY as u32, size_of::<u32>(), size_of::<Block>());
        let form = aya_obj::Map::new_from_params(
            kind,
            key as u32,
            value as u32,
            CHUNK_BLOCKS,
            BPF_F_MMAPABLE,
        );
        let chunk = MapData::create(form, "CHUNK", None).map_err(io::Error::other)?;
        self.list.set(self.chunks.len() as u32, &chunk, 0).map_err(io::Error::other)?;
        self.chunks.push(chunk);
        Ok(())
    }
}
