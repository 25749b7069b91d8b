//! Gets the files of a build from the servers of `DEBUGINFOD_URLS`.

mod cache;
mod http;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use log::{debug, info, warn};
use percent_encoding::percent_decode_str;

use self::cache::Cache;
use self::http::Headers;
use crate::base::text::bytes;
use crate::binary::elf::ElfFile;

/// How long a server may be silent, unless `DEBUGINFOD_TIMEOUT` gives other seconds.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Debuginfod {
    /// The servers. One that has failed is removed.
    urls: RefCell<Vec<String>>,
    /// Whether one has, so that a miss of the others is not a miss of all.
    has_failed: Cell<bool>,
    /// The URLs of `file://`.
    folders: Vec<PathBuf>,
    cache: Cache,
    headers: OnceCell<Headers>,
    patience: Duration,
}

impl Debuginfod {
    pub fn from_environment() -> Option<Self> {
        let words = env::var("DEBUGINFOD_URLS").ok()?;
        let (mut urls, mut folders) = (Vec::new(), Vec::new());
        // A word such as `ima:enforcing` is a policy of elfutils'.
        for url in words.split_whitespace().filter(|word| !word.starts_with("ima:")) {
            if let Some(path) = url.strip_prefix("file://") {
                let path = percent_decode_str(path.strip_prefix("localhost").unwrap_or(path));
                folders.push(OsString::from_vec(path.collect()).into());
            } else {
                let scheme = if url.contains("://") { "" } else { "http://" };
                urls.push(format!("{scheme}{}", url.trim_end_matches('/')));
            }
        }
        let seconds = env::var("DEBUGINFOD_TIMEOUT").ok().and_then(|it| it.trim().parse().ok());
        let patience = match seconds {
            None => PATIENCE,
            Some(..=0i64) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds.cast_unsigned()),
        };
        let cache = Cache::from_environment().filter(|_| urls.len() + folders.len() > 0)?;
        let (has_failed, headers) = Default::default();
        Some(Self { urls: urls.into(), has_failed, folders, cache, headers, patience })
    }

    /// `kind` is `debuginfo` or `executable`. `name` is only for the messages.
    pub fn fetch(&self, name: &Path, id: &str, kind: &str) -> Option<ElfFile> {
        // The ID comes from an untrusted file, and becomes part of a path.
        hex::decode(id).ok().filter(|id| !id.is_empty())?;
        let in_folders = self.folders.iter().map(|it| it.join(format!("buildid/{id}/{kind}")));
        let mut local = [self.cache.path(id, kind)].into_iter().chain(in_folders);
        local.find_map(|path| of_build(path, id)).or_else(|| {
            let what = format!("the {kind} of {}", name.file_name().unwrap_or_default().display());
            self.ask_servers(&what, id, kind).unwrap_or_else(|cause| {
                let folder = self.cache.folder.display();
                warn!("cannot write in {folder}: {cause}; set DEBUGINFOD_CACHE_PATH");
                self.urls.take();
                None
            })
        })
    }

    /// An error is of the cache.
    fn ask_servers(&self, what: &str, id: &str, kind: &str) -> io::Result<Option<ElfFile>> {
        if self.cache.is_recent_miss(id, kind) {
            debug!("no server had {what} just now, says {}", self.cache.path(id, kind).display());
            return Ok(None);
        }
        let (urls, mut misses) = (self.urls.borrow().clone(), 0);
        for url in &urls {
            let (file, from) = (self.cache.new_file()?, format!("{url}/buildid/{id}/{kind}"));
            let headers = self.headers.get_or_init(http::users_headers).clone();
            match http::download(from, headers, self.patience, file.reopen()?, what) {
                Ok(()) if of_build(file.path().into(), id).is_some() => {
                    info!("Downloaded {what} ({})", bytes(self.cache.keep(file, id, kind)?));
                    return Ok(of_build(self.cache.path(id, kind), id));
                }
                Ok(()) => warn!("what {} sent as {what} is not of that build", shown(url)),
                Err(ureq::Error::StatusCode(404)) => {
                    debug!("{} lacks {what}", shown(url));
                    misses += 1;
                }
                Err(cause) => {
                    warn!("cannot download from {}: {cause}; check DEBUGINFOD_URLS", shown(url));
                    self.urls.borrow_mut().retain(|other| other != url);
                    self.has_failed.set(true);
                }
            }
        }
        if misses > 0 && misses == urls.len() && !self.has_failed.get() {
            self.cache.remember_miss(id, kind)?;
        }
        Ok(None)
    }
}

fn of_build(path: PathBuf, id: &str) -> Option<ElfFile> {
    ElfFile::open(path).filter(|it| it.headers.is_build(id))
}

/// The URL without its password.
fn shown(url: &str) -> &str {
    url.rsplit('@').next().unwrap_or(url)
}
