//! All that is known of one program, library or kernel.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use log::debug;
use object::ReadRef;

use super::dwarf::{Companions, DebugInfo, Query};
use super::locate::link;
use super::locate::search::{Reach, Search};
use super::table::elf::Symbols;
use super::table::sorted::SymbolTable;
use super::table::{go, stubs, variants};
use crate::binary::code::CodeFile;
use crate::binary::elf::{ElfFile, Layout, Outline, own_vdso};
use crate::binary::unwind::function_ranges;
use crate::os::budget;
use crate::os::file::{Kept, Reader};

#[derive(Default)]
pub struct Object {
    /// In hexadecimal.
    pub build_id: String,
    /// The file that holds its code. The vDSO has none.
    pub file: Option<Arc<CodeFile>>,
    /// If it is set, an address is an offset plus this, whatever the file's segments say.
    pub bias: Option<u64>,
    pub symbols: SymbolTable,
    /// The addresses of the functions that have an entry in `.eh_frame` and no symbol, in order.
    unnamed: Vec<Range<u64>>,
    layout: Layout,
    dwarf: Option<Arc<DebugInfo>>,
}

impl Object {
    pub fn of_vdso() -> Option<Self> {
        let image = own_vdso()?;
        let outline = Outline::read(&image[..])?;
        Some(Self::new(own_symbols(&outline, &image[..]), function_ranges(&image[..]), &outline))
    }

    pub fn of_file(file: &Arc<CodeFile>, search: &Search, reach: Reach) -> Option<Self> {
        budget::on_behalf_of(file.stranger(), || Self::read(file, search, reach))?
    }

    fn read(file: &Arc<CodeFile>, search: &Search, reach: Reach) -> Option<Self> {
        let opened = file.opened.as_ref()?;
        let data = &Reader::cached(&opened.file);
        let outline = Outline::read(data)?;
        let mut symbols = own_symbols(&outline, data);
        let debug_file = || {
            (search.debug_file(&file.path, &outline.build_id, Reach::Local))
                .or_else(|| link::debug_file(&file.path, opened, &outline, search))
                .or_else(|| search.debug_file(&file.path, &outline.build_id, reach))
        };
        let dwarf = if outline.has_dwarf() {
            debug_info(Arc::clone(file), &outline, &file.path, search, reach)
        } else if let Some(found) = debug_file() {
            symbols.read(&found.outline, &Reader::cached(&found.opened.file));
            let (found, outline) = found.into_parts();
            debug_info(found, &outline, &file.path, search, reach)
        } else {
            if outline.section(".symtab").is_none() {
                symbols.read_embedded(&outline, data);
                variants::add(&outline, data, &mut symbols);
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
            ..Self::new(symbols, functions, &outline)
        })
    }

    /// For the program at `path` that is not at hand. A debug file does not tell where the code
    /// lay in it, so `bias` must.
    pub fn of_debug_file(
        found: ElfFile,
        path: &Path,
        bias: u64,
        search: &Search,
        reach: Reach,
    ) -> Self {
        let mut symbols = Symbols::default();
        symbols.read(&found.outline, &Reader::cached(&found.opened.file));
        let (file, outline) = found.into_parts();
        let dwarf = debug_info(file, &outline, path, search, reach);
        Self { bias: Some(bias), dwarf, ..Self::new(symbols, Vec::new(), &outline) }
    }

    fn new(mut symbols: Symbols, mut functions: Vec<Range<u64>>, outline: &Outline) -> Self {
        symbols.bound_by(&functions);
        let symbols = SymbolTable::new(symbols.list, symbols.strings);
        functions.retain(|it| !symbols.holds(it.start) || !symbols.holds(it.end - 1));
        functions.shrink_to_fit();
        Self {
            build_id: outline.build_id.clone(),
            symbols,
            unnamed: functions,
            layout: outline.layout(),
            ..Self::default()
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn has_dwarf(&self) -> bool {
        self.dwarf.is_some()
    }

    /// The other user who may have made up its paths.
    pub fn stranger(&self) -> Option<u32> {
        self.dwarf.as_ref()?.file.stranger()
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

    /// The same by addresses.
    pub fn function_at(&self, address: u64) -> Option<(Range<u64>, Option<Cow<'_, str>>)> {
        let unnamed = || {
            let next = self.unnamed.get(self.unnamed.partition_point(|it| it.end <= address))?;
            next.contains(&address).then(|| (next.clone(), None))
        };
        self.symbols.find(address).map(|(addresses, name)| (addresses, Some(name))).or_else(unnamed)
    }

    /// What to ask of its DWARF.
    pub fn query(&self, offset: u64) -> Option<Query> {
        Some(Query { info: self.dwarf.clone()?, address: self.address_of(offset)? })
    }
}

fn own_symbols<'a>(outline: &Outline, data: impl ReadRef<'a>) -> Symbols {
    let mut symbols = Symbols::default();
    symbols.read(outline, data);
    stubs::add(outline, data, &mut symbols);
    if outline.section(".symtab").is_none() {
        go::add(outline, data, &mut symbols);
    }
    symbols
}

fn debug_info(
    file: Arc<CodeFile>,
    outline: &Outline,
    program: &Path,
    search: &Search,
    reach: Reach,
) -> Option<Arc<DebugInfo>> {
    let opened = file.opened.as_ref().filter(|_| outline.has_dwarf())?;
    let near =
        [program, &file.path].into_iter().filter_map(|path| path.parent().map(Path::to_owned));
    let mut folders: Vec<_> = near.chain(search.places.iter().cloned()).collect();
    folders.dedup();
    let companions = Companions {
        supplement: link::supplement(&file.path, opened, outline, search, reach),
        folders,
        name: program.file_name().unwrap_or_default().into(),
        stranger: opened.stranger,
    };
    Some(Arc::new(DebugInfo { file, companions }))
}
