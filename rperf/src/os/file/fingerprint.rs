//! Detects that a file was overwritten by another build with the same size and mtime, as by `cp
//! -p`.
//!
//! Only the ctime shows that. But the ctime also changes on unlink, rename and chown, so then the
//! contents decide.

use std::fs::{File, Metadata};
use std::hash::{BuildHasher, Hasher};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use crate::os::descriptors::path_of;

/// Linkers put a build ID within this many bytes of the start.
const HEAD: usize = 4096;

/// The type and the name of GNU's note of a build ID, and of Go's.
const NOTES: [&[u8]; 2] = [b"\x03\0\0\0GNU\0", b"\x04\0\0\0Go\0\0"];

/// A file with no build ID is hashed by this many pieces of this size, spread evenly.
const PIECES: u64 = 64;
const PIECE: u64 = 16 << 10;

#[derive(Debug)]
pub struct Fingerprint {
    hash: Option<u64>,
    /// The other things that change a ctime. `None` if the hash is of a build ID or of the whole
    /// file.
    circumstances: Option<Circumstances>,
}

#[derive(Debug, PartialEq)]
struct Circumstances {
    links: u64,
    access: [u32; 3],
    path: Option<PathBuf>,
}

impl Fingerprint {
    pub fn of(file: &File, metadata: &Metadata) -> Self {
        let (hash, is_conclusive) = hash(file, metadata.len()).unzip();
        let circumstances = (is_conclusive != Some(true)).then(|| Circumstances {
            links: metadata.nlink(),
            access: [metadata.mode(), metadata.uid(), metadata.gid()],
            path: path_of(file).read_link().ok(),
        });
        Self { hash, circumstances }
    }

    /// Whether `later`, taken after the ctime changed, is of the same contents.
    pub fn vouches_for(&self, later: &Self) -> bool {
        self.hash == later.hash
            && (self.circumstances.is_none() || self.circumstances != later.circumstances)
    }
}

/// Gives the hash, and whether it is certain to differ between builds.
fn hash(file: &File, size: u64) -> Option<(u64, bool)> {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    let (mut hasher, mut bytes) = (SEED.build_hasher(), vec![0; HEAD.min(size as usize)]);
    file.read_exact_at(&mut bytes, 0).ok()?;
    hasher.write(&bytes);
    if NOTES.iter().any(|note| memchr::memmem::find(&bytes, note).is_some()) {
        return Some((hasher.finish(), true));
    }
    let step = size.div_ceil(PIECES).max(PIECE);
    for end in (1..=size).rev().step_by(step as usize) {
        bytes.resize(PIECE.min(end) as usize, 0);
        file.read_exact_at(&mut bytes, end.saturating_sub(PIECE)).ok()?;
        hasher.write(&bytes);
    }
    Some((hasher.finish(), step == PIECE))
}
