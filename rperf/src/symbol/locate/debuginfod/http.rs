//! One download, with the user's own headers.

use std::env;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use log::warn;
use ureq::http::{HeaderName, HeaderValue};
use ureq::tls::RootCerts;
use ureq::{Agent, Body};

use crate::base::text::bytes;
use crate::base::{diagnostics, threads};
use crate::os::http::{MOST_REDIRECTS, client, origin, redirected, web_address};

/// In bytes.
const LARGEST: u64 = 8 << 30;
const LARGEST_HEADERS: u64 = 64 << 10;

/// They may hold secrets, so no message has any part of them.
pub type Headers = Vec<(HeaderName, HeaderValue)>;

enum DownloadStatus {
    /// The bytes received, and the total if it is known.
    Progress(u64, Option<u64>),
    End(Result<(), ureq::Error>),
}

/// Those of `DEBUGINFOD_HEADERS_FILE`.
pub fn users_headers() -> Headers {
    let mut text = Vec::new();
    if let Some(path) = env::var_os("DEBUGINFOD_HEADERS_FILE").filter(|it| !it.is_empty())
        && let Err(cause) =
            File::open(path).and_then(|file| file.take(LARGEST_HEADERS).read_to_end(&mut text))
    {
        warn!("cannot read the file that DEBUGINFOD_HEADERS_FILE names: {cause}");
    }
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|&byte| byte == b':')?);
        HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(value[1..].trim_ascii()).ok())
    };
    let lines = (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
    let headers = lines.filter(|(_, line)| !line.is_empty()).filter_map(|(number, line)| {
        header(line).or_else(|| {
            warn!("line {number} of DEBUGINFOD_HEADERS_FILE is not `Name: value`, and is not sent");
            None
        })
    });
    headers.collect()
}

/// Downloads on a thread, so that one timeout covers a silence at any stage. `what` is only for the
/// messages.
pub fn download(
    url: String,
    headers: Headers,
    patience: Duration,
    into: File,
    what: &str,
) -> Result<(), ureq::Error> {
    let (sender, news) = mpsc::channel();
    let work = move || {
        let end = request(&url, &headers).and_then(|body| transfer(body, into, &sender));
        drop(sender.send(DownloadStatus::End(end)));
    };
    threads::spawn("rperf-download", work).map_err(|it| io::Error::other(it.message))?;
    diagnostics::progress(&format!("Asking for {what}"));
    let end = loop {
        match news.recv_timeout(patience) {
            Ok(DownloadStatus::Progress(done, all)) => {
                let all = all.map(|all| format!(" of {}", bytes(all))).unwrap_or_default();
                diagnostics::progress(&format!("Downloading {what}: {}{all}", bytes(done)));
            }
            Ok(DownloadStatus::End(end)) => break end,
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                let silence =
                    format!("no answer for {} s (DEBUGINFOD_TIMEOUT)", patience.as_secs());
                break Err(io::Error::other(silence).into());
            }
        }
    };
    diagnostics::clear_progress();
    end
}

fn request(url: &str, headers: &Headers) -> Result<Body, ureq::Error> {
    // The library's own message would have the URL, with any password in it.
    let refuse = |cause: &str| ureq::Error::from(io::Error::other(cause));
    let (agent, first) = (
        Agent::from(client(RootCerts::PlatformVerifier).build()),
        web_address(url).ok_or_else(|| refuse("it is not a URL of http, https or file"))?,
    );
    let mut uri = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        let own = headers.iter().filter(|_| origin(&uri) == origin(&first));
        let request =
            own.fold(agent.get(&uri), |request, (name, value)| request.header(name, value));
        let response = request.call()?;
        if !response.status().is_redirection() {
            return Ok(response.into_body());
        }
        uri = redirected(&uri, &response)
            .ok_or_else(|| refuse("it redirects to no URL of http or https"))?;
    }
    Err(ureq::Error::TooManyRedirects)
}

fn transfer(body: Body, mut into: File, news: &Sender<DownloadStatus>) -> Result<(), ureq::Error> {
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
