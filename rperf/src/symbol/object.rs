//! All that is known of one program, library or kernel.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use log::debug;
use object::ReadRef;

use super::dwarf::{Companions, DebugInfo, DwarfQuery};
use super::locate::search::{Reach, Search};
use super::locate::{container, link};
use super::table::elf::ElfSymbols;
use super::table::sorted::SymbolTable;
use super::table::{go, stubs, variants};
use crate::binary::code::CodeFile;
use crate::binary::elf::{ElfFile, ElfHeaders, LoadSegments, own_vdso};
use crate::binary::unwind::function_ranges;
use crate::os::budget;
use crate::os::file::{FileReader, Kept};

#[derive(Default)]
pub struct Object {
    /// In hexadecimal.
    pub build_id: String,
    /// The file that holds its code. The vDSO has none.
    pub file: Option<Arc<CodeFile>>,
    /// If it is set, an address is an offset plus this, whatever the file's segments say.
    pub bias: Option<u64>,
    pub symbols: SymbolTable,
    /// The sorted addresses of the functions that have an `.eh_frame` entry and no symbol.
    unnamed: Vec<Range<u64>>,
    layout: LoadSegments,
    dwarf: Option<Arc<DebugInfo>>,
}

impl Object {
    pub fn of_vdso() -> Option<Self> {
        let image = own_vdso()?;
        let headers = ElfHeaders::read(&image[..])?;
        Some(Self::new(own_symbols(&headers, &image[..]), function_ranges(&image[..]), &headers))
    }

    pub fn of_file(file: &Arc<CodeFile>, search: &Search, reach: Reach) -> Option<Self> {
        budget::charge_to(file.untrusted_owner(), || Self::read(file, search, reach))?
    }

    fn read(file: &Arc<CodeFile>, search: &Search, reach: Reach) -> Option<Self> {
        let opened = file.opened.as_ref()?;
        let data = &FileReader::cached(&opened.file);
        let headers = ElfHeaders::read(data)?;
        let mut symbols = own_symbols(&headers, data);
        let debug_file = || {
            (search.debug_file(&file.path, &headers.build_id, Reach::Local))
                .or_else(|| link::debug_file(&file.path, opened, &headers, search))
                .or_else(|| container::debug_file(file, &headers.build_id))
                .or_else(|| search.debug_file(&file.path, &headers.build_id, reach))
        };
        let dwarf = if headers.has_dwarf() {
            debug_info(Arc::clone(file), &headers, &file.path, search, reach)
        } else if let Some(found) = debug_file() {
            symbols.read(&found.headers, &FileReader::cached(&found.opened.file));
            let (found, headers) = found.into_parts();
            debug_info(found, &headers, &file.path, search, reach)
        } else {
            if headers.section(".symtab").is_none() {
                symbols.read_embedded(&headers, data);
                variants::add(&headers, data, &mut symbols);
            }
            None
        };
        let functions = function_ranges(data);
        if opened.kept() < Kept::Symbols {
            debug!("{} was overwritten before its symbols were read", file.path.display());
            return None;
        }
        Some(Self {
            file: Some(Arc::clone(file)),
            dwarf,
            ..Self::new(symbols, functions, &headers)
        })
    }

    /// An object from a debug file alone, for a missing program at `path`. A debug file has no file
    /// offsets of code, so `bias` gives them.
    pub fn of_debug_file(
        found: ElfFile,
        path: &Path,
        bias: u64,
        search: &Search,
        reach: Reach,
    ) -> Self {
        let mut symbols = ElfSymbols::default();
        symbols.read(&found.headers, &FileReader::cached(&found.opened.file));
        let (file, headers) = found.into_parts();
        let dwarf = debug_info(file, &headers, path, search, reach);
        Self { bias: Some(bias), dwarf, ..Self::new(symbols, Vec::new(), &headers) }
    }

    fn new(mut symbols: ElfSymbols, mut functions: Vec<Range<u64>>, headers: &ElfHeaders) -> Self {
        symbols.bound_by(&functions);
        let symbols = SymbolTable::new(symbols.list, symbols.strings);
        functions.retain(|it| !symbols.holds(it.start) || !symbols.holds(it.end - 1));
        functions.shrink_to_fit();
        Self {
            build_id: headers.build_id.clone(),
            symbols,
            unnamed: functions,
            layout: headers.layout(),
            ..Self::default()
        }
    }

    pub fn layout(&self) -> &LoadSegments {
        &self.layout
    }

    pub fn has_dwarf(&self) -> bool {
        self.dwarf.is_some()
    }

    /// The untrusted owner of the DWARF, who may have made up its source paths.
    pub fn untrusted_owner(&self) -> Option<u32> {
        self.dwarf.as_ref()?.file.untrusted_owner()
    }

    pub fn debug_info(&self) -> Option<Arc<DebugInfo>> {
        self.dwarf.clone()
    }

    pub fn dwarf_file(&self) -> Option<Arc<CodeFile>> {
        self.dwarf.as_ref().map(|info| Arc::clone(&info.file))
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.bias.map(|bias| offset.wrapping_add(bias)).or_else(|| self.layout.address_of(offset))
    }

    /// The offsets of the function that holds `offset`, and its name if it has a symbol.
    pub fn function(&self, offset: u64) -> Option<(Range<u64>, Option<Cow<'_, str>>)> {
        let address = self.address_of(offset)?;
        let (Range { start, end }, name) = self.function_at(address)?;
        Some((offset.wrapping_sub(address - start)..offset.saturating_add(end - address), name))
    }

    /// The offset up to which [`Self::function`] gives the same as for `offset`, if it gives anything.
    pub fn end_of_name(&self, offset: u64) -> Option<u64> {
        let address = self.address_of(offset)?;
        // Another symbol may lie within this function.
        let end = self.function_at(address)?.0.end.min(self.symbols.next_start(address));
        let last = offset.checked_add(end - address - 1)?;
        (self.address_of(last) == Some(end - 1)).then_some(last.saturating_add(1))
    }

    /// The addresses of the function that holds the link-time `address`, and its name if it has a
    /// symbol.
    pub fn function_at(&self, address: u64) -> Option<(Range<u64>, Option<Cow<'_, str>>)> {
        let unnamed = || {
            let next = self.unnamed.get(self.unnamed.partition_point(|it| it.end <= address))?;
            next.contains(&address).then(|| (next.clone(), None))
        };
        self.symbols.find(address).map(|(addresses, name)| (addresses, Some(name))).or_else(unnamed)
    }

    /// The DWARF query for the instruction at `offset`.
    pub fn query(&self, offset: u64) -> Option<DwarfQuery> {
        Some(DwarfQuery { info: self.dwarf.clone()?, address: self.address_of(offset)? })
    }
}

fn own_symbols<'a>(headers: &ElfHeaders, data: impl ReadRef<'a>) -> ElfSymbols {
    let mut symbols = ElfSymbols::default();
    symbols.read(headers, data);
    stubs::add(headers, data, &mut symbols);
    if headers.section(".symtab").is_none() {
        go::add(headers, data, &mut symbols);
    }
    symbols
}

fn debug_info(
    file: Arc<CodeFile>,
    headers: &ElfHeaders,
    program: &Path,
    search: &Search,
    reach: Reach,
) -> Option<Arc<DebugInfo>> {
    let opened = file.opened.as_ref().filter(|_| headers.has_dwarf())?;
    let near =
        [program, &file.path].into_iter().filter_map(|path| path.parent().map(Path::to_owned));
    let mut folders: Vec<_> = near.chain(search.places.iter().cloned()).collect();
    folders.dedup();
    let companions = Companions {
        supplement: link::supplement(&file.path, opened, headers, search, reach),
        folders,
        name: program.file_name().unwrap_or_default().into(),
        untrusted_owner: opened.untrusted_owner,
    };
    Some(Arc::new(DebugInfo { file, companions }))
}
