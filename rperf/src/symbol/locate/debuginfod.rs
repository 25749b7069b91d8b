//! Downloads the files of a build from the servers of `DEBUGINFOD_URLS`, into the cache that gdb
//! and other clients share.

use std::cell::RefCell;
use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use log::{debug, info, warn};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::base::text::bytes;
use crate::base::{diagnostics, threads};
use crate::binary::elf::ElfFile;

/// How long a server may be silent, unless `DEBUGINFOD_TIMEOUT` gives other seconds.
const PATIENCE: Duration = Duration::from_secs(5);

/// In bytes.
const LARGEST: u64 = 8 << 30;

pub struct Debuginfod {
    /// The servers. One that has failed is removed.
    urls: RefCell<Vec<String>>,
    cache: PathBuf,
    patience: Duration,
}

enum DownloadStatus {
    /// The bytes received, and the total if it is known.
    Progress(u64, Option<u64>),
    End(Result<(), ureq::Error>),
}

impl Debuginfod {
    pub fn from_environment() -> Option<Self> {
        let urls = env::var("DEBUGINFOD_URLS").ok()?;
        // A word such as `ima:enforcing` is a policy of elfutils'.
        let urls = urls.split_whitespace().filter(|word| !word.starts_with("ima:")).map(|url| {
            let scheme = if url.contains("://") { "" } else { "http://" };
            format!("{scheme}{}", url.trim_end_matches('/'))
        });
        let urls = Some(urls.collect::<Vec<String>>()).filter(|urls| !urls.is_empty())?;
        let path = |name: &str| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let caches = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let seconds = env::var("DEBUGINFOD_TIMEOUT").ok().and_then(|it| it.trim().parse().ok());
        Some(Self {
            urls: urls.into(),
            cache: path("DEBUGINFOD_CACHE_PATH")
                .or_else(|| Some(caches()?.join("debuginfod_client")))?,
            patience: seconds.filter(|&it| it > 0).map_or(PATIENCE, Duration::from_secs),
        })
    }

    /// `kind` is `debuginfo` or `executable`. `name` is only for the messages.
    pub fn fetch(&self, name: &Path, id: &str, kind: &str) -> Option<ElfFile> {
        // The ID comes from an untrusted file, and becomes part of a path.
        hex::decode(id).ok().filter(|id| !id.is_empty())?;
        let path = self.cache.join(id).join(kind);
        let open =
            |path: &Path| ElfFile::open(path.to_owned()).filter(|it| it.headers.is_build(id));
        if let Some(cached) = open(&path) {
            return Some(cached);
        }
        let what = format!("the {kind} of {}", name.file_name().unwrap_or_default().display());
        let urls = self.urls.borrow().clone();
        for url in urls {
            let temporary = fs::create_dir_all(&self.cache)
                .and_then(|()| tempfile::NamedTempFile::new_in(&self.cache));
            let temporary = temporary.inspect_err(|cause| self.give_up_on_cache(cause)).ok()?;
            let from = format!("{url}/buildid/{id}/{kind}");
            match self.download(from, temporary.reopen().ok()?, &what) {
                Ok(()) if open(temporary.path()).is_some() => {
                    let kept = fs::create_dir_all(self.cache.join(id))
                        .and_then(|()| temporary.persist(&path)?.metadata());
                    let kept = kept.inspect_err(|cause| self.give_up_on_cache(cause)).ok()?;
                    info!("Downloaded {what} ({})", bytes(kept.len()));
                    return open(&path);
                }
                Ok(()) => warn!("what {} sent as {what} is not of that build", shown(&url)),
                Err(ureq::Error::StatusCode(404)) => debug!("{} lacks {what}", shown(&url)),
                Err(cause) => {
                    warn!("cannot download from {}: {cause}; check DEBUGINFOD_URLS", shown(&url));
                    self.urls.borrow_mut().retain(|other| *other != url);
                }
            }
        }
        None
    }

    /// Downloads on a thread, so that one timeout covers a silence at any stage.
    fn download(&self, url: String, into: File, what: &str) -> Result<(), ureq::Error> {
        let (sender, news) = mpsc::channel();
        let work = move || drop(sender.send(DownloadStatus::End(transfer(&url, into, &sender))));
        threads::spawn("rperf-download", work).map_err(|it| io::Error::other(it.message))?;
        diagnostics::progress(&format!("Asking for {what}"));
        let end = loop {
            match news.recv_timeout(self.patience) {
                Ok(DownloadStatus::Progress(done, all)) => {
                    let all = all.map(|all| format!(" of {}", bytes(all))).unwrap_or_default();
                    diagnostics::progress(&format!("Downloading {what}: {}{all}", bytes(done)));
                }
                Ok(DownloadStatus::End(end)) => break end,
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                    let seconds = self.patience.as_secs();
                    let silence = format!("no answer for {seconds} s (DEBUGINFOD_TIMEOUT)");
                    break Err(io::Error::other(silence).into());
                }
            }
        };
        diagnostics::clear_progress();
        end
    }

    fn give_up_on_cache(&self, cause: &io::Error) {
        warn!("cannot write in {}: {cause}; set DEBUGINFOD_CACHE_PATH", self.cache.display());
        self.urls.take();
    }
}

/// The URL without its password.
fn shown(url: &str) -> &str {
    url.rsplit('@').next().unwrap_or(url)
}

fn transfer(url: &str, mut into: File, news: &Sender<DownloadStatus>) -> Result<(), ureq::Error> {
    #[expect(
        deprecated,
        reason = "the other provider is a large C library, and the files are public"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider);
    let name = concat!("rperf/", env!("CARGO_PKG_VERSION"));
    let agent: Agent =
        Agent::config_builder().tls_config(tls.build()).user_agent(name).build().into();
    let body = agent.get(url).call()?.into_body();
    let (all, mut done, mut buffer) = (body.content_length(), 0, vec![0; 1 << 17]);
    let mut body = body.into_with_config().limit(LARGEST).reader();
    // A failed send means that the download was abandoned.
    while news.send(DownloadStatus::Progress(done, all)).is_ok() {
        let length = body.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        into.write_all(&buffer[..length])?;
        done += length as u64;
    }
    Ok(())
}
