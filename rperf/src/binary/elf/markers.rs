//! A file's USDT probes, from the notes that `sys/sdt.h` writes.

use object::elf::FileHeader64;
use object::read::elf::NoteIterator;
use object::{Endianness, ReadRef};

use super::ElfHeaders;

const NT_STAPSDT: u32 = 3;

/// The notes of libjvm, which has over 500 probes, take a three-hundredth of this.
const LARGEST_NOTES: u64 = 16 << 20;

/// One place of a probe.
pub struct Marker {
    pub provider: String,
    pub name: String,
    /// The link-time address of its `nop`.
    pub address: u64,
    /// That of the count by which the program knows that the probe is in use, or zero.
    pub semaphore: u64,
    /// Like `-4@%eax 8@16(%rsp)`.
    pub arguments: String,
}

pub fn read<'a>(headers: &ElfHeaders, data: impl ReadRef<'a>) -> Vec<Marker> {
    let section = headers.section(".note.stapsdt").filter(|_| headers.is_64);
    let bytes = section.and_then(|it| it.contents(data, LARGEST_NOTES).ok()).unwrap_or_default();
    let endian = Endianness::default();
    let notes = NoteIterator::<FileHeader64<Endianness>>::new(endian, 4, bytes);
    let notes = notes.into_iter().flatten().map_while(Result::ok);
    let own = notes.filter(|note| note.name() == b"stapsdt" && note.n_type(endian) == NT_STAPSDT);
    let base = headers.section(".stapsdt.base").map(|section| section.address);
    own.filter_map(|note| marker(note.desc(), base)).collect()
}

fn marker(note: &[u8], base: Option<u64>) -> Option<Marker> {
    let (words, texts) = note.split_first_chunk::<24>()?;
    let [address, noted_base, semaphore]: [u64; 3] = bytemuck::pod_read_unaligned(words);
    // A tool that moves the sections leaves the notes as they were.
    let shift = base.map_or(0, |base| base.wrapping_sub(noted_base));
    let mut texts = texts.split(|&byte| byte == 0).map(|it| String::from_utf8_lossy(it).into());
    Some(Marker {
        provider: texts.next()?,
        name: texts.next()?,
        address: address.wrapping_add(shift),
        semaphore: if semaphore == 0 { 0 } else { semaphore.wrapping_add(shift) },
        arguments: texts.next().unwrap_or_default(),
    })
}
