//! Reads a folder that `record --switch-output` has written, as one recording.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use log::{info, warn};

use super::time_range::TimeRange;
use crate::base::diagnostics::note;
use crate::base::error::{Context, Error, Result};
use crate::base::event_loop::block_on;
use crate::base::text::{count, seconds};
use crate::cli::output::periods;
use crate::collect::import;
use crate::model::edit::sequence::Sequence;
use crate::model::profile::Profile;
use crate::symbol::{self, Search};

/// Reads only the files that overlap `range`, and gives that range in absolute times.
pub fn open(
    folder: &Path,
    range: Option<&TimeRange>,
    search: &Search,
) -> Result<(Profile, Option<TimeRange>)> {
    let files = periods::list(folder).cannot(format_args!("read {}", folder.display()))?;
    let refuse = |cause: &str| Error::new(format!("cannot read {}: {cause}", folder.display()));
    let &(first, _) = files.first().ok_or_else(|| {
        refuse("it is a directory with no recording")
            .hint("give `-i` a file, or a folder that `rperf record --switch-output` has written")
    })?;
    let (mut sequence, mut read, mut fixed) = (Sequence::counted_from(first), 0, None);
    block_on(async {
        let mut chosen = &files[..];
        if let Some(range) = range {
            let times = range.within(Some(first), length(&files, search).await)?;
            let last = times.iter().map(|time| time.end).max().unwrap_or_default();
            let [from, to] = [times[0].start, last].map(|time| first + time);
            chosen = &chosen[..chosen.partition_point(|(started, _)| *started < to)];
            let earlier = chosen.partition_point(|(started, _)| *started <= from);
            chosen = &chosen[earlier.saturating_sub(1)..];
            fixed = Some(TimeRange::after(first, &times));
        }
        for (_, path) in chosen {
            match import::open(path, search).await {
                Ok(piece) => {
                    sequence.push(piece);
                    read += 1;
                }
                Err(error) => warn!("{}; its time is left out", error.message),
            }
        }
        Ok(())
    })?;
    let (gaps, overlaps) = (sequence.gaps, sequence.overlaps);
    let mut profile = sequence.finish().ok_or_else(|| {
        refuse("no file of that time can be read").hint("choose another with `--time`")
    })?;
    info!(
        "Read {} of the {} recordings in {}",
        count(read),
        count(files.len() as u64),
        folder.display()
    );
    if !gaps.is_zero() {
        note(format_args!("nothing was recorded for {} between them", seconds(gaps)));
    }
    if !overlaps.is_zero() {
        warn!(
            "they overlap, as those of two runs at once do, so times are up to {} late",
            seconds(overlaps)
        );
    }
    if profile.header.is_unfinished {
        note("one period is still in progress or was never finished, and has no source lines");
    }
    symbol::resymbolize(&mut profile, search)?;
    Ok((profile, fixed))
}

/// From the start of the first to the end of the last that can be read.
async fn length(files: &[(SystemTime, PathBuf)], search: &Search) -> Duration {
    for (started, path) in files.iter().rev() {
        if let Ok(last) = import::open(path, search).await {
            return started.duration_since(files[0].0).unwrap_or_default() + last.end();
        }
    }
    Duration::ZERO
}
