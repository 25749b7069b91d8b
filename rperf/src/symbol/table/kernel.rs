//! The symbols of the running kernel, its modules, and the BPF programs loaded before the start.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;

use object::Endianness;
use object::elf::FileHeader64;
use object::read::elf::NoteIterator;

use super::sorted::{Binding, Symbol, SymbolTable};
use crate::binary::elf;
pub use crate::model::profile::KERNEL as CORE;
use crate::model::profile::Module;
use crate::os::bpf_functions;

pub const BPF: &str = "[bpf]";

/// kallsyms has no sizes, so a module's last symbol is taken to reach the end of its page.
const PAGE: u64 = 4096;

/// The kernel proper, a module, or the BPF programs.
pub struct KernelModule {
    name: String,
    build_id: String,
    /// The lowest symbol's address. Recordings hold offsets from it, since addresses would reveal
    /// the kernel's layout.
    base: u64,
    symbols: SymbolTable,
    /// The addresses of the functions that are marked `__sched`.
    scheduler: Range<u64>,
}

#[derive(PartialEq, Eq)]
pub struct KernelSymbol<'a> {
    pub module: &'a str,
    pub build_id: &'a str,
    pub name: Cow<'a, str>,
    /// The symbol's range, and the queried address, as offsets in the module.
    pub offsets: Range<u64>,
    pub offset: u64,
}

#[derive(Default)]
pub struct KernelSymbols {
    parts: Vec<KernelModule>,
    /// The name and address of each module, when the symbols were last read.
    modules: Vec<String>,
    /// The symbols at the end of the capture, if modules were loaded or unloaded during it.
    later_parts: Vec<KernelModule>,
}

impl KernelSymbols {
    pub fn read() -> Self {
        Self { modules: loaded_modules(), parts: read_parts(), later_parts: Vec::new() }
    }

    pub fn read_module_changes(&mut self) {
        let modules = loaded_modules();
        if modules != self.modules {
            (self.modules, self.later_parts) = (modules, read_parts());
        }
    }

    pub fn forget_earlier_modules(&mut self) {
        if !self.later_parts.is_empty() {
            self.parts = std::mem::take(&mut self.later_parts);
        }
    }

    /// Whether the kernel shows this user no addresses.
    pub fn is_hidden(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn is_scheduler(&self, address: u64) -> bool {
        self.parts.first().is_some_and(|core| core.scheduler.contains(&address))
    }

    /// The current address of a recorded offset, if the same build of that module is loaded.
    pub fn address_of(&self, module: &Module, offset: u64) -> Option<u64> {
        let is_same =
            |part: &&KernelModule| (&part.name, &part.build_id) == (&module.path, &module.build_id);
        let part = self.parts.iter().find(is_same).filter(|part| !part.build_id.is_empty())?;
        part.base.checked_add(offset)
    }

    pub fn symbol(&self, address: u64) -> Option<KernelSymbol<'_>> {
        match (find(&self.parts, address), find(&self.later_parts, address)) {
            // One module took another's place, and nothing tells which the sample hit.
            (Some(first), Some(later))
                if (first.module, &first.name) != (later.module, &later.name) =>
            {
                None
            }
            (first, later) => first.or(later),
        }
    }
}

pub fn find(parts: &[KernelModule], address: u64) -> Option<KernelSymbol<'_>> {
    // Modules interleave in memory, so take the nearest symbol of any of them.
    let found = parts.iter().filter_map(|part| Some((part, part.symbols.find(address)?)));
    let (part, (Range { start, end }, name)) = found.max_by_key(|(_, (range, _))| range.start)?;
    // Each BPF function has offsets of its own, as those loaded during the capture do.
    let base = if part.name == BPF { start } else { part.base };
    Some(KernelSymbol {
        module: &part.name,
        build_id: &part.build_id,
        name,
        offsets: start - base..end - base,
        offset: address - base,
    })
}

fn read_parts() -> Vec<KernelModule> {
    let Ok(file) = File::open("/proc/kallsyms") else { return Vec::new() };
    let mut parts = parse(BufReader::with_capacity(1 << 16, file), &bpf_functions::lengths());
    for part in &mut parts {
        part.build_id = build_id(&part.name);
    }
    parts
}

pub fn parse(mut kallsyms: impl BufRead, bpf_lengths: &HashMap<u64, u32>) -> Vec<KernelModule> {
    let mut parts: Vec<(String, Vec<Symbol>, Vec<u8>)> = Vec::new();
    let (mut line, mut scheduler) = (String::new(), 0..0);
    while kallsyms.read_line(&mut line).is_ok_and(|length| length > 0) {
        if let Some((start, binding, name, module)) = parse_line(&line) {
            match name {
                "__sched_text_start" => scheduler.start = start,
                "__sched_text_end" => scheduler.end = start,
                _ => {}
            }
            let index = parts.iter().rposition(|(name, ..)| name == module).unwrap_or_else(|| {
                parts.push((module.to_owned(), Vec::new(), Vec::new()));
                parts.len() - 1
            });
            let (_, symbols, strings) = &mut parts[index];
            let size = bpf_lengths.get(&start).filter(|_| module == BPF);
            let end = size.map_or(u64::MAX, |&size| start.saturating_add(size.into()));
            symbols.push(Symbol {
                start,
                end,
                name: strings.len() as u32,
                binding,
                has_size: size.is_some(),
            });
            strings.extend(name.bytes().chain([0]));
        }
        line.clear();
    }
    let part = |(name, mut symbols, strings): (String, Vec<Symbol>, Vec<u8>)| {
        symbols.sort_by_key(|symbol| symbol.start);
        let mut next = u64::MAX;
        for symbol in symbols.iter_mut().rev().filter(|symbol| !symbol.has_size) {
            // No function is a megabyte long: the next symbol is in another stretch of memory.
            let is_last = name == BPF || next - symbol.start > 1 << 20;
            symbol.end =
                if is_last { (symbol.start | (PAGE - 1)).saturating_add(1) } else { u64::MAX };
            next = symbol.start;
        }
        KernelModule {
            name,
            build_id: String::new(),
            base: symbols[0].start,
            symbols: SymbolTable::new(symbols, strings),
            scheduler: scheduler.clone(),
        }
    };
    parts.into_iter().map(part).collect()
}

/// Reads a line such as `ffffffffc0123456 t name\t[module]`, if it is of code.
fn parse_line(line: &str) -> Option<(u64, Binding, &str, &str)> {
    let mut fields = line.split_ascii_whitespace();
    let (address, kind, name) = (fields.next()?, fields.next()?, fields.next()?);
    let binding = match kind {
        "T" => Binding::Global,
        "t" => Binding::Local,
        "W" | "w" => Binding::Weak,
        _ => return None,
    };
    // The padding before a function is where an interrupt at its first byte seems to come from.
    let name = name.strip_prefix("__pfx_").or_else(|| name.strip_prefix("__cfi_")).unwrap_or(name);
    let address = u64::from_str_radix(address, 16).ok().filter(|&address| address != 0)?;
    (!name.starts_with('$')).then(|| (address, binding, name, fields.next().unwrap_or(CORE)))
}

fn loaded_modules() -> Vec<String> {
    let list = fs::read_to_string("/proc/modules").unwrap_or_default();
    list.lines().map(|line| line.split(' ').step_by(5).collect()).collect()
}

/// The build ID of the running kernel or of a module, or empty.
pub fn build_id(part: &str) -> String {
    let path = match part {
        CORE => "/sys/kernel/notes".to_owned(),
        name => format!("/sys/module/{}/notes/.note.gnu.build-id", name.trim_matches(['[', ']'])),
    };
    let (data, endian) = (fs::read(path).unwrap_or_default(), Endianness::default());
    elf::build_id(NoteIterator::<FileHeader64<Endianness>>::new(endian, 4, &data).ok(), endian)
}

/// The address of a kernel symbol. It stops reading kallsyms at the first match.
pub fn address_of_symbol(wanted: &[u8]) -> Option<u64> {
    let mut lines =
        BufReader::new(File::open("/proc/kallsyms").ok()?).lines().map_while(Result::ok);
    lines.find_map(|line| {
        let (address, rest) = line.split_once(' ')?;
        // A module's name follows after a tab.
        let name = rest.get(2..)?.split('\t').next()?;
        (name.as_bytes() == wanted).then(|| u64::from_str_radix(address, 16).ok())?
    })
}

/// The names of the symbols that start at these addresses, variables too.
pub fn symbols_at(addresses: &foldhash::HashSet<u64>) -> HashMap<u64, String> {
    let file = (!addresses.is_empty()).then(|| File::open("/proc/kallsyms").ok()).flatten();
    let lines =
        file.into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let named = lines.filter_map(|line| {
        let mut words = line.split_whitespace();
        let address =
            u64::from_str_radix(words.next()?, 16).ok().filter(|it| addresses.contains(it))?;
        Some((address, words.nth(1)?.to_owned()))
    });
    named.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &str = "\
ffffffff81000000 T _text
ffffffff81002000 t long_function
ffffffff81008000 T _etext
ffffffff82000000 D some_data
ffffffffc0010100 t ext4_write\t[ext4]
ffffffffc0010000 t ext4_read\t[ext4]
ffffffffc0000040 t bpf_prog_0123456789abcdef_filter\t[bpf]
";

    fn kernel(kallsyms: &str) -> KernelSymbols {
        let lengths = HashMap::from([(0xffff_ffff_c000_0040, 0x20)]);
        KernelSymbols { parts: parse(kallsyms.as_bytes(), &lengths), ..KernelSymbols::default() }
    }

    fn describe(kernel: &KernelSymbols, address: u64) -> Option<String> {
        let symbol = kernel.symbol(0xffff_ffff_0000_0000 | address)?;
        Some(format!("{} {} {:#x}", symbol.module, symbol.name, symbol.offset))
    }

    #[test]
    fn addresses_get_their_module_and_an_offset_into_it() {
        let kernel = kernel(KALLSYMS);
        for (address, expected) in [
            (0x8100_7000, Some("[kernel.kallsyms] long_function 0x7000")),
            (0xc001_0008, Some("[ext4] ext4_read 0x8")),
            (0xc001_0108, Some("[ext4] ext4_write 0x108")),
            (0xc000_0050, Some("[bpf] bpf_prog_0123456789abcdef_filter 0x10")),
            (0xc000_0060, None),
            (0xc002_0000, None),
            (0x8200_0008, None),
        ] {
            assert_eq!(describe(&kernel, address).as_deref(), expected);
        }
    }

    #[test]
    fn a_module_that_took_anothers_place_names_nothing_there() {
        let later = "ffffffffc0010000 t xfs_read\t[xfs]\nffffffffc0020000 t zram_read\t[zram]\n";
        let kernel = KernelSymbols { later_parts: kernel(later).parts, ..kernel(KALLSYMS) };
        assert_eq!(describe(&kernel, 0xc001_0008), None);
        assert_eq!(describe(&kernel, 0xc002_0008).unwrap(), "[zram] zram_read 0x8");
    }

    #[test]
    fn hidden_addresses_name_nothing() {
        assert!(kernel("0000000000000000 T _text\n0000000000000000 t do_idle\n").is_hidden());
    }
}
