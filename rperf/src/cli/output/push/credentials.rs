//! A store's token, password and tenant. They are never flags, which other users could read.

use std::env;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderName, HeaderValue};

use crate::base::error::{Error, Result};

const LONGEST: u64 = 64 << 10;

const TENANT: &str = "x-scope-orgid";

pub struct Credentials {
    pub headers: Vec<(HeaderName, HeaderValue)>,
    /// The longest first.
    secrets: Vec<String>,
}

impl Credentials {
    /// Call it for each period, since a file's token may be renewed.
    pub fn read() -> Result<Self> {
        let [token, user, password, tenant] = ["TOKEN", "USER", "PASSWORD", "TENANT"].map(secret);
        let (token, user, password, tenant) = (token?, user?, password?, tenant?);
        let token = token.map(|it| it.strip_prefix("Bearer ").unwrap_or(&it).trim().to_owned());
        if user.is_some() != password.is_some() {
            return Err(Error::usage("only one of RPERF_PUSH_USER and RPERF_PUSH_PASSWORD is set")
                .hint("set both, or else RPERF_PUSH_TOKEN"));
        }
        let basic = user.as_ref().zip(password.as_ref());
        let basic =
            basic.map(|(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}")));
        let authorization = match (&token, &basic) {
            (Some(_), Some(_)) => {
                return Err(Error::usage(
                    "RPERF_PUSH_TOKEN is set, and so is a user or a password",
                )
                .hint("a store takes one or the other"));
            }
            (Some(token), None) => Some(format!("Bearer {token}")),
            (None, basic) => basic.as_ref().map(|basic| format!("Basic {basic}")),
        };
        let header = |(name, value): (HeaderName, Option<&String>)| {
            let value = HeaderValue::from_str(value?).map_err(|_| {
                Error::usage("the store's token or tenant has a line break or a control character")
                    .hint("its file must hold nothing but the value")
            });
            Some(value.map(|value| (name, value)))
        };
        let headers = [
            (AUTHORIZATION, authorization.as_ref()),
            (HeaderName::from_static(TENANT), tenant.as_ref()),
        ];
        let headers = headers.into_iter().filter_map(header).collect::<Result<_>>()?;
        let mut secrets: Vec<String> =
            [token, password, basic, tenant].into_iter().flatten().collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(Self { headers, secrets })
    }

    /// A store may repeat them in its answer.
    pub fn hide_in(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

/// From `RPERF_PUSH_NAME`, or from the file that `RPERF_PUSH_NAME_FILE` names.
fn secret(name: &str) -> Result<Option<String>> {
    let variable = |suffix: &str| {
        env::var_os(format!("RPERF_PUSH_{name}{suffix}")).filter(|it| !it.is_empty())
    };
    let mut bytes = variable("").unwrap_or_default().into_encoded_bytes();
    if let Some(path) = variable("_FILE").filter(|_| bytes.is_empty()) {
        let read = std::fs::File::open(Path::new(&path))
            .and_then(|it| it.take(LONGEST).read_to_end(&mut bytes));
        // The secret itself is easily put there by mistake.
        read.map_err(|cause| {
            Error::usage(format!("cannot read the file that RPERF_PUSH_{name}_FILE names: {cause}"))
                .hint(format!("RPERF_PUSH_{name} takes the value itself"))
        })?;
    }
    let value =
        Some(encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned()).filter(|it| !it.is_empty());
    if value.is_none() && variable("_FILE").is_some() {
        return Err(Error::usage(format!("the file that RPERF_PUSH_{name}_FILE names is empty"))
            .hint("put the value into it"));
    }
    Ok(value)
}
