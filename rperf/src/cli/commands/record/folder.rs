//! Where `--switch-output` writes.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use log::info;

use super::switch::SHORTEST_PERIOD;
use crate::base::diagnostics::{self, warn_once};
use crate::base::error::{Error, Result};
use crate::base::text::{bytes, count};
use crate::cli::output::health::HealthFile;
use crate::cli::output::push::{Pusher, Spool};
use crate::cli::output::{Checkpoints, Keep, Rotation, periods, unwritable};
use crate::cli::session::{CHECKPOINT, Sink};
use crate::model::profile::{Losses, Profile};
use crate::os;
use crate::view::header;

/// A busy machine fills so many bytes between two usual checkpoints.
const SMALL_FILE: u64 = 4 << 20;

pub struct Folder {
    name: PathBuf,
    rotation: Rotation,
    /// The size at which a period ends.
    most_bytes: Option<u64>,
    health: HealthFile,
    pub pusher: Option<Arc<Pusher>>,
}

impl Folder {
    pub fn open(
        name: Option<&Path>,
        keep: Keep,
        most_bytes: Option<u64>,
        health: HealthFile,
    ) -> Result<Self> {
        let name = name.unwrap_or(".".as_ref());
        if name == Path::new("-") || name.exists() && !name.is_dir() {
            return Err(Error::usage(format!("{} is not a folder", name.display()))
                .hint("`--switch-output` writes many files: give `-o` a folder, or a new name"));
        }
        let rotation = Rotation::open(name, keep).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => {
                unwritable(name, &cause).hint("make the folders above it first")
            }
            _ => unwritable(name, &cause),
        })?;
        Ok(Self { name: name.to_owned(), rotation, most_bytes, health, pusher: None })
    }

    /// Checks that it takes files, and gives it as a spool if it is to be pushed.
    pub fn try_out(&self, is_pushed: bool) -> Result<Option<Spool>> {
        // An agent that starts on a full disk still has periods to send.
        let tried = self
            .rotation
            .try_out()
            .or_else(|it| if is_pushed && is_full(&it) { Ok(()) } else { Err(it) });
        let spool =
            || is_pushed.then(|| Spool::of(&self.rotation, self.health.clone())).transpose();
        tried.and_then(|()| spool()).map_err(|cause| unwritable(&self.name, &cause))
    }
}

impl Sink for Folder {
    fn take_period(&mut self, mut period: Profile) -> Result<bool> {
        period.drop_silent_events();
        let written = self.rotation.add(&period);
        match &written {
            Ok((file, size)) => log_written(&self.name.join(file), Some(*size), &period),
            // Nobody watches an agent, and there may be room again later.
            Err(cause) if self.pusher.is_some() && is_full(cause) => {
                warn_once(format!(
                    "periods are lost until there is room in {}: {cause}",
                    self.name.display()
                ));
            }
            Err(cause) => return Err(unwritable(&self.name, cause)),
        }
        self.health.update(|health| {
            health.see(&period);
            *(if written.is_ok() { &mut health.written } else { &mut health.unwritten }) += 1;
        });
        if let Some(pusher) = &self.pusher {
            let of_file = written.ok().and_then(|(file, _)| periods::start_by_name(file.to_str()?));
            pusher.wake(
                of_file.or(period.header.started).unwrap_or(SystemTime::UNIX_EPOCH),
                of_file.is_some(),
            );
        }
        drop(period);
        os::trim_heap();
        Ok(true)
    }

    fn between_checkpoints(&self) -> Option<Duration> {
        // A period's size is known only at a checkpoint.
        let is_small = self.most_bytes.is_some_and(|most| most < SMALL_FILE);
        Some(if is_small { SHORTEST_PERIOD } else { CHECKPOINT })
    }

    fn is_full(&self) -> bool {
        self.most_bytes.is_some_and(|most| self.rotation.bytes_so_far() >= most)
    }

    fn take_checkpoint(&mut self, checkpoint: &Profile, is_whole: bool) -> bool {
        let checkpoints = self.rotation.checkpoints(checkpoint).inspect_err(Checkpoints::warn);
        checkpoints.is_ok_and(|it| it.keep(checkpoint, is_whole))
    }
}

fn is_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

pub fn log_written(name: &Path, size: Option<u64>, profile: &Profile) {
    let samples: u64 = profile.samples().map(|sample| sample.count).sum();
    let causes = profile.events.iter().filter_map(|event| event.lost).flat_map(Losses::by_cause);
    let mut facts: Vec<String> = size.map(bytes).into_iter().collect();
    facts.push(format!("{} samples", count(samples)));
    facts.extend(match causes.map(|(_, lost)| lost).sum() {
        0 => None,
        lost => Some(format!("{} lost", count(lost))),
    });
    info!("Wrote {} ({})", name.display(), facts.join(", "));
    header::untimed(profile).into_iter().for_each(diagnostics::note);
}
