//! `rperf push`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use log::info;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::flags::input;
use crate::cli::flags::push::StoreArgs;
use crate::cli::output::push::{Store, push_once};
use crate::model::profile::Profile;
use crate::symbol::Search;

const EXAMPLES: &str = "\
Examples:
  rperf push rperf.data http://localhost:4040 --label service_name=build
  rperf push rperf.data http://localhost:4318 --push-protocol otlp

A token, a password and a tenant come from RPERF_PUSH_TOKEN, RPERF_PUSH_USER, RPERF_PUSH_PASSWORD and
RPERF_PUSH_TENANT, or from the file that such a name with _FILE names.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A recording, or any file that `report` reads
    file: PathBuf,

    /// The store's address
    url: String,

    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(false, false);
    let store = args.store.store(&args.url)?;
    let profile = input::open(&args.file, &Search::default())?;
    send(&store, &profile, &args.file).map(|()| 0)
}

pub fn send(store: &Store, profile: &Profile, file: &Path) -> Result<()> {
    // Other tools' files may not tell when they were recorded.
    let written = || {
        fs::metadata(file).and_then(|it| it.modified()).ok()?.checked_sub(profile.header.duration)
    };
    let started = profile.header.started.or_else(written).unwrap_or_else(SystemTime::now);
    match push_once(store, profile, started)? {
        0 => Err(Error::new(format!("{} has no samples to push", file.display()))
            .hint(input::why_empty(profile))),
        count => {
            info!("Pushed {count} {}", if count == 1 { "profile" } else { "profiles" });
            Ok(())
        }
    }
}
