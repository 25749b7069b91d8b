//! Turns the frames' lines into stacks. Each distinct line is parsed once, and so is each distinct stack.

use foldhash::HashMap;

use super::line::{self, Frame};
use crate::model::edit::builder::ProfileBuilder;
use crate::model::profile::{Function, Line, Location, LocationId, Module, ModuleId, StackId};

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
pub struct Frames {
    parsed: Vec<Parsed>,
    by_text: HashMap<Box<[u8]>, u32>,
    /// By a frame and the line below it, that frame with its source line.
    with_source: HashMap<(u32, Box<str>), u32>,
    stacks: HashMap<Box<[u32]>, StackId>,
    /// Those of the sample that is being read, innermost first.
    pub current: Vec<u32>,
}

impl Frames {
    /// Adds a frame to the current sample if that line has been one before, and says whether it has.
    pub fn add_known(&mut self, text: &[u8]) -> bool {
        self.by_text.get(text).map(|&id| self.current.push(id)).is_some()
    }

    /// Says whether the line is a frame.
    pub fn add(&mut self, text: &str, builder: &mut ProfileBuilder) -> bool {
        if self.add_known(text.as_bytes()) {
            return true;
        }
        let Some(Frame { address, symbol, dso }) = Frame::parse(text) else { return false };
        let is_inlined = dso == Some("inlined");
        let path = dso.filter(|_| !is_inlined).unwrap_or(UNKNOWN);
        let is_kernel = address >= KERNEL_START
            || path.starts_with("[kernel")
            || path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with("vmlinux") || name.contains(".ko"));
        let module = builder
            .module(Module::named(path.strip_suffix(" (deleted)").unwrap_or(path), is_kernel));
        let line = match symbol {
            Some(name) => builder.named(module, name),
            None => Line {
                function: builder.function(Function::unnamed(module, UNKNOWN.into())),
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
