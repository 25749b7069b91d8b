//! Turns the frames' lines into stacks. Each distinct line is parsed once, and so is each distinct stack.

use foldhash::HashMap;

use super::line::{self, FrameLine};
use crate::model::demangle;
use crate::model::edit::builder::ProfileBuilder;
use crate::model::profile::{
    Function, Line, Location, LocationId, Module, ModuleId, Profile, StackId, kernel_module_name,
    names,
};

const UNKNOWN: &str = "[unknown]";

/// The kernel has the upper half of the addresses.
const KERNEL_START: u64 = 0xff00 << 48;

#[derive(Clone, Copy)]
struct Parsed {
    address: u64,
    module: ModuleId,
    line: Line,
    is_inlined: bool,
}

#[derive(Default)]
pub struct FrameParser {
    parsed: Vec<Parsed>,
    by_text: HashMap<Box<[u8]>, u32>,
    /// By a frame and the line below it, that frame with its source line.
    with_source: HashMap<(u32, Box<str>), u32>,
    stacks: HashMap<Box<[u32]>, StackId>,
    /// Those of the sample that is being read, innermost first.
    pub current: Vec<u32>,
}

impl FrameParser {
    /// Adds a frame to the current sample if that line has been one before, and says whether it has.
    pub fn add_known(&mut self, text: &[u8]) -> bool {
        self.by_text.get(text).map(|&id| self.current.push(id)).is_some()
    }

    /// Says whether the line is a frame.
    pub fn add(&mut self, text: &str, builder: &mut ProfileBuilder) -> bool {
        if self.add_known(text.as_bytes()) {
            return true;
        }
        let Some(FrameLine { address, symbol, dso }) = FrameLine::parse(text) else { return false };
        let is_inlined = dso == Some("inlined");
        let path = dso.filter(|_| !is_inlined).unwrap_or(UNKNOWN);
        let is_kernel = address >= KERNEL_START
            || path.starts_with("[kernel")
            || path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with("vmlinux") || name.contains(".ko"));
        let path = path.strip_suffix(" (deleted)").unwrap_or(path);
        let own_name = is_kernel.then(|| kernel_module_name(path)).flatten();
        let module = builder.module(Module::named(own_name.as_deref().unwrap_or(path), is_kernel));
        let line = match symbol {
            Some(name) => builder.named(module, name),
            None => Line {
                function: builder
                    .function(Function::unnamed(module, stand_in(&builder.profile[module]))),
                number: 0,
            },
        };
        self.by_text.insert(text.as_bytes().into(), self.parsed.len() as u32);
        self.current.push(self.parsed.len() as u32);
        self.parsed.push(Parsed { address, module, line, is_inlined });
        true
    }

    /// Says whether the line is the source line of the last frame.
    pub fn add_source(&mut self, text: &str, builder: &mut ProfileBuilder) -> bool {
        let (Some(last), Some((place, is_inlined))) = (self.current.last_mut(), line::source(text))
        else {
            return false;
        };
        *last = *self.with_source.entry((*last, text.into())).or_insert_with_key(|&(frame, _)| {
            let mut frame = self.parsed[frame as usize];
            frame.is_inlined |= is_inlined;
            if let Some((file, number)) = place {
                let function = Function {
                    source_file: file.into(),
                    ..builder.profile[frame.line.function].clone()
                };
                frame.line = Line { function: builder.function(function), number };
            }
            self.parsed.push(frame);
            self.parsed.len() as u32 - 1
        });
        true
    }

    /// Ends the current sample.
    pub fn take_stack(&mut self, builder: &mut ProfileBuilder) -> StackId {
        if self.current.is_empty() {
            self.add("0", builder);
        }
        let stack = self.stacks.get(&self.current[..]).copied().unwrap_or_else(|| {
            let frames: Vec<Parsed> =
                self.current.iter().map(|&id| self.parsed[id as usize]).collect();
            let locations =
                frames.chunk_by(|inner, outer| inner.is_inlined && inner.address == outer.address);
            let stack = locations.map(|frames| location(frames, builder)).collect();
            *self.stacks.entry(self.current[..].into()).or_insert(builder.stack(stack))
        });
        self.current.clear();
        stack
    }
}

/// The name of the code in a module that perf had no symbol for.
fn stand_in(module: &Module) -> String {
    match module.name() {
        _ if module.is_kernel => "[kernel]".into(),
        name if name.starts_with('[') => name.into(),
        name => format!("[{name}]"),
    }
}

/// Spells names as a `perf.data` has them: with no symbol versions, and with the parameters that some
/// builds of perf print only for C++ overloads.
pub fn shorten_names(profile: &mut Profile) {
    let is_generated =
        |it: &Module| it.name().starts_with("jitted-") || it.path.starts_with("/tmp/perf-");
    let functions = profile.functions.iter_mut();
    for function in functions.filter(|it| !is_generated(&profile.modules[it.module.0 as usize])) {
        let is_version =
            |text: &str| text.starts_with(|it: char| it == '@' || it.is_ascii_uppercase());
        if let Some((name, _)) = function.name.split_once('@').filter(|it| is_version(it.1)) {
            function.name = name.into();
            function.mangled.clone_from(&function.name);
        }
        if let Some(short) = demangle::shortened(&function.name) {
            function.name = short;
        }
    }
    names::tell_overloads_apart(&mut profile.functions);
}

/// Whether an address is in the file or in memory differs between perf's versions, so none is kept.
fn location(frames: &[Parsed], builder: &mut ProfileBuilder) -> LocationId {
    let module = frames[frames.len() - 1].module;
    let lines = frames.iter().map(|frame| {
        let function = Function { module, ..builder.profile[frame.line.function].clone() };
        Line { function: builder.function(function), ..frame.line }
    });
    let lines = lines.collect();
    builder.location(Location { module, offset: 0, lines })
}
