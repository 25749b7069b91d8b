//! The flags that tell how to reach a profile store.

use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::cli::output::push::Store;
use crate::model::format::push::{LONGEST_LABEL, MOST_LABELS, Protocol, SeriesLabels};

/// rperf's own labels take the rest.
const MOST_GIVEN: usize = MOST_LABELS - 10;

#[derive(clap::Args)]
#[group(id = "store")]
pub struct StoreArgs {
    /// `pyroscope` [default], or `otlp`: OTLP 1.10 over HTTP, which is experimental
    #[arg(long, value_name = "NAME", value_parser = protocol)]
    push_protocol: Option<Protocol>,

    /// Add a label to what is pushed, such as env=prod
    #[arg(long, value_name = "K=V", value_parser = label)]
    label: Vec<(String, String)>,

    /// Trust only the CAs in this PEM file
    #[arg(long, value_name = "FILE")]
    push_ca: Option<PathBuf>,
}

impl StoreArgs {
    pub fn store_if(&self, url: Option<&str>) -> Result<Option<Store>> {
        if url.is_none()
            && (self.push_protocol.is_some() || self.push_ca.is_some() || !self.label.is_empty())
        {
            return Err(Error::usage(
                "`--label`, `--push-protocol` and `--push-ca` are for a store",
            )
            .hint("add `--push URL`"));
        }
        url.map(|url| self.store(url)).transpose()
    }

    pub fn store(&self, url: &str) -> Result<Store> {
        let given: SeriesLabels = self.label.iter().cloned().collect();
        if given.len() > MOST_GIVEN {
            return Err(Error::usage(format!("there are over {MOST_GIVEN} labels"))
                .hint("a store takes 30, and rperf adds its own"));
        }
        if let Some(name) =
            given.keys().find(|it| it.contains('.') && self.push_protocol != Some(Protocol::Otlp))
        {
            return Err(Error::usage(format!(
                "Pyroscope takes no label with a dot, as `{name}` has"
            ))
            .hint("write `_` in its place"));
        }
        let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        let labels = [("host".to_owned(), host)].into_iter().chain(given).collect();
        Store::new(
            url,
            self.push_protocol.unwrap_or(Protocol::Pyroscope),
            labels,
            self.push_ca.as_deref(),
        )
    }
}

fn protocol(text: &str) -> std::result::Result<Protocol, &'static str> {
    match text.trim().to_ascii_lowercase().as_str() {
        "pyroscope" => Ok(Protocol::Pyroscope),
        "otlp" => Ok(Protocol::Otlp),
        _ => Err("give `pyroscope` or `otlp`"),
    }
}

fn label(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it like `--label env=prod`")?;
    let (name, value) = (name.trim(), value.trim());
    let is_name = name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it));
    if !is_name {
        Err("a label's name starts with a letter, and has only letters, digits, `_` and `.`")
    } else if value.len() > LONGEST_LABEL {
        Err("a store takes values of up to 2048 bytes")
    } else if value.is_empty() && name == "service_name" {
        Err("a store takes nothing without a `service_name`")
    } else {
        Ok((name.into(), value.into()))
    }
}
