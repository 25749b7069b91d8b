//! The symbols of the files that samples hit, and of the vDSO.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use log::debug;
use object::ReadCache;

use super::dwarf::Query;
use super::elf::{Elf, Layout};
use super::table::SymbolTable;
use crate::code::{Address, Code, CodeFile, OpenFile};

const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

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

    fn new(mut elf: Elf, file: Option<&Arc<CodeFile>>) -> Self {
        // blazesym opens whatever a link names, and the file's owner could name a FIFO or a device.
        let mut dwarf = file.filter(|_| elf.has_dwarf && !elf.links_to_other_files).cloned();
        if !elf.has_dwarf
            && let Some((debug_file, debug)) = installed_debug_file(&elf.build_id)
        {
            dwarf = debug.has_dwarf.then(|| Arc::new(debug_file));
            elf.merge(debug);
        }
        let symbols = SymbolTable::new(elf.symbols, elf.strings);
        Self { build_id: elf.build_id, layout: elf.layout, symbols, dwarf }
    }
}

#[derive(Default)]
pub struct Objects(HashMap<Code, Object>);

impl Objects {
    /// Reads the object of `address` unless that is done. Gives what to ask of its DWARF.
    pub fn load(&mut self, address: &Address) -> Option<Query> {
        let object = self.0.entry(address.code.clone()).or_insert_with(|| match &address.code {
            Code::File(file) => {
                read(file).map(|elf| Object::new(elf, Some(file))).unwrap_or_default()
            }
            Code::Vdso => {
                let elf = own_vdso().and_then(|image| Elf::read(&image[..]));
                elf.map(|elf| Object::new(elf, None)).unwrap_or_default()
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

/// It is read and not mapped, since its owner can truncate it at any moment.
fn read(file: &CodeFile) -> Option<Elf> {
    let opened = file.opened.as_ref()?;
    let elf = Elf::read(&ReadCache::new(&opened.file));
    if !opened.is_unchanged() {
        debug!("{} was overwritten before its symbols were read", file.path.display());
        return None;
    }
    elf
}

fn installed_debug_file(build_id: &str) -> Option<(CodeFile, Elf)> {
    let (folder, name) = build_id.split_at_checked(2)?;
    let path = Path::new(DEBUG_FILES).join(folder).join(format!("{name}.debug"));
    let file = CodeFile { opened: OpenFile::open(&path).ok(), path };
    let elf = read(&file).filter(|elf| elf.build_id == build_id)?;
    Some((file, elf))
}

/// Every 64-bit process has the same vDSO.
pub fn own_vdso() -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.ends_with(" [vdso]"))?;
    let mut bounds = line.split(['-', ' ']).map(|bound| u64::from_str_radix(bound, 16).ok());
    let (start, end) = (bounds.next()??, bounds.next()??);
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}
