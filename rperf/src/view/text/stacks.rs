//! The hottest stacks.

use console::{measure_text_width, truncate_str};

use super::Palette;
use super::layout::TerminalSize;
use crate::base::text::printable;
use crate::model::profile::ThreadState;
use crate::model::query::paths::CallPath;
use crate::model::query::summary::Summary;
use crate::model::wait::WaitKind;
use crate::view::names::mode_mark;

/// How many stacks a file or a pipe gets.
const STACKS: usize = 10;

pub const INDENT: &str = "         ";
const CALLED_BY: &str = " < ";

/// The lines that one stack may take on a screen.
const LINES_PER_STACK: usize = 2;

pub fn lines(summary: &Summary, screen: Option<TerminalSize>, palette: &Palette) -> Vec<String> {
    let heading = palette.heading.apply_to("# Hottest stacks, innermost frame first");
    let mut lines = vec![String::new(), heading.to_string()];
    // A screen has no room for inlined functions, nor for stacks that say no more than a row does.
    let paths = summary.call_paths(screen.is_none(), false, STACKS);
    for path in paths.filter(|path| screen.is_none() || path.frames.len() > 1) {
        let mut start = palette.percent(path.amount.percent_of(summary.total));
        if !path.comm.is_empty() {
            let state = path.wait.map(WaitKind::name).or(path.state.map(ThreadState::name));
            let state = state.map(|name| format!(", {name}")).unwrap_or_default();
            start.extend(["  ", &printable(path.comm), &state, ":"]);
        }
        let frames = frames(&path, screen, palette);
        let Some(screen) = screen else {
            lines.push(start);
            lines.extend(frames.map(|frame| format!("{INDENT}  {frame}")));
            continue;
        };
        let wrapped = wrap(&start, frames, screen.width);
        if lines.len() + wrapped.len() > (screen.height / 3).max(2 + LINES_PER_STACK) {
            break;
        }
        lines.extend(wrapped);
    }
    if lines.len() > 2 { lines } else { Vec::new() }
}

/// A function that calls itself is shown once, with its depth.
fn frames(
    path: &CallPath,
    screen: Option<TerminalSize>,
    palette: &Palette,
) -> impl Iterator<Item = String> {
    // On a screen, the kernel's frames and the wrappers would leave no room for a wait's site.
    let below = if screen.is_some() { path.below_site } else { 0 };
    path.frames[below..].chunk_by(PartialEq::eq).map(move |run| {
        let frame = run[0];
        let name = printable(frame.name);
        let name = match screen {
            Some(screen) => {
                truncate_str(&name, screen.width.saturating_sub(2 * INDENT.len()).max(1), "…")
                    .into_owned()
            }
            None if frame.is_inlined => format!("[.] {name} (inlined)"),
            None => format!("[{}] {name}", mode_mark(frame.is_kernel)),
        };
        let depth = if run.len() > 1 { format!(" ({} times)", run.len()) } else { String::new() };
        format!("{}{depth}", palette.code(frame.is_kernel).apply_to(name))
    })
}

pub fn wrap(start: &str, mut frames: impl Iterator<Item = String>, width: usize) -> Vec<String> {
    let mut lines = vec![format!("{start} {}", frames.next().unwrap_or_default())];
    for frame in frames {
        let (is_last, line) =
            (lines.len() == LINES_PER_STACK, lines.last_mut().expect("it starts with one"));
        let fits =
            measure_text_width(line) + CALLED_BY.len() + measure_text_width(&frame) + 4 <= width;
        match (fits, is_last) {
            (true, _) => line.extend([CALLED_BY, &frame]),
            (false, false) => lines.push(format!("{INDENT}{CALLED_BY}{frame}")),
            (false, true) => {
                line.extend([CALLED_BY, "…"]);
                break;
            }
        }
    }
    lines
}
