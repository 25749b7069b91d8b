//! Finds the program or the library that a probe is in.

use std::env;
use std::path::{Path, PathBuf};

use super::builder::TraceOptions;
use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::binary::elf::ElfFile;
use crate::binary::mapped_file::mapped_files;
use crate::os::programs;

pub fn find(typed: &str, options: &TraceOptions) -> Result<ElfFile> {
    let programs = options.programs.map(|programs| programs()).unwrap_or_default();
    running(typed, &programs.processes)?.map_or_else(|| open(typed, programs.launched), Ok)
}

/// The file of that path or name that the `processes` have mapped. An upgrade may have put another
/// in its place, and another installation may come first in `PATH`.
fn running(typed: &str, processes: &[Pid]) -> Result<Option<ElfFile>> {
    let paths = [std::path::absolute(typed).ok(), Path::new(typed).canonicalize().ok()];
    let is_meant = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_prefix(typed).is_some_and(|rest| {
            rest.is_empty()
                || rest.starts_with(".so")
                || typed.contains(".so") && rest.starts_with('.')
        }) || paths.iter().flatten().any(|it| it == path && !typed.starts_with("/proc/"))
    };
    let mut files = mapped_files(processes, is_meant);
    if let [(first, _), (second, _), ..] = &files[..] {
        return Err(Error::usage(format!(
            "cannot probe {typed}: the target runs two such files, from {} and from {}",
            first.display(),
            second.display()
        ))
        .hint("name one by its process, as `/proc/PID/exe` or `/proc/PID/root/PATH`"));
    }
    Ok(files.pop().and_then(|(path, opened)| ElfFile::read(path, opened)))
}

/// A bare name may also be a command's, or a library's such as `libc`.
fn open(typed: &str, launched: Option<PathBuf>) -> Result<ElfFile> {
    let launched =
        launched.filter(|it| it.file_name() == Some(typed.as_ref()) && it != Path::new(typed));
    let mut paths: Vec<PathBuf> = launched.into_iter().chain([typed.into()]).collect();
    if !typed.contains('/') {
        paths.extend(programs::find(typed.as_ref()));
        let stem = glob::Pattern::escape(typed.split(".so").next().unwrap_or(typed));
        let own = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let merged = [&own, "/usr/lib64", "/usr/lib"];
        let folders = [merged, merged.map(|folder| &folder["/usr".len()..])].concat();
        paths.extend(folders.iter().map(|folder| Path::new(folder).join(typed)));
        let patterns = folders.iter().map(|folder| format!("{folder}/{stem}.so*"));
        paths.extend(patterns.filter_map(|it| glob::glob(&it).ok()).flatten().flatten());
    }
    // The path is made absolute so that a debug link can be followed.
    let found = paths.into_iter().find_map(|path| {
        // A `/proc` link leads to the running file even after another has taken its name.
        let is_live = path.starts_with("/proc");
        ElfFile::open(if is_live { path } else { path.canonicalize().ok()? })
    });
    found.ok_or_else(|| {
        let cause = if Path::new(typed).exists() {
            "it is not a readable program or library"
        } else {
            "no such file"
        };
        Error::usage(format!("cannot probe {typed}: {cause}"))
            .hint("give a path, a command or a library, as in `func:./server:handle` or `func:libc:malloc`")
    })
}
