//! The entry and return sites of a function, at which it is probed.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use glob::Pattern;

use super::extract::LONGEST_FUNCTION;
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::binary::code::CodeFile;
use crate::binary::disassembly::{self, probes};
use crate::binary::elf::{ElfFile, ElfHeaders, STUBS, signals};
use crate::model::demangle;
use crate::model::instruction::{Flow, Instruction, InstructionSet, InstructionTarget};
use crate::model::profile::{Function, ModuleId, names};
use crate::os::budget;
use crate::os::file::FileReader;
use crate::symbol::dwarf::{Signature, SplitDwarf};
use crate::symbol::locate::search::{Reach, Search};
use crate::symbol::object::Object;
use crate::symbol::table::variants;

/// The kernel is slow to remove each probe.
const MOST_PROBES: usize = 256;

/// Go checks within this many instructions whether the stack must grow.
const GO_PROLOGUE: usize = 8;

/// The bytes of the longest x86 instruction.
const LONGEST_INSTRUCTION: u64 = 15;

/// Entry and return sites, as offsets in the file.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct ProbeSites {
    pub entries: Vec<u64>,
    /// For each entry, the same or a slightly later instruction that is quicker to probe.
    pub cheap_entries: Vec<u64>,
    /// Whether return probes are harmless, and quicker than probes on the returns.
    pub takes_return_probes: bool,
    /// Includes the returns of the functions that it tail-calls.
    pub returns: Vec<u64>,
    /// Whether the function jumps to its own entry, which is then not a call.
    pub comes_back: bool,
    /// Whether a jump to another file is among the returns.
    pub leaves_file: bool,
    /// All such jumps, also of the functions that it tail-calls. The result is not known there.
    pub jumps_out: Vec<u64>,
    /// Whether the kernel can emulate the very first instruction.
    pub is_entry_emulated: bool,
}

/// A program or a library whose functions are to be probed.
pub struct ProbedFile {
    pub code: Arc<CodeFile>,
    headers: ElfHeaders,
    object: Object,
    set: InstructionSet,
    dwarf: OnceCell<Option<SplitDwarf>>,
}

impl ProbedFile {
    /// `name` is what is wanted of it, for a message.
    pub fn read(file: ElfFile, name: &str) -> Result<Self> {
        let (code, headers) = file.into_parts();
        let object = Object::of_file(&code, &Search::default(), Reach::Local);
        let found = object.zip(disassembly::instruction_set(headers.machine));
        let (object, set) = found.ok_or_else(|| unreadable(&code, name))?;
        Ok(Self { code, headers, object, set, dwarf: OnceCell::new() })
    }

    pub fn is_go(&self) -> bool {
        self.headers.is_go()
    }

    /// Whether the function is a copy to which the compiler may have given other parameters.
    pub fn is_changed_copy(&self, start: u64) -> bool {
        let name = self.object.function_at(start).and_then(|(_, name)| name).unwrap_or_default();
        [".isra", ".constprop", ".part", ".specialized"].iter().any(|suffix| name.contains(suffix))
    }

    pub fn signature(&self, start: u64) -> Option<Signature> {
        budget::charge_to(self.object.untrusted_owner(), || {
            let dwarf =
                self.dwarf.get_or_init(|| SplitDwarf::with_locations(self.object.debug_info()?));
            dwarf.as_ref()?.signature(start)
        })?
    }

    /// The addresses of all functions called `name`, overloads included.
    pub fn functions(&self, name: &str) -> Result<Vec<Range<u64>>> {
        functions(&self.code, &self.object, name, |cause| refusal(&self.code, name, cause))
    }

    /// By name, the addresses of the functions that match. One that has several names appears once.
    pub fn matching(&self, pattern: &Pattern) -> BTreeMap<String, Vec<Range<u64>>> {
        let (mut found, mut seen) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for (addresses, own) in self.object.symbols.all().filter(|(_, own)| !is_piece(own)) {
            let name = names::without_suffixes(&demangle::short(&own)).into_owned();
            if (pattern.matches(&name) || pattern.matches(&own)) && seen.insert(addresses.start) {
                found.entry(name).or_default().push(addresses);
            }
        }
        found
    }

    /// The sites of the `wanted` functions, which are called `name`.
    pub fn sites(&self, name: &str, wanted: &[Range<u64>]) -> Result<ProbeSites> {
        let (headers, object, set) = (&self.headers, &self.object, self.set);
        let opened = self.code.opened.as_ref().ok_or_else(|| unreadable(&self.code, name))?;
        let data = &FileReader::cached(&opened.file);
        if variants::is_indirect(headers, data, name) {
            let cause =
                "it is an indirect function (IFUNC), which only selects a variant for the CPU";
            return Err(refusal(&self.code, name, cause).hint(
                "`rperf profile` shows the one that runs, by its own name if there is a debug file",
            ));
        }
        let (mut sites, layout) = (ProbeSites::default(), object.layout());
        let offset = |address: u64| layout.offsets_from(address).map(|offsets| offsets.start);
        let is_stub = |address: u64| {
            STUBS.iter().any(|name| {
                headers.section(name).is_some_and(|it| it.addresses().contains(&address))
            })
        };
        let is_native_x86 = set == InstructionSet::X86_64 && !headers.is_go();
        let mut seen: BTreeSet<u64> = wanted.iter().map(|function| function.start).collect();
        // In this order, the entries are in that of `wanted`.
        let mut pending: Vec<Range<u64>> = wanted.iter().rev().cloned().collect();
        while let Some(function) = pending.pop() {
            let code = layout.bytes(
                data,
                function.start,
                (function.end - function.start).min(LONGEST_FUNCTION),
            );
            let code = code.ok_or_else(|| unreadable(&self.code, name))?;
            let instructions = disassembly::decode(set, code, function.start, None);
            if wanted.contains(&function) {
                let entry =
                    if headers.is_go() { after_go_prologue(&instructions) } else { function.start };
                let is_target = |at: u64| {
                    instructions.iter().any(|it| it.target.is_some_and(|to| to.address() == at))
                };
                let cheap =
                    is_native_x86.then(|| probes::cheap_entry(code, entry, is_target)).flatten();
                sites.is_entry_emulated = cheap == Some(entry);
                sites.entries.extend(offset(entry));
                sites.cheap_entries.extend(offset(cheap.unwrap_or(entry)));
            }
            for instruction in &instructions {
                let callee = match (instruction.flow, instruction.target) {
                    (Flow::Jump, Some(InstructionTarget::Branch(to))) => {
                        sites.comes_back |=
                            !headers.is_go() && wanted.iter().any(|it| it.start == to);
                        if function.contains(&to) {
                            continue;
                        }
                        object.function_at(to).filter(|_| !is_stub(to))
                    }
                    (Flow::Return, _) | (Flow::Jump, Some(InstructionTarget::Operand(_))) => None,
                    _ => continue,
                };
                if let Some((callee, _)) = callee {
                    pending.extend(seen.insert(callee.start).then_some(callee));
                } else {
                    sites.leaves_file |=
                        instruction.flow == Flow::Jump && wanted.contains(&function);
                    sites.returns.extend(offset(instruction.address));
                    sites.jumps_out.extend(
                        offset(instruction.address).filter(|_| instruction.flow == Flow::Jump),
                    );
                }
            }
            if sites.entries.len() + sites.returns.len() > MOST_PROBES {
                return Err(refusal(
                    &self.code,
                    name,
                    &format!("it needs more than {MOST_PROBES} probes"),
                )
                .hint("give its mangled name, or time its caller"));
            }
        }
        sites.returns.sort_unstable();
        sites.returns.dedup();
        let starts: Vec<u64> = wanted.iter().map(|function| function.start).collect();
        // A signal handler could throw through any function, or switch stacks within it.
        sites.takes_return_probes = is_native_x86
            && signals::has_no_handlers(headers, data)
            && probes::only_returns(&starts, |address| {
                layout.bytes(data, address, LONGEST_INSTRUCTION)
            });
        Ok(sites)
    }
}

fn refusal(file: &CodeFile, name: &str, cause: &str) -> Error {
    Error::usage(format!("cannot probe `{name}` in {}: {cause}", file.path.display()))
}

fn unreadable(file: &CodeFile, name: &str) -> Error {
    refusal(file, name, "its code cannot be read").hint("it must be for this machine's processor")
}

/// Only the function itself enters its `.cold` and `.part` pieces.
fn is_piece(symbol: &str) -> bool {
    [".cold", ".part.", "@plt"].iter().any(|it| symbol.contains(it))
}

/// The addresses of the functions that `name` stands for.
fn functions(
    file: &CodeFile,
    object: &Object,
    name: &str,
    refuse: impl Fn(&str) -> Error,
) -> Result<Vec<Range<u64>>> {
    if let Some((_, offset)) = names::split_offset(name).filter(|(own, _)| is_called(file, own)) {
        // A probe in the middle of an instruction would change what the program does.
        let found = object.address_of(offset).and_then(|at| Some((at, object.function_at(at)?.0)));
        let function = found.filter(|(address, function)| function.start == *address);
        let misplaced = || {
            refuse("no function starts there")
                .hint("give a name that `rperf profile` shows for this build")
        };
        return Ok(vec![function.ok_or_else(misplaced)?.1]);
    }
    let wanted = called(object, name);
    if wanted.is_empty() {
        let names = object.symbols.all().map(|(_, own)| demangle::short(&own));
        let advice =
            "one that is inlined has no symbol, and one that is stripped goes by FILE+0xSTART";
        return Err(refuse("it has no such function").hint(nearest_and(name, names, advice)));
    }
    Ok(wanted)
}

/// Whether `name` is the file's name, or that of its link's target.
fn is_called(file: &CodeFile, name: &str) -> bool {
    let paths = [Some(file.path.clone()), file.path.read_link().ok()].into_iter().flatten();
    paths.into_iter().any(|path| {
        path.file_name()
            .is_some_and(|own| own.to_string_lossy().trim_end_matches(" (deleted)") == name)
    })
}

fn called(object: &Object, name: &str) -> Vec<Range<u64>> {
    // Demangling is slow, and a mangled name has the plain one in it.
    let plain =
        name.split(['(', '<']).next().and_then(|name| name.rsplit(':').next()).unwrap_or(name);
    let plain = if name.contains("operator") || name.contains('~') { "" } else { plain };
    let has_name = |own: &str| own.contains(plain) || demangle::ocaml(own).is_some();
    let candidates =
        object.symbols.all().filter(|(_, own)| has_name(own) && (own == name || !is_piece(own)));
    let mut found: Vec<(Range<u64>, Function)> = candidates
        .map(|(addresses, own)| {
            let function = Function::unnamed(ModuleId(0), demangle::short(&own));
            (addresses, Function { mangled: own.into(), ..function })
        })
        .collect();
    let is_exact = found.iter().any(|(_, function)| function.is_called(name));
    found.retain(|(_, it)| if is_exact { it.is_called(name) } else { it.is_loosely_called(name) });
    let mut found: Vec<Range<u64>> = found.into_iter().map(|(addresses, _)| addresses).collect();
    found.sort_by_key(|addresses| addresses.start);
    found.dedup_by_key(|addresses| addresses.start);
    found
}

/// A Go function starts again once its stack has grown, by a jump at its very end.
fn after_go_prologue(instructions: &[Instruction]) -> u64 {
    let start = instructions.first().map_or(0, |first| first.address);
    let Some(restart) = instructions.iter().rposition(|it| {
        it.target == Some(InstructionTarget::Branch(start)) && it.flow == Flow::Jump
    }) else {
        return start;
    };
    // Only the prologue reaches the code that grows the stack, so that code holds no other jump.
    let before =
        instructions[..restart].iter().rfind(|it| matches!(it.flow, Flow::Jump | Flow::Return));
    let growth = before.map_or(start, |it| it.address)..instructions[restart].address;
    let is_check = |it: &&Instruction| {
        it.flow == Flow::Jump
            && matches!(it.target, Some(InstructionTarget::Branch(to)) if growth.contains(&to))
    };
    instructions
        .iter()
        .take(GO_PROLOGUE)
        .rfind(is_check)
        .map_or(start, |it| it.address + it.length as u64)
}
