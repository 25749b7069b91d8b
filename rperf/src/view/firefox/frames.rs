//! The frames of Firefox's format.
//!
//! The library has no way to set a frame's line, file or depth of inlining. So each frame gets its
//! number as its address, by which those are filled in once the library has made the tables.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use fxprof_processed_profile::debugid::DebugId;
use fxprof_processed_profile::{
    self as firefox, CategoryColor, CategoryHandle, Frame, FrameFlags, FrameInfo, LibraryHandle,
    LibraryInfo, StackHandle, Symbol, SymbolTable, ThreadHandle,
};
use indexmap::IndexSet;
use serde_json::Value;

use crate::model::profile::{FunctionId, Profile, StackId};

/// The languages get these in the order met.
const COLOURS: [CategoryColor; 5] = [
    CategoryColor::Green,
    CategoryColor::Purple,
    CategoryColor::Magenta,
    CategoryColor::LightGreen,
    CategoryColor::Brown,
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SourceFrame {
    function: FunctionId,
    line: u32,
    inline_depth: usize,
    /// The function that it is inlined in, or itself.
    symbol: FunctionId,
}

pub struct FrameTable<'a> {
    profile: &'a Profile,
    numbered: IndexSet<SourceFrame, RandomState>,
    /// The frames of each location, the outermost first.
    of_locations: Vec<Vec<u32>>,
    of_modules: Vec<(LibraryHandle, CategoryHandle)>,
    stacks: HashMap<(ThreadHandle, StackId), Option<StackHandle>>,
}

impl<'a> FrameTable<'a> {
    pub fn new(profile: &'a Profile, out: &mut firefox::Profile) -> Self {
        let mut frames = IndexSet::default();
        let of_locations = profile.locations.iter().map(|location| {
            let lines = location.lines.iter().rev().enumerate().map(|(inline_depth, line)| {
                let (function, symbol) = (line.function, location.symbol());
                frames
                    .insert_full(SourceFrame { function, line: line.number, inline_depth, symbol })
                    .0 as u32
            });
            lines.collect()
        });
        let of_locations = of_locations.collect();
        let mut symbols: Vec<Vec<Symbol>> = vec![Vec::new(); profile.modules.len()];
        for (address, frame) in (0..).zip(&frames) {
            let function = &profile[frame.function];
            symbols[function.module.0 as usize].push(Symbol {
                address,
                size: Some(1),
                name: function.name.clone(),
            });
        }
        let [user, kernel] = [("User", CategoryColor::Yellow), ("Kernel", CategoryColor::Orange)]
            .map(|(name, colour)| out.add_category(name, colour));
        let mut languages = HashMap::default();
        let of_modules = profile.modules.iter().zip(symbols).map(|(module, symbols)| {
            let colour = COLOURS[languages.len() % COLOURS.len()];
            let category = match module.language() {
                Some(name) => {
                    *languages.entry(name).or_insert_with(|| out.add_category(name, colour))
                }
                None if module.is_kernel => kernel,
                None => user,
            };
            let library = out.add_lib(LibraryInfo {
                name: module.name().into(),
                debug_name: module.name().into(),
                path: module.path.clone(),
                debug_path: module.path.clone(),
                debug_id: DebugId::nil(),
                code_id: Some(module.build_id.clone()).filter(|id| !id.is_empty()),
                arch: None,
                symbol_table: Some(Arc::new(SymbolTable::new(symbols))),
            });
            (library, category)
        });
        Self {
            profile,
            numbered: frames,
            of_locations,
            of_modules: of_modules.collect(),
            stacks: HashMap::default(),
        }
    }

    pub fn stack(
        &mut self,
        out: &mut firefox::Profile,
        thread: ThreadHandle,
        stack: StackId,
    ) -> Option<StackHandle> {
        *self.stacks.entry((thread, stack)).or_insert_with(|| {
            let numbers =
                self.profile[stack].iter().rev().flat_map(|at| &self.of_locations[at.0 as usize]);
            let frames = numbers.map(|&number| {
                let module = self.profile[self.numbered[number as usize].function].module;
                let (library, category) = self.of_modules[module.0 as usize];
                let is_script = self.profile[module].language().is_some();
                FrameInfo {
                    frame: Frame::RelativeAddressFromInstructionPointer(library, number),
                    category_pair: category.into(),
                    // The profiler can then show a language's frames alone.
                    flags: if is_script { FrameFlags::IS_JS } else { FrameFlags::empty() },
                }
            });
            out.intern_stack_frames(thread, frames)
        })
    }

    /// Completes the tables of one thread, and takes the made-up addresses out.
    pub fn add_lines(&self, thread: &mut Value) {
        let column = |name: &str| -> Vec<Value> {
            thread["frameTable"][name].as_array().cloned().unwrap_or_default()
        };
        let index = |value: &Value| value.as_u64().unwrap_or_default() as usize;
        let (addresses, functions, symbols) =
            (column("address"), column("func"), column("nativeSymbol"));
        let (mut files, mut holders) = (HashMap::<&str, Value>::default(), HashMap::default());
        for (row, address) in addresses.iter().enumerate() {
            // The frame that tells of a wait has none.
            let Some(frame) = address.as_u64().map(|number| self.numbered[number as usize]) else {
                continue;
            };
            let table = &mut thread["frameTable"];
            table["address"][row] = (-1).into();
            table["line"][row] = (frame.line > 0).then_some(frame.line).into();
            table["inlineDepth"][row] = frame.inline_depth.into();
            // A function's holder comes before it in every stack, and so in the table.
            table["nativeSymbol"][row] =
                (*holders.entry(frame.symbol).or_insert(&symbols[row])).clone();
            let file = self.profile[frame.function].source_file.as_str();
            if let Some(strings) = thread["stringArray"].as_array_mut().filter(|_| !file.is_empty())
            {
                let name = files.entry(file).or_insert_with(|| {
                    strings.push(file.into());
                    (strings.len() - 1).into()
                });
                thread["funcTable"]["fileName"][index(&functions[row])] = name.clone();
            }
        }
    }
}
