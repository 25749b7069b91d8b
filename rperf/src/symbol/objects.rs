//! The symbols of the files that samples hit, and of the vDSO.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use log::debug;
use object::ReadRef;

use super::dwarf::Query;
use super::elf::Symbols;
use super::table::SymbolTable;
use super::{go, link, stubs};
use crate::code::{Address, Code, CodeFile, Reader};
use crate::elf::{Layout, Outline, own_vdso};

/// Sections that send blazesym to other files.
const LINKS: [&str; 3] = [".gnu_debuglink", ".gnu_debugaltlink", ".debug_sup"];

#[derive(Default)]
pub struct Object {
    /// In hexadecimal.
    pub build_id: String,
    layout: Layout,
    symbols: SymbolTable,
    /// The file that holds its DWARF.
    dwarf: Option<Arc<CodeFile>>,
}

impl Object {
    /// The offset and the name of the symbol that holds `offset`.
    pub fn symbol(&self, offset: u64) -> Option<(u64, Cow<'_, str>)> {
        let address = self.layout.address_of(offset)?;
        let (start, name) = self.symbols.find(address)?;
        Some((offset.wrapping_sub(address - start), name))
    }

    fn of_file(file: &Arc<CodeFile>) -> Option<Self> {
        let opened = file.opened.as_ref()?;
        let object = Self::read(&Reader::cached(&opened.file), Some(file));
        if !opened.is_unchanged() {
            debug!("{} was overwritten before its symbols were read", file.path.display());
            return None;
        }
        object
    }

    fn read<'a>(data: impl ReadRef<'a>, file: Option<&Arc<CodeFile>>) -> Option<Self> {
        let outline = Outline::read(data)?;
        let mut symbols = Symbols::default();
        symbols.read(&outline, data);
        stubs::add(&outline, data, &mut symbols);
        if outline.section(".symtab").is_none() {
            go::add(&outline, data, &mut symbols);
        }
        let linked = || link::debug_file(file?, &outline, data);
        let has_dwarf = |outline: &Outline| outline.section(".debug_info").is_some();
        // blazesym opens whatever a link names, and the file's owner could name a FIFO or a device.
        let has_link = |outline: &Outline| LINKS.iter().any(|name| outline.section(name).is_some());
        let mut dwarf = file.filter(|_| has_dwarf(&outline) && !has_link(&outline)).cloned();
        if !has_dwarf(&outline)
            && let Some((debug_file, debug, is_installed)) = outline
                .installed_debug_file()
                .map(|(file, debug)| (file, debug, true))
                .or_else(|| linked().map(|(file, debug)| (file, debug, false)))
        {
            symbols.read(&debug, &Reader::cached(&debug_file.opened.as_ref()?.file));
            let is_safe = is_installed || !has_link(&debug);
            dwarf = (has_dwarf(&debug) && is_safe).then(|| Arc::new(debug_file));
        }
        let symbols = SymbolTable::new(symbols.list, symbols.strings);
        Some(Self { layout: outline.layout(), build_id: outline.build_id, symbols, dwarf })
    }
}

#[derive(Default)]
pub struct Objects(HashMap<Code, Object>);

impl Objects {
    /// Reads the object of `address` unless that is done. Gives what to ask of its DWARF.
    pub fn load(&mut self, address: &Address) -> Option<Query> {
        let object = self.0.entry(address.code.clone()).or_insert_with(|| match &address.code {
            Code::File(file) => Object::of_file(file).unwrap_or_default(),
            Code::Vdso => {
                own_vdso().and_then(|image| Object::read(&image[..], None)).unwrap_or_default()
            }
            _ => Object::default(),
        });
        Some(Query {
            file: object.dwarf.clone()?,
            address: object.layout.address_of(address.offset)?,
        })
    }

    /// `load` must have seen the code.
    pub fn get(&self, code: &Code) -> &Object {
        &self.0[code]
    }
}
