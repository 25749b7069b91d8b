//! Reads the source files of a function.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::model::annotation::{ScriptAnnotation, SourceFiles};
use crate::model::profile::Profile;
use crate::model::profile::embedded_code::EmbeddedCode;
use crate::os::file::OpenFile;
use crate::symbol::locate::search::Search;

/// Limits in bytes: on all of a function's files, on one file, and on a line that is shown.
pub const MOST_IN_ALL: u64 = 256 << 20;
const LARGEST: u64 = 64 << 20;
pub const LONGEST_LINE: usize = 400;

/// Any process can claim any path for its script, so root shows only what every user may read.
const ANYONE: u32 = u32::MAX;

/// Where the usual build tools keep the sources of a JVM's languages.
const SOURCE_FOLDERS: [&str; 5] =
    ["src/main/java", "src/main/kotlin", "src/main/scala", "src/test/java", "src"];

/// `places` gives the paths at which a file may be. A file newer than `built` is flagged.
pub fn read(
    embedded: &EmbeddedCode,
    built: Option<SystemTime>,
    places: impl Fn(&Path) -> Vec<PathBuf>,
) -> SourceFiles {
    let mut wanted: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for line in embedded.spans.values().flatten().filter(|line| line.number > 0) {
        wanted.entry(&embedded.origins[line.origin as usize].file).or_default().insert(line.number);
    }
    read_lines(wanted, embedded.untrusted_owner, built, places, str::trim)
}

/// Gives an annotation the text of its lines. A file that is newer than the profile is flagged.
pub fn add_to_script(annotation: &mut ScriptAnnotation, profile: &Profile, search: &Search) {
    let wanted = BTreeMap::from([(&*annotation.function.source_file, annotation.wanted_lines())]);
    let places = |path: &Path| {
        let below_root =
            search.root.as_ref().map(|root| root.join(path.strip_prefix("/").unwrap_or(path)));
        // A class file has only its package and its file's name.
        let in_projects =
            SOURCE_FOLDERS.iter().filter(|_| path.is_relative()).map(|it| Path::new(it).join(path));
        [below_root.unwrap_or_else(|| path.to_owned())].into_iter().chain(in_projects).collect()
    };
    annotation.sources =
        read_lines(wanted, Some(ANYONE), profile.header.started, places, str::trim_end);
}

fn read_lines(
    wanted: BTreeMap<&str, BTreeSet<u32>>,
    untrusted_owner: Option<u32>,
    built: Option<SystemTime>,
    places: impl Fn(&Path) -> Vec<PathBuf>,
    trim: fn(&str) -> &str,
) -> SourceFiles {
    let (mut sources, mut room) = (SourceFiles::default(), MOST_IN_ALL);
    for (path, numbers) in wanted {
        let Some((bytes, written)) =
            places(path.as_ref()).iter().find_map(|it| read_file(it, untrusted_owner, &mut room))
        else {
            sources.missing.push(path.to_owned());
            continue;
        };
        if built.is_some_and(|built| written > built) {
            sources.newer.push(path.to_owned());
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let lines = (1..).zip(text.lines()).filter(|(number, _)| numbers.contains(number));
        let lines = lines.map(|(number, line)| {
            (number, trim(&line[..line.floor_char_boundary(LONGEST_LINE)]).replace('\t', " "))
        });
        sources.lines.insert(path.to_owned(), lines.collect());
    }
    sources
}

fn read_file(
    path: &Path,
    untrusted_owner: Option<u32>,
    room: &mut u64,
) -> Option<(Vec<u8>, SystemTime)> {
    let opened = OpenFile::open(path).ok().filter(|it| it.may_serve(untrusted_owner))?;
    let size = Some(opened.metadata.len()).filter(|&size| size <= LARGEST)?;
    *room = room.checked_sub(size)?;
    let mut bytes = Vec::new();
    // Files of /proc claim to be empty, and some never end.
    opened.file.take(size).read_to_end(&mut bytes).ok()?;
    Some((bytes, opened.metadata.modified().ok()?))
}
