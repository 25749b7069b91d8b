//! Rules for Go code, from the frame sizes in its `pclntab`.
//!
//! They need neither frame pointers, which a small function lacks, nor DWARF. The few runtime
//! functions that switch stacks are known by name, and their instructions show where they switch.

mod decode;

use std::ops::Range;

use object::ReadRef;
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{Rule, Saved, kind};

use self::decode::{StackAction, decode};
use super::builder::TableBuilder;
use super::error::TableError;
use super::image::Image;
use crate::binary::elf::{GoFunction, GoTable};

/// The functions at the root of a goroutine's stack, or of a thread's.
const ROOTS: [&str; 3] = ["runtime.goexit", "runtime.mstart", "runtime.rt0_go"];

const TRAMPOLINES: [&str; 2] = ["runtime.sigreturn", "runtime.sigreturn__sigaction"];

/// No function that sets the stack pointer is longer.
const LONGEST_ASSEMBLY: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Switch {
    /// Runs a function on the thread's stack, and comes back.
    System,
    /// Grows the goroutine's stack, or lets it be preempted.
    Growth,
    /// Leaves the goroutine for the scheduler.
    Scheduler,
    Cgo,
    Other,
}

const SWITCHES: [(&str, Switch); 5] = [
    ("runtime.systemstack", Switch::System),
    ("runtime.morestack", Switch::Growth),
    ("runtime.mcall", Switch::Scheduler),
    ("runtime.asmcgocall", Switch::Cgo),
    ("runtime.cgocallback", Switch::Other),
];

/// Adds rules for the file's Go code, and says whether it has any.
pub fn add<'a>(
    image: &Image<impl ReadRef<'a>>,
    architecture: &Architecture,
    builder: &mut TableBuilder,
) -> Result<bool, TableError> {
    let Some(table) = image.go_table() else { return Ok(false) };
    let rules =
        GoRules { architecture, current_goroutine: current_goroutine(image, &table, architecture) };
    let mut functions = table.functions().peekable();
    while let Some(function) = functions.next() {
        let Range { start, end } = function.addresses;
        if function.frame_sizes().next().is_none() || !builder.begin(start..end) {
            continue;
        }
        let is_among =
            |function: &GoFunction, names: &[&str]| names.iter().any(|it| function.is_called(it));
        if is_among(&function, &ROOTS) || image.entry() == Some(start) {
            builder.set(start, Rule::of_kind(kind::ENTRY))?;
        } else if is_among(&function, &TRAMPOLINES) {
            builder.set(start, Rule::of_kind(kind::SIGNAL))?;
        } else {
            rules.add(image, &function, builder)?;
        }
        // A return address is looked up by the byte before it.
        if end - start > 1 && functions.peek().is_some_and(|next| is_among(next, &TRAMPOLINES)) {
            builder.set(end - 1, Rule::of_kind(kind::SIGNAL))?;
        }
    }
    builder.settle();
    Ok(true)
}

fn actions<'a>(
    image: &Image<impl ReadRef<'a>>,
    function: &GoFunction,
    architecture: &Architecture,
) -> Vec<(u64, StackAction)> {
    let Range { start, end } = function.addresses;
    let code = image.bytes(start, end.saturating_sub(start).min(LONGEST_ASSEMBLY));
    decode(code.unwrap_or_default(), start, architecture)
}

/// The offset of `curg` in the runtime's `m`. It changes between versions, and is the furthest field
/// that `systemstack` reads.
fn current_goroutine<'a>(
    image: &Image<impl ReadRef<'a>>,
    table: &GoTable,
    architecture: &Architecture,
) -> Option<i32> {
    let own = table.functions().filter(|it| it.is_called(SWITCHES[0].0)).take(2);
    let actions = own.flat_map(|function| actions(image, &function, architecture));
    actions
        .filter_map(|(_, it)| if let StackAction::Read(offset) = it { Some(offset) } else { None })
        .max()
}

struct GoRules<'a> {
    architecture: &'a Architecture,
    current_goroutine: Option<i32>,
}

impl GoRules<'_> {
    fn add<'a>(
        &self,
        image: &Image<impl ReadRef<'a>>,
        function: &GoFunction,
        builder: &mut TableBuilder,
    ) -> Result<(), TableError> {
        let named = SWITCHES.iter().find(|(name, _)| function.is_called(name)).map(|(_, it)| *it);
        let stages = match named.or(function.writes_sp.then_some(Switch::Other)) {
            Some(switch) => self.stages(switch, &actions(image, function, self.architecture)),
            None => Vec::new(),
        };
        for (addresses, size) in function.frame_sizes() {
            let (earlier, later) =
                stages.split_at(stages.partition_point(|(at, _)| *at <= addresses.start));
            let first = (addresses.start, earlier.last().map_or(Stage::Home, |(_, stage)| *stage));
            let later = later.iter().copied().take_while(|(at, _)| *at < addresses.end);
            for (address, stage) in [first].into_iter().chain(later) {
                builder.set(address, self.rule(function, size, stage))?;
            }
        }
        Ok(())
    }

    /// The address at which the function enters each stage.
    fn stages(&self, switch: Switch, actions: &[(u64, StackAction)]) -> Vec<(u64, Stage)> {
        let link = actions.iter().find_map(|(_, it)| match it {
            StackAction::SavesLink(offset) => u8::try_from(*offset).ok(),
            _ => None,
        });
        let (mut stages, mut stage, mut slots) = (Vec::new(), Stage::Home, Vec::new());
        for &(after, action) in actions {
            stage = match (switch, stage, action, self.current_goroutine) {
                (Switch::System, Stage::Home, StackAction::SetsSp, Some(current)) => {
                    Stage::System { current }
                }
                (Switch::Growth, Stage::Home, StackAction::SetsSp, Some(current)) => {
                    Stage::Growth { current, link: link.unwrap_or(0) }
                }
                (Switch::Scheduler, _, StackAction::SetsSp, _) => Stage::Root,
                (_, Stage::System { .. } | Stage::Cgo { .. }, StackAction::SetsSp, _) => {
                    Stage::Home
                }
                (_, Stage::Home, StackAction::SetsSp, _) => Stage::Away,
                (Switch::Cgo, Stage::Away, StackAction::Stores(offset), _) => {
                    slots.extend(u8::try_from(offset).ok());
                    let Some(&[goroutine, depth]) = slots.first_chunk() else { continue };
                    slots.clear();
                    Stage::Cgo { goroutine, depth }
                }
                _ => continue,
            };
            stages.push((after, stage));
        }
        stages
    }

    fn rule(&self, function: &GoFunction, size: i32, stage: Stage) -> Rule {
        let (home, fp) = (self.at_home(function, size), self.architecture.fp as u8);
        match stage {
            Stage::Home => home,
            Stage::Root => Rule::of_kind(kind::ENTRY),
            Stage::System { current } => Rule { kind: kind::GO_SYSTEM, addend: current, ..home },
            Stage::Growth { current, link } => {
                Rule { addend: current, index: link, ..Rule::of_kind(kind::GO_GROWTH) }
            }
            Stage::Cgo { goroutine, depth } => {
                Rule { kind: kind::GO_CGO, index: goroutine, scale: depth, ..home }
            }
            Stage::Away if size <= 0 => Rule::of_kind(kind::UNSUPPORTED),
            // The frame pointer still points to where it was saved, on the stack that has been left.
            Stage::Away => Rule { register: fp, offset: home.fp.offset.wrapping_neg(), ..home },
        }
    }

    /// The rule of a function that is on the stack on which it was called.
    fn at_home(&self, function: &GoFunction, size: i32) -> Rule {
        let frame = |offset: i32, return_address: i32, fp: i32| Rule {
            fp: if size > 0 { Saved::in_frame(fp) } else { Saved::UNCHANGED },
            ..Rule::frame(self.architecture.sp as u8, offset, Saved::in_frame(return_address))
        };
        match self.architecture.link {
            None => frame(size.wrapping_add(8), -8, -16),
            Some(link) if size == 0 => {
                Rule { return_address: Saved::in_register(link as u8), ..frame(0, 0, 0) }
            }
            // C calls this function, and it saves registers as C does.
            Some(_) if function.is_called("crosscall2") => frame(size, -8, -16),
            Some(_) => {
                // A signal handler fakes the call of this function, with two more words.
                let size = size.wrapping_add(if function.is_called("runtime.asyncPreempt") {
                    16
                } else {
                    0
                });
                frame(size, size.wrapping_neg(), (-8i32).wrapping_sub(size))
            }
        }
    }
}

/// Which stack a function is on.
#[derive(Clone, Copy)]
enum Stage {
    /// The stack on which it was called.
    Home,
    /// Another stack, from which only the frame pointer leads back.
    Away,
    Root,
    /// These three are the stages of the `GO_` kinds of rule.
    System {
        current: i32,
    },
    Growth {
        current: i32,
        link: u8,
    },
    Cgo {
        goroutine: u8,
        depth: u8,
    },
}
