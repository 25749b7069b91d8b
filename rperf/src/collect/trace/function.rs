//! The probes that time a function, or that count its calls.
//!
//! A return probe rewrites the return address, which kills Go programs and breaks exceptions. So a
//! program's function gets a probe on each of its own return instructions, unless its code shows that
//! a return probe, which is quicker, can do no harm.

use std::env;
use std::path::{Path, PathBuf};

use rperf_common::trace::plan::{pairing, role};

use super::Hook;
use super::builder::{ProbeSpec, TraceBuilder, TraceOptions};
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::binary::elf::ElfFile;
use crate::binary::mapped_file::mapped_files;
use crate::model::hist::series::Measure;
use crate::model::profile::names;
use crate::symbol;
use crate::symbol::table::kernel;

/// The probes of `func:`. `typed` is `PATH:SYMBOL`, `FILE+0xSTART` or `SYMBOL`.
pub fn builder(typed: &str, is_timed: bool, options: &TraceOptions) -> Result<TraceBuilder> {
    let name = format!("func:{typed}");
    let mut builder = TraceBuilder::new(&name, Measure::Duration);
    builder.plan.has_own_probes = 1;
    let mut first = if is_timed { role::START } else { role::STACK };
    let with_path = typed.split_once(':').filter(|(_, rest)| !rest.starts_with(':'));
    let by_offset = || {
        let (path, _) = names::split_offset(typed)?;
        Some((path, typed.rsplit('/').next()?))
    };
    if let Some((path, symbol)) = with_path.or_else(by_offset) {
        let programs = options.programs.map(|programs| programs()).unwrap_or_default();
        let file =
            running(path, &programs.processes)?.map_or_else(|| open(path, programs.launched), Ok);
        let (file, headers) = file?.into_parts();
        let mut sites = symbol::probe_sites_of(&file, &headers, symbol.trim())?;
        if !is_timed {
            sites.returns.clear();
        } else if sites.returns.is_empty() {
            return Err(Error::usage(format!(
                "cannot time `{symbol}`: it has no instruction that returns"
            ))
            .hint(format!("`rperf profile -e {name}` counts its calls")));
        } else if sites.entries.iter().any(|entry| sites.returns.contains(entry)) {
            return Err(Error::usage(format!(
                "cannot time `{symbol}`: its first instruction returns, or jumps to another file"
            ))
            .hint(format!("time what it jumps to; `rperf profile -e {name}` counts its calls")));
        } else if sites.leaves_file {
            diagnostics::note(format_args!(
                "where `{symbol}` ends in a jump to another file, its time ends there"
            ));
        }
        if is_timed && sites.comes_back {
            first = role::FIRST_START;
        }
        // At a return probe the function has left the stack.
        let has_return_probes = is_timed
            && sites.takes_return_probes
            && !options.takes_stacks
            && has_safe_return_probes();
        builder.plan.pairing = match (headers.is_go(), has_return_probes) {
            (true, _) => pairing::GO_FRAME,
            (false, true) => pairing::RETURN_PROBE,
            (false, false) => pairing::FRAME,
        };
        let is_plain =
            options.by.is_empty() && options.filters.is_empty() && options.value.is_none();
        builder.plan.has_plain_calls = (has_return_probes && is_plain).into();
        let is_movable =
            is_timed && !sites.cheap_entries.iter().any(|it| sites.returns.contains(it));
        let entries = if is_movable { sites.cheap_entries } else { sites.entries };
        let returns = if has_return_probes { entries.clone() } else { sites.returns };
        // A tail-called function has other callers too, whose returns have no start.
        builder.plan.allows_unpaired_ends = 1;
        builder.hooks.push(Hook::Uprobes { file, offsets: [entries, returns], has_return_probes });
    } else {
        if kernel::address_of_symbol(typed.as_bytes()).is_none() {
            return Err(Error::usage(format!("the kernel has no function `{typed}`"))
                .hint("/proc/kallsyms lists them; a program's own is written `func:PATH:SYMBOL`"));
        }
        builder.hooks.push(Hook::KernelFunction { name: typed.to_owned(), with_return: is_timed });
        builder.hooks.extend(is_timed.then_some(Hook::ThreadExit));
    }
    let roles = [first].into_iter().chain(is_timed.then_some(role::END));
    let probes =
        roles.map(|role| ProbeSpec { title: name.clone(), role, fields: Vec::new() }).collect();
    builder.series.push((name, probes));
    Ok(builder)
}

/// In Linux 6.11 to 6.13 a return probe makes a system call, for which a seccomp filter kills the
/// process.
fn has_safe_return_probes() -> bool {
    procfs::KernelVersion::current().is_ok_and(|it| !matches!((it.major, it.minor), (6, 11..=13)))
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
        paths.extend(
            env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .map(|folder| folder.join(typed)),
        );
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
            .hint("write it like `func:./server:handle` or `func:libc:malloc`")
    })
}
