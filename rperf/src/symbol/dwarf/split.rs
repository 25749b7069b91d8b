//! Split DWARF, with parts in a `.dwo`, a `.dwp`, or a `dwz` supplement. addr2line reads it, and
//! lets rperf open each file. It also reads untrusted files, since its reads can be metered.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, EndianSlice, LittleEndian, Reader as _, SectionId};
use log::debug;

use super::metered::Metered as Bytes;
use super::query::{DebugInfo, DwarfError, DwarfResolver, SourceFrame, SourceFrames};
use super::signature::{self, Signature};
use crate::binary::elf::{ElfHeaders, LARGEST_SECTION};
use crate::os::budget;
use crate::os::file::{FileReader, OpenFile};

/// Sections that blazesym must not see: links to other files, and a compression that it does not
/// know.
const SIGNS: [&str; 4] = [".gnu_debuglink", ".gnu_debugaltlink", ".debug_sup", ".zdebug_info"];

/// Large sections that have no bearing on lines.
pub const UNUSED: [SectionId; 5] = [
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
    SectionId::DebugTypes,
];

pub struct SplitDwarf {
    context: Context<Bytes>,
    info: Arc<DebugInfo>,
    packages: OnceCell<Vec<DwarfPackage<Bytes>>>,
}

pub fn is_needed_for(opened: &OpenFile) -> Result<bool, DwarfError> {
    let data = &FileReader::cached(&opened.file);
    let headers = ElfHeaders::read(data).ok_or("it is not an ELF file")?;
    if SIGNS.iter().any(|name| headers.section(name).is_some()) {
        return Ok(true);
    } else if headers.section(".debug_addr").is_none() {
        // A split unit always keeps its addresses in `.debug_addr`.
        return Ok(false);
    }
    let abbreviations = headers.plain(data, ".debug_abbrev", LARGEST_SECTION)?.unwrap_or_default();
    Ok(names_split_unit(EndianSlice::new(&abbreviations, LittleEndian))?)
}

fn names_split_unit(mut table: EndianSlice<LittleEndian>) -> gimli::Result<bool> {
    while !table.is_empty() {
        if table.read_uleb128()? == 0 {
            continue;
        }
        let _tag_and_children = (table.read_uleb128()?, table.read_u8()?);
        loop {
            let attribute = gimli::DwAt(table.read_uleb128_u16()?);
            match (attribute, gimli::DwForm(table.read_uleb128_u16()?)) {
                (gimli::DW_AT_null, _) => break,
                (gimli::DW_AT_dwo_name | gimli::DW_AT_GNU_dwo_name, _) => return Ok(true),
                (_, gimli::DW_FORM_implicit_const) => table.skip_leb128()?,
                _ => {}
            }
        }
    }
    Ok(false)
}

/// Gives a loader of the file's sections, by the names that `name_of` gives them.
fn sections(
    opened: &OpenFile,
    name_of: fn(SectionId) -> Option<&'static str>,
) -> Result<impl Fn(SectionId) -> Result<Bytes, DwarfError>, DwarfError> {
    let headers =
        ElfHeaders::read(&FileReader::cached(&opened.file)).ok_or("it is not an ELF file")?;
    Ok(move |id: SectionId| {
        let data = &FileReader::cached(&opened.file);
        let bytes = name_of(id).map_or(Ok(None), |it| headers.plain(data, it, LARGEST_SECTION));
        let bytes = bytes?.unwrap_or_default();
        budget::spend(bytes.len() as u64)?;
        Ok(Bytes::new(&bytes))
    })
}

impl SplitDwarf {
    pub fn open(opened: &OpenFile, info: Arc<DebugInfo>) -> Result<Self, DwarfError> {
        Self::load(opened, info, |id| (!UNUSED.contains(&id)).then(|| id.name()))
    }

    /// Also reads the sections that [`Self::signature`] needs.
    pub fn with_locations(info: Arc<DebugInfo>) -> Option<Self> {
        let file = Arc::clone(&info.file);
        Self::load(file.opened.as_ref()?, info, |id| Some(id.name())).ok()
    }

    /// Of the function that starts at `address`.
    pub fn signature(&self, address: u64) -> Option<Signature> {
        let mut step = self.context.find_dwarf_and_unit(address);
        loop {
            step = match step {
                LookupResult::Output(unit) => return signature::at(unit?, address),
                LookupResult::Load { load, continuation } => {
                    continuation.resume(self.split_unit(&load).map(Arc::new))
                }
            };
        }
    }

    fn load(
        opened: &OpenFile,
        info: Arc<DebugInfo>,
        name_of: fn(SectionId) -> Option<&'static str>,
    ) -> Result<Self, DwarfError> {
        let mut dwarf = Dwarf::load(sections(opened, name_of)?)?;
        if let Some(supplement) = &info.companions.supplement {
            dwarf.load_sup(sections(supplement, name_of)?)?;
        }
        Ok(Self { context: Context::from_dwarf(dwarf)?, info, packages: OnceCell::new() })
    }

    fn packages(&self) -> &[DwarfPackage<Bytes>] {
        let companions = &self.info.companions;
        let name = companions.name.with_added_extension("dwp");
        let load = |file: OpenFile| {
            let empty = Bytes::new(&[]);
            DwarfPackage::load(sections(&file, SectionId::dwo_name).ok()?, empty).ok()
        };
        self.packages.get_or_init(|| {
            let paths = companions.folders.iter().map(|folder| folder.join(&name));
            companions.open(paths).filter_map(load).collect()
        })
    }

    /// Finds a split unit. Its id proves that it belongs to this build.
    fn split_unit(&self, wanted: &SplitDwarfLoad<Bytes>) -> Option<Dwarf<Bytes>> {
        let packed =
            |package: &DwarfPackage<Bytes>| package.find_cu(wanted.dwo_id, &wanted.parent).ok()?;
        if let Some(unit) = self.packages().iter().find_map(packed) {
            return Some(unit);
        }
        let path = |bytes: &Bytes| Path::new(OsStr::from_bytes(&bytes.0)).to_owned();
        let name = path(wanted.path.as_ref()?);
        let built = wanted.comp_dir.as_ref().map(path).unwrap_or_default().join(&name);
        let companions = &self.info.companions;
        let moved = companions.folders.iter().filter_map(|it| Some(it.join(name.file_name()?)));
        let unit = companions.open([built].into_iter().chain(moved)).find_map(|file| {
            let mut dwarf = Dwarf::load(sections(&file, SectionId::dwo_name).ok()?).ok()?;
            dwarf.make_dwo(&wanted.parent);
            let id = dwarf.unit(dwarf.units().next().ok()??).ok()?.dwo_id;
            (id == Some(wanted.dwo_id)).then_some(dwarf)
        });
        if unit.is_none() {
            debug!("cannot find the {} of this build, so it shows no inlining", name.display());
        }
        unit
    }

    fn frames(&self, address: u64) -> gimli::Result<SourceFrames> {
        let mut step = self.context.find_frames(address);
        let mut frames = loop {
            step = match step {
                LookupResult::Output(frames) => break frames?,
                LookupResult::Load { load, continuation } => {
                    continuation.resume(self.split_unit(&load).map(Arc::new))
                }
            };
        };
        let mut sources = Vec::new();
        while let Some(frame) = frames.next()? {
            let name = frame.function.as_ref().map(addr2line::FunctionName::raw_name);
            sources.push(source(&name.transpose()?.unwrap_or_default(), frame.location.as_ref()));
            let size = sources.last().map_or(0, |it| it.file.len() + size_of::<SourceFrame>());
            budget::spend(size as u64).map_err(|_| gimli::Error::Io)?;
        }
        // Only the outermost frame may lack a name, since the symbol table gives it one.
        let outermost = sources.pop();
        sources.retain(|inlined| !inlined.function.is_empty());
        Ok(outermost.into_iter().chain(sources.into_iter().rev()).collect())
    }
}

impl DwarfResolver for SplitDwarf {
    /// If a split unit is missing, the line table still gives the line.
    fn sources(&self, address: u64) -> Result<SourceFrames, DwarfError> {
        let line = || self.context.find_location(address);
        Ok(match self.frames(address) {
            Ok(sources) => sources,
            Err(_) => line()?.map(|place| source("", Some(&place))).into_iter().collect(),
        })
    }
}

fn source(function: &str, place: Option<&addr2line::Location>) -> SourceFrame {
    SourceFrame {
        function: function.to_owned(),
        file: place.and_then(|place| place.file).unwrap_or_default().to_owned(),
        line: place.and_then(|place| place.line).unwrap_or(0),
    }
}
