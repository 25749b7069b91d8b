//! The probes that a program's author has placed: `usdt:PATH:PROVIDER:NAME`.

use glob::Pattern;
use rperf_common::trace::plan::source;

use super::arguments::{self, SiteValue};
use super::builder::{TraceBuilder, TraceOptions};
use super::probe_spec::ProbeSpec;
use super::{Hook, Uprobe, file, globs};
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::binary::elf::ElfFile;
use crate::binary::elf::markers::{self, Marker};
use crate::model::event_list::{EventKind, ListedEvent, entry};
use crate::os::file::FileReader;
use crate::symbol::table::variables;

pub const PREFIX: &str = "usdt:";

/// A file, and the places of the probes that were asked for.
pub struct Markers {
    pub file: ElfFile,
    chosen: Vec<Marker>,
}

impl Markers {
    /// `typed` is `PATH:PROVIDER:NAME` or `PATH:NAME`, in which the last two may be globs.
    pub fn find(typed: &str, options: &TraceOptions) -> Result<Self> {
        let (path, wanted) = typed.split_once(':').ok_or_else(|| {
            Error::usage(format!("`{PREFIX}{typed}` names no probe")).hint(format!(
                "write it like `usdt:PATH:PROVIDER:NAME`; `rperf list usdt:{typed}` shows them"
            ))
        })?;
        let file = file::find(path, options)?;
        let all = markers::read(&file.headers, &FileReader::cached(&file.opened.file));
        // DTrace writes `query-start` for `query__start`.
        let (provider, name) = wanted.split_once(':').unwrap_or(("*", wanted));
        let patterns = [globs::pattern(provider)?, globs::pattern(&name.replace('-', "__"))?];
        let is_wanted = |it: &Marker| {
            patterns.iter().zip([&it.provider, &it.name]).all(|(it, own)| Pattern::matches(it, own))
        };
        let (chosen, others): (Vec<Marker>, Vec<Marker>) = all.into_iter().partition(is_wanted);
        if chosen.is_empty() && others.is_empty() {
            return Err(Error::usage(format!("{} has no USDT probes", file.path.display())).hint(
                format!(
                    "they may be in a library of it; `rperf list func:{path}` shows its functions"
                ),
            ));
        } else if chosen.is_empty() {
            let advice = format!("`rperf list usdt:{path}` shows what there is");
            return Err(Error::usage(format!("{} has no probe `{wanted}`", file.path.display()))
                .hint(nearest_and(wanted, others.iter().map(full_name), &advice)));
        }
        Ok(Self { file, chosen })
    }

    /// Each has site zero.
    pub fn uprobes(&self) -> Result<Vec<Uprobe>> {
        let layout = self.file.headers.layout();
        let offset = |address: u64| layout.offsets_from(address).map(|offsets| offsets.start);
        let uprobes = self.chosen.iter().map(|marker| {
            let semaphore = if marker.semaphore == 0 { Some(0) } else { offset(marker.semaphore) };
            let semaphore = semaphore.and_then(|it| u32::try_from(it).ok());
            let data = &FileReader::cached(&self.file.opened.file);
            // A probe on anything else could change what the program does.
            let is_nop = layout.bytes(data, marker.address, 4).is_some_and(starts_with_nop);
            let (offset, semaphore) =
                offset(marker.address).zip(semaphore).filter(|_| is_nop).ok_or_else(|| {
                    Error::new(format!("the note of `{}` does not fit its file", full_name(marker)))
                        .hint("give the program itself, for this processor, and not its debug file")
                })?;
            Ok(Uprobe { offset, semaphore, site: 0 })
        });
        uprobes.collect()
    }

    fn values(&self, marker: &Marker) -> Vec<SiteValue> {
        let data = &FileReader::cached(&self.file.opened.file);
        arguments::of_marker(marker, |name| {
            let mut all = variables::all(&self.file.headers, data);
            let (addresses, _) = all.find(|(_, own)| *own == name.as_bytes())?;
            // Two source files may each have a variable of that name.
            let is_alone = all.all(|(other, own)| own != name.as_bytes() || other == addresses);
            is_alone.then_some(addresses.start)
        })
    }
}

fn starts_with_nop(code: &[u8]) -> bool {
    if cfg!(target_arch = "x86_64") {
        matches!(code, [0x90, ..] | [0x0F, 0x1F, ..] | [0x66, 0x0F | 0x2E | 0x90, ..])
    } else {
        code == 0xD503_201F_u32.to_le_bytes()
    }
}

fn full_name(marker: &Marker) -> String {
    format!("{}:{}", marker.provider, marker.name)
}

/// Adds the hooks of the plan's `probe`.
pub fn add(
    builder: &mut TraceBuilder,
    typed: &str,
    options: &TraceOptions,
    (probe, role): (usize, u32),
) -> Result<ProbeSpec> {
    let markers = Markers::find(typed, options)?;
    let title = format!("{PREFIX}{typed}");
    globs::check_places(&title, markers.chosen.len())?;
    let (mut uprobes, mut specs) = (markers.uprobes()?, Vec::new());
    for (uprobe, marker) in uprobes.iter_mut().zip(&markers.chosen) {
        let values = markers.values(marker);
        let spec = ProbeSpec::of_values(&title, role, &values, source::USER_TEXT);
        let site = arguments::site_of(&values);
        uprobe.site = builder.sites.add(probe, &full_name(marker), &site, spec.fields.clone());
        specs.push(spec);
    }
    let is_several = markers.chosen.iter().any(|it| full_name(it) != full_name(&markers.chosen[0]));
    let is_glob = is_several || typed.split_once(':').is_some_and(|(_, it)| globs::is_glob(it));
    let (file, _) = markers.file.into_parts();
    builder.hooks.push(Hook::Uprobes { probe, file, uprobes, is_return: false });
    Ok(ProbeSpec { is_glob, ..ProbeSpec::in_common(specs) })
}

/// `typed` is a path, or what [`Markers::find`] takes.
pub fn list(typed: &str) -> Result<Vec<ListedEvent>> {
    let (path, wanted) = typed.split_once(':').unwrap_or((typed, "*"));
    let mut markers = Markers::find(&format!("{path}:{wanted}"), &TraceOptions::default())?;
    markers.chosen.sort_by_cached_key(full_name);
    let probes = markers.chosen.chunk_by(|a, b| full_name(a) == full_name(b));
    let entries = probes.map(|places| ListedEvent {
        is_available: true,
        details: markers.values(&places[0]).iter().map(SiteValue::describe).collect(),
        ..entry(EventKind::Usdt, format!("{PREFIX}{path}:{}", full_name(&places[0])), "")
    });
    Ok(entries.collect())
}
