//! Rules for Go's code, from the sizes of frames in its own table.
//!
//! They need neither frame pointers, which a small function lacks, nor DWARF. The few functions of the
//! runtime that switch stacks are known by their names, and their instructions tell where they do.

mod decode;

use std::ops::Range;

use object::ReadRef;
use rperf_common::unwind::architecture::Architecture;
use rperf_common::unwind::rule::{Rule, Saved, kind};

use self::decode::{Action, decode};
use super::builder::Draft;
use super::error::Flaw;
use super::image::Image;
use crate::binary::elf::{GoFunction, GoTable};

/// Those at the root of a goroutine's stack, or of a thread's.
const ROOTS: [&str; 3] = ["runtime.goexit", "runtime.mstart", "runtime.rt0_go"];

const TRAMPOLINES: [&str; 2] = ["runtime.sigreturn", "runtime.sigreturn__sigaction"];

/// No function that sets the stack pointer is longer.
const LONGEST_ASSEMBLY: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Switch {
    /// It runs a function on the thread's stack, and comes back.
    System,
    /// It grows the goroutine's stack, or lets it be preempted.
    Growth,
    /// It leaves the goroutine for the scheduler.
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

/// Gives whether the file has Go's code.
pub fn add<'a>(
    image: &Image<impl ReadRef<'a>>,
    architecture: &Architecture,
    draft: &mut Draft,
) -> Result<bool, Flaw> {
    let Some(table) = image.go_table() else { return Ok(false) };
    let builder =
        Builder { architecture, current_goroutine: current_goroutine(image, &table, architecture) };
    let mut functions = table.functions().peekable();
    while let Some(function) = functions.next() {
        let Range { start, end } = function.addresses;
        if function.frame_sizes().next().is_none() || !draft.begin(start..end) {
            continue;
        }
        let is_among =
            |function: &GoFunction, names: &[&str]| names.iter().any(|it| function.is_called(it));
        if is_among(&function, &ROOTS) || image.entry() == Some(start) {
            draft.set(start, Rule::of_kind(kind::ENTRY))?;
        } else if is_among(&function, &TRAMPOLINES) {
            draft.set(start, Rule::of_kind(kind::SIGNAL))?;
        } else {
            builder.add(image, &function, draft)?;
        }
        // A return address is looked up by the byte before it.
        if end - start > 1 && functions.peek().is_some_and(|next| is_among(next, &TRAMPOLINES)) {
            draft.set(end - 1, Rule::of_kind(kind::SIGNAL))?;
        }
    }
    draft.settle();
    Ok(true)
}

fn actions<'a>(
    image: &Image<impl ReadRef<'a>>,
    function: &GoFunction,
    architecture: &Architecture,
) -> Vec<(u64, Action)> {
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
        .filter_map(|(_, it)| if let Action::Read(offset) = it { Some(offset) } else { None })
        .max()
}

struct Builder<'a> {
    architecture: &'a Architecture,
    current_goroutine: Option<i32>,
}

impl Builder<'_> {
    fn add<'a>(
        &self,
        image: &Image<impl ReadRef<'a>>,
        function: &GoFunction,
        draft: &mut Draft,
    ) -> Result<(), Flaw> {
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
                draft.set(address, self.rule(function, size, stage))?;
            }
        }
        Ok(())
    }

    /// From which address on the function is in each.
    fn stages(&self, switch: Switch, actions: &[(u64, Action)]) -> Vec<(u64, Stage)> {
        let link = actions.iter().find_map(|(_, it)| match it {
            Action::SavesLink(offset) => u8::try_from(*offset).ok(),
            _ => None,
        });
        let (mut stages, mut stage, mut slots) = (Vec::new(), Stage::Home, Vec::new());
        for &(after, action) in actions {
            stage = match (switch, stage, action, self.current_goroutine) {
                (Switch::System, Stage::Home, Action::SetsSp, Some(current)) => {
                    Stage::System { current }
                }
                (Switch::Growth, Stage::Home, Action::SetsSp, Some(current)) => {
                    Stage::Growth { current, link: link.unwrap_or(0) }
                }
                (Switch::Scheduler, _, Action::SetsSp, _) => Stage::Root,
                (_, Stage::System { .. } | Stage::Cgo { .. }, Action::SetsSp, _) => Stage::Home,
                (_, Stage::Home, Action::SetsSp, _) => Stage::Away,
                (Switch::Cgo, Stage::Away, Action::Stores(offset), _) => {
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
            // C calls it, and it saves registers as C does.
            Some(_) if function.is_called("crosscall2") => frame(size, -8, -16),
            Some(_) => {
                // A signal has made up the call of this one, with two more words.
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
    /// The one on which it was called.
    Home,
    /// Another, and only the frame pointer leads back.
    Away,
    Root,
    /// See the kinds of rule of these names.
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
