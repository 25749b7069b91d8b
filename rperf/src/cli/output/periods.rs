//! The names of the files in a folder of periods. They sort by time.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// The name of a complete period, with its start in UTC.
const COMPLETE: &str = "rperf-%Y%m%dT%H%M%S%.3fZ.pb.gz";

/// The suffix of a period in progress, which hides it from tools that collect `*.pb.gz`.
const PARTIAL: &str = ".partial";

pub fn name(started: SystemTime, is_complete: bool) -> String {
    let name = Timestamp::try_from(started).unwrap_or_default().strftime(COMPLETE);
    format!("{name}{}", if is_complete { "" } else { PARTIAL })
}

pub fn is_complete(period: &Path) -> bool {
    !period.as_os_str().as_encoded_bytes().ends_with(PARTIAL.as_bytes())
}

/// The start and the path of each period, the oldest first.
pub fn list(folder: &Path) -> io::Result<Vec<(SystemTime, PathBuf)>> {
    let mut periods = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let started = entry.file_name().to_str().and_then(start_by_name);
        periods.extend(started.map(|started| (started, entry.path())));
    }
    periods.sort();
    // For a moment, a period has both of its files. The complete one sorts first.
    periods.dedup_by_key(|(started, _)| *started);
    Ok(periods)
}

pub fn start_by_name(name: &str) -> Option<SystemTime> {
    let time = DateTime::strptime(COMPLETE, name.strip_suffix(PARTIAL).unwrap_or(name)).ok()?;
    Some(TimeZone::UTC.to_timestamp(time).ok()?.into())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_name_tells_the_start_and_other_files_are_passed_over() {
        let started = SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_050);
        assert_eq!(name(started, true), "rperf-20231114T221320.050Z.pb.gz");
        assert_eq!(start_by_name(&name(started, false)), Some(started));
        for other in ["rperf.data", "rperf-notes.pb.gz", "rperf-20231114T221320.050Z.pb.gz.old"] {
            assert_eq!(start_by_name(other), None);
        }
    }
}
