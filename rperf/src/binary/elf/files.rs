//! ELF files where the system keeps them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ElfHeaders;
use crate::binary::code::CodeFile;
use crate::os::file::{FileReader, OpenFile};

pub const INSTALLED_DEBUG_FILES: &str = "/usr/lib/debug";

impl ElfHeaders {
    /// The debug file that the distribution has installed for this build.
    pub fn installed_debug_file(&self) -> Option<ElfFile> {
        let path = by_build_id(Path::new(INSTALLED_DEBUG_FILES), &self.build_id)?;
        ElfFile::open(path.with_added_extension("debug"))
            .filter(|it| it.headers.is_build(&self.build_id))
    }
}

/// The path of a build ID below `tree/.build-id`, without an extension.
pub fn by_build_id(tree: &Path, id: &str) -> Option<PathBuf> {
    let (folder, name) =
        id.split_at_checked(2).filter(|_| id.bytes().all(|it| it.is_ascii_hexdigit()))?;
    Some(tree.join(".build-id").join(folder).join(name))
}

pub struct ElfFile {
    pub path: PathBuf,
    pub opened: OpenFile,
    pub headers: ElfHeaders,
}

impl ElfFile {
    pub fn open(path: PathBuf) -> Option<Self> {
        OpenFile::open(&path).ok().and_then(|opened| Self::read(path, opened))
    }

    pub fn read(path: PathBuf, opened: OpenFile) -> Option<Self> {
        let headers = ElfHeaders::read(&FileReader::cached(&opened.file))?;
        Some(Self { path, opened, headers })
    }

    pub fn into_parts(self) -> (Arc<CodeFile>, ElfHeaders) {
        (CodeFile::new(self.path, Some(self.opened.with_fingerprint())), self.headers)
    }
}

/// Every 64-bit process has the same vDSO.
pub fn own_vdso() -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.ends_with(" [vdso]"))?;
    let mut bounds = line.split(['-', ' ']).map(|bound| u64::from_str_radix(bound, 16).ok());
    let (start, end) = (bounds.next()??, bounds.next()??);
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}
