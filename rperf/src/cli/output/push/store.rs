//! One request to a profile store, and what its answer means.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ureq::Agent;
use ureq::http::header::{CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{Response, Uri};
use ureq::tls::{PemItem, RootCerts, parse_pem};

use super::credentials::Credentials;
use crate::base::error::{Error, Result};
use crate::base::text::printable;
use crate::model::format::push::{Protocol, SeriesLabels};
use crate::os::http;

const PATIENCE: Duration = Duration::from_secs(20);

/// In bytes.
const LONGEST_ANSWER: u64 = 64 << 10;
/// In characters.
const LONGEST_REASON: usize = 300;

const ADDRESS: &str = "check the store's URL, and `--push-protocol`";
const LOGIN: &str = "check RPERF_PUSH_TOKEN, or the user and the password, and RPERF_PUSH_TENANT";

pub struct Store {
    pub protocol: Protocol,
    pub labels: SeriesLabels,
    url: Uri,
    agent: Agent,
}

/// Each but the first has its reason.
pub enum StoreAnswer {
    Taken,
    /// The store does not want this profile.
    Refused(String),
    /// Nor would it take any other, until the address, the CA or the credentials are mended. It has a hint too.
    Barred(String, &'static str),
    /// It may have the profile or not. It may have said how long to wait.
    Later(String, Option<Duration>),
}

impl Store {
    /// `url` may be the store's own, or have the protocol's path too.
    pub fn new(
        url: &str,
        protocol: Protocol,
        labels: SeriesLabels,
        ca: Option<&Path>,
    ) -> Result<Self> {
        let base = url.trim().trim_end_matches('/').trim_end_matches(protocol.path());
        // No message has the URL, since it may hold a password.
        if base.contains('@') {
            return Err(Error::usage(
                "the store's URL has a user or a password, which `ps` would show",
            )
            .hint("set RPERF_PUSH_USER and RPERF_PUSH_PASSWORD_FILE"));
        }
        let has_sound_port = |url: &Uri| {
            url.port().is_some() || url.authority().is_some_and(|it| it.as_str() == it.host())
        };
        let url = http::web_address(&format!("{base}{}", protocol.path()))
            .filter(|url| has_sound_port(url) && !base.contains(['?', '#']))
            .ok_or_else(|| {
                Error::usage("the store's URL is missing, or is not a host, a port and a path of http or https")
                    .hint("write it like `http://localhost:4040`")
            })?;
        Credentials::read()?;
        let roots = ca.map_or(Ok(RootCerts::PlatformVerifier), roots_in)?;
        let config = http::client(roots).http_status_as_error(false).timeout_global(Some(PATIENCE));
        Ok(Self { protocol, labels, url, agent: config.build().into() })
    }

    pub fn send(&self, body: &[u8], credentials: &Credentials) -> StoreAnswer {
        let plain = |text: &str| {
            let text: String =
                credentials.hide_in(text.trim()).chars().take(LONGEST_REASON).collect();
            printable(&text).into_owned()
        };
        let mut url = self.url.clone();
        for _ in 0..=http::MOST_REDIRECTS {
            let request = self.agent.post(&url).header(CONTENT_TYPE, self.protocol.content_type());
            let request = credentials
                .headers
                .iter()
                .fold(request, |it, (name, value)| it.header(name, value));
            let mut response = match request.send(body) {
                Ok(response) => response,
                Err(cause) if let Some(hint) = hint_for_tls(&cause) => {
                    return StoreAnswer::Barred(cause.to_string(), hint);
                }
                Err(cause) => return StoreAnswer::Later(plain(&cause.to_string()), None),
            };
            let (status, mut answer) = (response.status(), Vec::new());
            let read =
                response.body_mut().as_reader().take(LONGEST_ANSWER).read_to_end(&mut answer);
            let reason = || {
                let reason = plain(&self.protocol.reason(&answer));
                if reason.is_empty() { status.to_string() } else { format!("{status}: {reason}") }
            };
            return match status.as_u16() {
                // A proxy's page for signing in would pass for an acknowledgement.
                200..300 if answer.trim_ascii_start().starts_with(b"<") || is_html(&response) => {
                    StoreAnswer::Barred(
                        "the answer is a web page, and not a store's".into(),
                        ADDRESS,
                    )
                }
                200..300 if read.is_err() && self.protocol == Protocol::Otlp => {
                    StoreAnswer::Later("its answer was cut short".into(), None)
                }
                200..300 => self
                    .protocol
                    .rejection(&answer)
                    .map_or(StoreAnswer::Taken, |it| StoreAnswer::Refused(plain(&it))),
                300..=399 => match http::redirected(&url, &response) {
                    Some(next) if http::origin(&next) == http::origin(&self.url) => {
                        url = next;
                        continue;
                    }
                    next => {
                        let host = plain(next.as_ref().and_then(Uri::host).unwrap_or_default());
                        let reason =
                            format!("it redirects to another host, port or scheme, at `{host}`");
                        StoreAnswer::Barred(
                            reason,
                            "rperf follows no such redirect: give it the new URL",
                        )
                    }
                },
                code if self.protocol.retries(code) => {
                    StoreAnswer::Later(reason(), retry_after(&response))
                }
                401 | 403 | 407 => StoreAnswer::Barred(reason(), LOGIN),
                404 | 405 | 415 | 501 => StoreAnswer::Barred(reason(), ADDRESS),
                _ => StoreAnswer::Refused(reason()),
            };
        }
        StoreAnswer::Barred("it redirects in a circle".into(), ADDRESS)
    }
}

/// `None` for a failure that may pass by itself.
fn hint_for_tls(cause: &ureq::Error) -> Option<&'static str> {
    let of_tls = match cause {
        ureq::Error::Rustls(cause) => cause,
        ureq::Error::Io(cause) => cause.get_ref()?.downcast_ref()?,
        _ => return None,
    };
    match of_tls {
        rustls::Error::InvalidCertificate(_) => {
            Some("`--push-ca FILE` names its CA; the store's own certificate must have `CA:FALSE`")
        }
        rustls::Error::InvalidMessage(_) => Some("if the store has no TLS, write `http://`"),
        _ => None,
    }
}

fn is_html<T>(response: &Response<T>) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html"))
}

/// It is in seconds, or a date.
fn retry_after<T>(response: &Response<T>) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || {
        SystemTime::from(jiff::fmt::rfc2822::parse(text).ok()?)
            .duration_since(SystemTime::now())
            .ok()
    };
    text.parse().ok().map(Duration::from_secs).or_else(until)
}

fn roots_in(file: &Path) -> Result<RootCerts> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::usage(format!("cannot use {} as a CA: {cause}", file.display()))
            .hint("give a PEM file")
    };
    let bytes = fs::read(file).map_err(|cause| refuse(&cause))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let items = parse_pem(text.as_bytes())
        .collect::<std::result::Result<Vec<_>, _>>()
        .map_err(|it| refuse(&it))?;
    let roots = items.into_iter().filter_map(|item| match item {
        PemItem::Certificate(root) => Some(root.to_owned()),
        _ => None,
    });
    let roots: Vec<_> = roots.collect();
    if roots.is_empty() { Err(refuse(&"it has no certificate")) } else { Ok(roots.into()) }
}
