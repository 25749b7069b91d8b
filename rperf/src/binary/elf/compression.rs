//! Sections that are compressed.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::read::ZlibDecoder;
use object::elf::{self, CompressionHeader32, CompressionHeader64};
use object::{Endianness, ReadRef};

use super::ElfHeaders;
use crate::os::budget;

impl ElfHeaders {
    /// The largest size that a compressed section claims to have once it is decompressed.
    pub fn largest_claim<'a>(&self, data: impl ReadRef<'a>) -> u64 {
        let sections = self.sections.iter().map(|(_, section)| section);
        let packed = sections.filter(|it| it.flags & u64::from(elf::SHF_COMPRESSED) != 0);
        let claims = packed.map(|section| {
            let (start, endian) = (section.offsets.start, Endianness::Little);
            if self.is_64 {
                data.read_at::<CompressionHeader64<_>>(start).map(|it| it.ch_size.get(endian))
            } else {
                data.read_at::<CompressionHeader32<_>>(start)
                    .map(|it| it.ch_size.get(endian).into())
            }
        });
        claims.flatten().max().unwrap_or(0)
    }

    /// A section's bytes, decompressed. It fails if they are more than `most`.
    pub fn plain<'a>(
        &self,
        data: impl ReadRef<'a>,
        name: &str,
        most: u64,
    ) -> io::Result<Option<Cow<'a, [u8]>>> {
        let Some(section) = self.section(name) else {
            // The older GNU format has a `z` in the name, and a header of twelve bytes.
            let Some(section) = self.section(&name.replacen('.', ".z", 1)) else { return Ok(None) };
            let packed = section.contents(data, most)?.get(12..).unwrap_or_default();
            return Ok(Some(read_within(ZlibDecoder::new(packed), most)?.into()));
        };
        let bytes = section.contents(data, most)?;
        if section.flags & u64::from(elf::SHF_COMPRESSED) == 0 {
            return Ok(Some(bytes.into()));
        }
        let header = if self.is_64 {
            size_of::<CompressionHeader64<Endianness>>()
        } else {
            size_of::<CompressionHeader32<Endianness>>()
        };
        let packed = bytes.get(header..).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(Some(if bytes.starts_with(&elf::ELFCOMPRESS_ZSTD.to_le_bytes()) {
            read_within(zstd::Decoder::new(packed)?, most)?.into()
        } else {
            read_within(ZlibDecoder::new(packed), most)?.into()
        }))
    }
}

pub fn read_within(mut decoder: impl Read, most: u64) -> io::Result<Vec<u8>> {
    const STEP: u64 = 1 << 20;
    let mut plain = Vec::new();
    while decoder.by_ref().take(STEP).read_to_end(&mut plain)? > 0 {
        budget::spend(STEP)?;
        if plain.len() as u64 > most {
            return Err(io::Error::other("a section is too large"));
        }
    }
    Ok(plain)
}
