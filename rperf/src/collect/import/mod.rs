//! Opens a profile in any format that rperf reads, recognising the format by content.

pub mod perf_data;

use std::fs::{self, File};
use std::future::pending;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook, take_hook};
use std::path::Path;
use std::time::SystemTime;

use flate2::bufread::{GzDecoder, MultiGzDecoder};
use log::debug;

use self::perf_data::sched::SchedReader;
use self::perf_data::{PerfRecords, folder};
use crate::base::error::{Error, Result};
use crate::model::format::folded::{self, FoldedError};
use crate::model::format::perf_data::MAGIC;
use crate::model::format::pprof::{self, Unreadable};
use crate::model::format::script;
use crate::model::profile::Profile;
use crate::os::file::OpenFile;
use crate::os::users;
use crate::symbol::{Detail, Search, Symbolizer};

/// In bytes, once decompressed.
const LARGEST: u64 = 1 << 30;

/// A format is told from so many bytes, and the text of `perf script` is read in pieces of that size.
const START: usize = 1 << 18;

/// The first two words of a profile of gperftools.
const LEGACY: [u64; 2] = [0, 3];

const GZIP: &[u8] = b"\x1f\x8b";

const FORMATS: &str = "rperf reads its own recordings and perf's, the text of `perf script`, pprof profiles and folded stacks";
const AGAIN: &str = "copy it again from where it was made, as a binary file, or record again";

/// `-` is standard input.
pub async fn open(path: &Path, search: &Search) -> Result<Profile> {
    if let Some(header) = folder::header_in(path) {
        return Box::pin(open(&header, search)).await;
    }
    let (refuse, failed) = (|cause: &str| refusal(path, cause), |cause| failure(path, &cause));
    let mut file: Box<dyn BufRead> = if path == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        Box::new(BufReader::new(File::open(path).map_err(failed)?))
    };
    let mut start = Vec::new();
    (&mut file).take(START as u64).read_to_end(&mut start).map_err(failed)?;
    let on_disk = fs::metadata(path).ok().filter(fs::Metadata::is_file);
    if let Some(metadata) = on_disk.as_ref().filter(|_| start.starts_with(MAGIC)) {
        let file = File::open(path).map_err(failed)?;
        return read_perfs(file, Some(path), metadata.modified().ok(), search)
            .await?
            .map_err(failed);
    }
    let is_gzip = !start.is_empty() && start.iter().zip(GZIP).all(|(a, b)| a == b);
    let file = start[..].chain(file);
    if starts_as_script(&start, is_gzip) {
        let text: Box<dyn Read> =
            if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        return script::read(BufReader::with_capacity(START, text)).map_err(failed);
    }
    let mut bytes = Vec::new();
    if is_gzip {
        decompress(file, &mut bytes).map_err(failed)?;
    } else {
        file.take(LARGEST + 1).read_to_end(&mut bytes).map_err(failed)?;
    }
    if bytes.len() as u64 > LARGEST {
        return Err(refuse("it holds more than 1 GiB").hint("record for less time"));
    }
    if bytes.starts_with(MAGIC) {
        return read_perfs(Cursor::new(bytes), None, None, search).await?.map_err(failed);
    }
    let mut profile = parse(&bytes, refuse)?;
    // Whoever made the file has chosen the paths in it.
    if let Some(owner) = on_disk.map(|it| it.uid()).filter(|&owner| !users::is_trusted(owner)) {
        profile
            .embedded_code
            .iter_mut()
            .for_each(|embedded| embedded.untrusted_owner = Some(owner));
    }
    Ok(profile)
}

/// Opens a recording of the scheduler's events for `read`.
pub fn with_sched<T>(path: &Path, read: impl FnOnce(SchedReader) -> T) -> Result<T> {
    let header = folder::header_in(path);
    let path = header.as_deref().unwrap_or(path);
    let outcome = catching_panics(|| {
        let mut file: File = if path == Path::new("-") {
            io::stdin().as_fd().try_clone_to_owned()?.into()
        } else {
            File::open(path)?
        };
        let mut start = Vec::new();
        (&file).take(MAGIC.len() as u64).read_to_end(&mut start)?;
        if start != MAGIC {
            return Ok(None);
        } else if !file.metadata()?.is_file() {
            // The formats of its events may be at its end.
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut start.chain(file), &mut copy)?;
            file = copy;
        }
        let records = PerfRecords::open(file, || folder::parts_beside(Some(path)))?;
        Ok(SchedReader::new(records)?.map(read))
    });
    let hint = "`rperf sched record` and `perf sched record` make such a file, and `-i` names it";
    match outcome {
        Ok(Some(outcome)) => Ok(outcome),
        Ok(None) => Err(refusal(path, "it is no recording of the scheduler's switches").hint(hint)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Err(failure(path, &cause).hint(hint))
        }
        Err(cause) => Err(failure(path, &cause)),
    }
}

fn refusal(path: &Path, cause: &str) -> Error {
    Error::new(format!("cannot read {}: {cause}", path.display()))
}

fn failure(path: &Path, cause: &io::Error) -> Error {
    let refuse = |cause: &str| refusal(path, cause);
    match cause.kind() {
        io::ErrorKind::NotFound => refuse("no such file").hint("`rperf record` makes one"),
        io::ErrorKind::PermissionDenied => {
            refuse("permission denied").hint("have its owner give it to you, with `chown`")
        }
        io::ErrorKind::UnexpectedEof => refuse("it is cut short").hint(AGAIN),
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            refuse(&format!("it is damaged: {cause}")).hint(AGAIN)
        }
        _ => refuse(&cause.to_string()).hint("give `-i` the file or the folder of a recording"),
    }
}

/// That text may be of any size, so it is never held whole.
fn starts_as_script(start: &[u8], is_gzip: bool) -> bool {
    let mut unpacked = Vec::new();
    if is_gzip {
        // Only a part of the stream is here.
        let _ = GzDecoder::new(start).take(START as u64).read_to_end(&mut unpacked);
    }
    let start = if is_gzip { &unpacked } else { start };
    let is_text = !start.iter().any(|&byte| byte < b'\t');
    is_text && script::is_script(String::from_utf8_lossy(start).trim_start_matches('\u{feff}'))
}

/// Whether the file is the recording of a command that failed at once. Those are always small.
pub fn failed_at_once(opened: &OpenFile) -> bool {
    const SMALL: u64 = 64 << 20;
    let mut bytes = Vec::new();
    GzDecoder::new(BufReader::new(&opened.file)).take(SMALL).read_to_end(&mut bytes).is_ok()
        && pprof::read(&bytes).is_ok_and(|profile| profile.header.failed_at_once)
}

/// One of rperf's own files, and no other kind.
pub fn recording(path: &Path) -> io::Result<Profile> {
    let mut bytes = Vec::new();
    decompress(BufReader::new(OpenFile::open(path)?.file), &mut bytes)?;
    pprof::read(&bytes).map_err(|_| io::Error::other("it is damaged, or of a later version"))
}

/// Decompresses up to just past the limit. A checkpoint whose last addition was cut off keeps the
/// earlier ones.
fn decompress(mut file: impl BufRead, bytes: &mut Vec<u8>) -> io::Result<()> {
    while bytes.len() as u64 <= LARGEST && !file.fill_buf()?.is_empty() {
        let whole = bytes.len();
        let room = LARGEST + 1 - whole as u64;
        if let Err(cause) = GzDecoder::new(&mut file).take(room).read_to_end(bytes) {
            bytes.truncate(whole);
            return if pprof::is_unfinished(bytes) { Ok(()) } else { Err(cause) };
        }
    }
    Ok(())
}

/// A pprof profile or any text.
pub fn parse(bytes: &[u8], refuse: impl Fn(&str) -> Error) -> Result<Profile> {
    match pprof::read(bytes) {
        Ok(profile) => Ok(profile),
        Err(Unreadable::Damaged(how)) => Err(refuse(&format!("it is damaged: {how}")).hint(AGAIN)),
        Err(Unreadable::Negative) => Err(refuse("it has negative values, as a difference has")
            .hint("give the two profiles to `rperf diff`")),
        Err(Unreadable::Newer(version)) => Err(refuse(&format!(
            "it has the newer format version {version}, and this rperf reads up to {}",
            pprof::VERSION
        ))
        .hint("install a newer rperf")),
        Err(Unreadable::Foreign) if bytes.starts_with(bytemuck::bytes_of(&LEGACY)) => {
            Err(refuse("it is in pprof's legacy format, which has no names")
                .hint("convert it with `go tool pprof -proto PROGRAM FILE > NEW`"))
        }
        Err(Unreadable::Foreign) => {
            let (text, ..) = encoding_rs::UTF_8.decode(bytes);
            if text.trim().is_empty() {
                return Err(refuse("it is empty").hint("record again"));
            }
            let is_text = !text.contains(|letter: char| letter < '\t');
            if is_text && script::is_script(&text) {
                return script::read(text.as_bytes())
                    .map_err(|cause| refuse(&cause.to_string()).hint(AGAIN));
            }
            let first = text.lines().next().unwrap_or_default();
            match is_text.then(|| folded::read(&text)) {
                Some(Ok(profile)) => Ok(profile),
                Some(Err(FoldedError::Line(line @ 2..)))
                    if !matches!(folded::read(first), Err(FoldedError::Line(_))) =>
                {
                    Err(refuse(&format!("line {line} does not end in a space and a number"))
                        .hint("a folded stack reads `main;work 12`"))
                }
                Some(Err(FoldedError::Columns)) => Err(refuse(
                    "it has padded columns and no `;`, as the text of `perf script` has",
                )
                .hint("give `perf script` the fields `ip` and `sym` too; a folded stack reads `main;work 12`")),
                _ => Err(refuse("it is not a profile in any known format").hint(FORMATS)),
            }
        }
    }
}

/// Reads a `perf.data`. It has only addresses, so it is symbolized here.
async fn read_perfs(
    file: impl Read + Seek,
    path: Option<&Path>,
    written: Option<SystemTime>,
    search: &Search,
) -> Result<io::Result<Profile>> {
    let (mut symbolizer, prefetch) = Symbolizer::start(Some(Detail::Lines), Search::default())?;
    let read = catching_panics(|| {
        let records = PerfRecords::open(file, || folder::parts_beside(path))?;
        Ok(perf_data::read(records, written, search, prefetch))
    });
    Ok(match read {
        Ok(captured) => Ok(symbolizer.name(vec![captured], Detail::Lines, pending::<()>()).await),
        Err(cause) => Err(cause),
    })
}

/// The library that reads a `perf.data` panics on some damage, which is reported as a damaged file.
fn catching_panics<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let usual = take_hook();
    set_hook(Box::new(|panic| debug!("{panic}")));
    let read = catch_unwind(AssertUnwindSafe(read));
    set_hook(usual);
    read.unwrap_or_else(|_| Err(io::ErrorKind::InvalidData.into()))
}
