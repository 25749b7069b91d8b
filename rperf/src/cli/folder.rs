//! Reads a folder that `record --switch-output` has written, as one recording.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use log::{info, warn};

use super::period::Period;
use crate::error::{Context, Error, Result};
use crate::input;
use crate::profile::sequence::Sequence;
use crate::profile::{Profile, periods};
use crate::render::count;
use crate::symbol::{self, Search};

/// Reads only the files that `period` reaches into, and gives it as it is meant for those.
pub fn open(
    folder: &Path,
    period: Option<&Period>,
    search: &Search,
) -> Result<(Profile, Option<Period>)> {
    let files = periods::list(folder).cannot(format_args!("read {}", folder.display()))?;
    let refuse = || {
        Error::new(format!("cannot read {}: it is a directory with no recording", folder.display()))
            .hint("give `-i` a file, or a folder that `rperf record --switch-output` has written")
    };
    let (mut profile, period, read) = super::block_on(async {
        let mut chosen = &files[..];
        let mut fixed = None;
        if let Some(period) = period {
            let first = files.first().ok_or_else(refuse)?.0;
            let time = period.within(Some(first), length(&files, search).await)?;
            let [from, to] = [time.start, time.end].map(|time| first + time);
            chosen = &chosen[..chosen.partition_point(|(started, _)| *started < to)];
            let earlier = chosen.partition_point(|(started, _)| *started <= from);
            chosen = &chosen[earlier.saturating_sub(1)..];
            fixed = Some(Period::between(from, to));
        }
        let (mut sequence, mut read) = (Sequence::default(), 0);
        for (_, path) in chosen {
            match input::open(path, search).await {
                Ok(piece) => {
                    sequence.push(piece);
                    read += 1;
                }
                Err(error) => warn!("{}; its time is left out", error.message),
            }
        }
        Ok((sequence.finish().ok_or_else(refuse)?, fixed, read))
    })?;
    info!(
        "Read {} of the {} recordings in {}",
        count(read),
        count(files.len() as u64),
        folder.display()
    );
    symbol::name_again(&mut profile, search)?;
    Ok((profile, period))
}

/// From the start of the first to the end of the last that can be read.
async fn length(files: &[(SystemTime, PathBuf)], search: &Search) -> Duration {
    for (started, path) in files.iter().rev() {
        if let Ok(last) = input::open(path, search).await {
            return started.duration_since(files[0].0).unwrap_or_default() + last.end();
        }
    }
    Duration::ZERO
}
