//! Opens a profile of any format that rperf reads, which it tells by the content.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::pprof::{self, Unreadable};
use super::{Profile, folded};
use crate::error::{Error, Result};

/// Decompressed. A day of a busy machine comes to a fifth of this.
const LARGEST: u64 = 1 << 30;

const GZIP: &[u8] = b"\x1f\x8b";

const FORMATS: &str = "rperf reads its own recordings, pprof profiles and folded stacks";
const AGAIN: &str = "copy it again from where it was made, as a binary file, or record again";

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Profile> {
    let refuse = |cause: &str| Error::new(format!("cannot read {}: {cause}", path.display()));
    let failed = |cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => refuse("no such file").hint("`rperf record` makes one"),
        io::ErrorKind::PermissionDenied => {
            refuse("permission denied").hint("have its owner give it to you, with `chown`")
        }
        io::ErrorKind::UnexpectedEof => refuse("it is cut short").hint(AGAIN),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            refuse(&format!("it is damaged: {cause}")).hint(AGAIN)
        }
        _ => refuse(&cause.to_string()).hint("give `-i` the file of a recording"),
    };
    let mut file: Box<dyn BufRead> = if path == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        Box::new(BufReader::new(File::open(path).map_err(failed)?))
    };
    let start = file.fill_buf().map_err(failed)?;
    if start.starts_with(b"PERFILE2") {
        return Err(refuse("it is a recording of perf's").hint(
            "use `perf report`, or fold it: `perf script | inferno-collapse-perf > out.folded`",
        ));
    }
    let plain: Box<dyn Read> = if !start.is_empty() && start.iter().zip(GZIP).all(|(a, b)| a == b) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut bytes = Vec::new();
    plain.take(LARGEST + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > LARGEST {
        return Err(refuse("it holds more than 1 GiB").hint("record for less time"));
    }
    match pprof::read(&bytes) {
        Ok(profile) => Ok(profile),
        Err(Unreadable::Damaged(how)) => Err(refuse(&format!("it is damaged: {how}")).hint(AGAIN)),
        Err(Unreadable::Negative) => Err(refuse("it has negative values, as a difference has")
            .hint("give the two profiles to `rperf diff`")),
        Err(Unreadable::Newer(version)) => Err(refuse(&format!(
            "it is of a newer version, {version}, and this rperf reads up to {}",
            pprof::VERSION
        ))
        .hint("install a newer rperf")),
        Err(Unreadable::Foreign) => {
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            if text.trim().is_empty() {
                return Err(refuse("it is empty").hint("record again"));
            }
            let is_text = !text.contains(|letter: char| letter < '\t');
            match is_text.then(|| folded::read(&text)) {
                Some(Ok(profile)) => Ok(profile),
                Some(Err(line @ 2..))
                    if folded::read(text.lines().next().unwrap_or_default()).is_ok() =>
                {
                    Err(refuse(&format!("line {line} does not end in a space and a whole number"))
                        .hint("a folded stack reads `main;work 12`"))
                }
                _ => Err(refuse("it is no profile, or is of a foreign format").hint(FORMATS)),
            }
        }
    }
}
