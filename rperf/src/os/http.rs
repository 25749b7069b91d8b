//! What rperf's two clients of HTTP share. Each follows redirects itself, since the library would
//! hand any host all but a few headers.

use std::sync::Arc;

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::header::LOCATION;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

pub const MOST_REDIRECTS: usize = 10;

pub fn client(roots: RootCerts) -> ConfigBuilder<AgentScope> {
    #[expect(deprecated, reason = "the other provider is a large C library")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(provider);
    let name = concat!("rperf/", env!("CARGO_PKG_VERSION"));
    Agent::config_builder().tls_config(tls.build()).user_agent(name).max_redirects(0)
}

pub fn web_address(url: &str) -> Option<Uri> {
    url.parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")))
}

pub fn origin(uri: &Uri) -> (Option<&str>, Option<String>, u16) {
    let usual = if uri.scheme_str() == Some("https") { 443 } else { 80 };
    (uri.scheme_str(), uri.host().map(str::to_ascii_lowercase), uri.port_u16().unwrap_or(usual))
}

/// Where the `response` to a request for `from` points.
pub fn redirected<T>(from: &Uri, response: &Response<T>) -> Option<Uri> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let (scheme, authority) = (from.scheme_str()?, from.authority()?);
    web_address(&if location.split(['/', '?', '#']).next()?.contains(':') {
        location.to_owned()
    } else if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else if location.starts_with('?') {
        format!("{scheme}://{authority}{}{location}", from.path())
    } else {
        format!("{scheme}://{authority}{}/{location}", from.path().rsplit_once('/')?.0)
    })
}
