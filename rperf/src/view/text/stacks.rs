//! The hottest stacks.

use console::measure_text_width;

use super::folding::{Folded, StackPart};
use super::{Palette, TerminalSize};
use crate::base::text::printable;
use crate::model::profile::ThreadState;
use crate::model::query::paths::CallPath;
use crate::model::query::summary::Summary;
use crate::model::wait::WaitKind;
use crate::view::names::{mode_mark, shorten};

/// How many stacks a file or a pipe gets.
const STACKS: usize = 10;

pub const INDENT: &str = "         ";
const CALLED_BY: &str = " < ";

/// The lines that one stack may take on a screen.
const LINES_PER_STACK: usize = 2;

/// The hottest stacks in a third of a screen, without their inlined functions.
pub fn brief(
    summary: &Summary,
    screen: TerminalSize,
    shortens: bool,
    palette: &Palette,
) -> Vec<String> {
    let heading = palette.heading.apply_to("# Hottest stacks, innermost frame first");
    let mut lines = vec![String::new(), heading.to_string()];
    // A stack of one frame says no more than its row does.
    let paths = summary.call_paths(false, false, STACKS).filter(|path| path.frames.len() > 1);
    let paths: Vec<CallPath> = paths.collect();
    let widest = if shortens { (screen.width * 3 / 5).max(1) } else { usize::MAX };
    for path in &paths {
        let (start, mut folded) = (start(summary, path, palette), Folded::of(path, &paths));
        let text = |part: StackPart| match part {
            StackPart::Frame(frame, times) => {
                let name = printable(frame.name);
                format!(
                    "{}{}",
                    palette.code(frame.is_kernel).apply_to(shorten(&name, widest)),
                    depth(times)
                )
            }
            StackPart::Gap => "…".to_owned(),
        };
        let mut wrapped = wrap_all(&start, folded.parts().map(text), screen.width);
        while wrapped.len() > LINES_PER_STACK && folded.drop_one() {
            wrapped = wrap_all(&start, folded.parts().map(text), screen.width);
        }
        if lines.len() > 2 && lines.len() + wrapped.len() > screen.height / 3 {
            break;
        }
        lines.extend(wrapped);
    }
    if lines.len() > 2 { lines } else { Vec::new() }
}

/// The hottest stacks, with a line for each frame.
pub fn whole(summary: &Summary, palette: &Palette) -> Vec<String> {
    let mut lines = vec![String::new(), "# The hottest stacks, with every frame".to_owned()];
    for path in summary.call_paths(true, false, STACKS) {
        lines.push(start(summary, &path, palette));
        lines.extend(path.frames.chunk_by(PartialEq::eq).map(|run| {
            let (name, depth) = (printable(run[0].name), depth(run.len()));
            let inlined = if run[0].is_inlined { " (inlined)" } else { "" };
            format!("{INDENT}  [{}] {name}{inlined}{depth}", mode_mark(run[0].is_kernel))
        }));
    }
    if lines.len() > 2 { lines } else { Vec::new() }
}

fn start(summary: &Summary, path: &CallPath, palette: &Palette) -> String {
    let mut start = palette.percent(path.amount.percent_of(summary.total));
    if !path.comm.is_empty() {
        let state = path.wait.map(WaitKind::name).or(path.state.map(ThreadState::name));
        let state = state.map(|name| format!(", {name}")).unwrap_or_default();
        start.extend(["  ", &printable(path.comm), &state, ":"]);
    }
    start
}

/// A function that calls itself is shown once, with its depth.
fn depth(times: usize) -> String {
    if times > 1 { format!(" ({times} times)") } else { String::new() }
}

/// As many of the `frames` as fit on the lines of one stack.
pub fn wrap(start: &str, frames: impl Iterator<Item = String>, width: usize) -> Vec<String> {
    let mut lines = wrap_all(start, frames, width.saturating_sub(CALLED_BY.len() + 1));
    if lines.len() > LINES_PER_STACK {
        lines.truncate(LINES_PER_STACK);
        lines[LINES_PER_STACK - 1].extend([CALLED_BY, "…"]);
    }
    lines
}

fn wrap_all(start: &str, mut frames: impl Iterator<Item = String>, width: usize) -> Vec<String> {
    let mut lines = vec![format!("{start} {}", frames.next().unwrap_or_default())];
    for frame in frames {
        let line = lines.last_mut().expect("it starts with one");
        if measure_text_width(line) + CALLED_BY.len() + measure_text_width(&frame) <= width {
            line.extend([CALLED_BY, &frame]);
        } else {
            lines.push(format!("{INDENT}{CALLED_BY}{frame}"));
        }
    }
    lines
}
