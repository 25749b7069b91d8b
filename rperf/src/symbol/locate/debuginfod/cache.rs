//! The cache that gdb and other clients share. As they do, it marks what no server has by an empty
//! file.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use tempfile::NamedTempFile;

use crate::os::file::OpenFile;

/// The file in the cache that tells for how many seconds a miss is remembered, and its default.
const MISS_TIME: (&str, u64) = ("cache_miss_s", 600);

pub struct Cache {
    pub folder: PathBuf,
}

impl Cache {
    pub fn from_environment() -> Option<Self> {
        let path = |name: &str| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let caches = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder =
            path("DEBUGINFOD_CACHE_PATH").or_else(|| Some(caches()?.join("debuginfod_client")))?;
        Some(Self { folder })
    }

    pub fn path(&self, id: &str, kind: &str) -> PathBuf {
        self.folder.join(id).join(kind)
    }

    pub fn is_recent_miss(&self, id: &str, kind: &str) -> bool {
        let marker = fs::metadata(self.path(id, kind)).ok().filter(|it| it.len() == 0);
        let age = marker.and_then(|it| it.modified().ok()?.elapsed().ok());
        age.is_some_and(|age| age < self.miss_time())
    }

    pub fn remember_miss(&self, id: &str, kind: &str) -> io::Result<()> {
        // Another client may have downloaded it meanwhile.
        if fs::metadata(self.path(id, kind)).is_ok_and(|it| it.len() > 0) {
            return Ok(());
        }
        self.keep(self.new_file()?, id, kind).map(drop)
    }

    pub fn new_file(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.folder).and_then(|()| NamedTempFile::new_in(&self.folder))
    }

    /// Gives its size.
    pub fn keep(&self, file: NamedTempFile, id: &str, kind: &str) -> io::Result<u64> {
        fs::create_dir_all(self.folder.join(id))?;
        Ok(file.persist(self.path(id, kind))?.metadata()?.len())
    }

    fn miss_time(&self) -> Duration {
        let (name, default) = MISS_TIME;
        let text = OpenFile::open(&self.folder.join(name))
            .and_then(|opened| io::read_to_string(io::Read::take(opened.file, 32)));
        Duration::from_secs(text.ok().and_then(|it| it.trim().parse().ok()).unwrap_or(default))
    }
}
