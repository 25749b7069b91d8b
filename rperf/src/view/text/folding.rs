//! Chooses the frames of a stack that are worth a screen's room.

use crate::model::query::paths::{Authorship, CallPath};
use crate::model::query::summary::ShownFrame;

/// A run of libraries' frames that is longer keeps only its ends.
const LONGEST_RUN: usize = 3;
/// No screen has room for more frames of one stack.
const MOST_FRAMES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Hidden,
    Library,
    Own,
    /// The leaf, the innermost frame of the user's own, and those that tell the stack from others.
    Needed,
}

pub enum StackPart<'a> {
    /// With the number of times that it calls itself, plus one.
    Frame(ShownFrame<'a>, usize),
    Gap,
}

/// The innermost frame first.
pub struct Folded<'a>(Vec<(ShownFrame<'a>, usize, Worth)>);

impl<'a> Folded<'a> {
    /// `all` are the stacks that are shown with it.
    pub fn of(path: &CallPath<'a>, all: &[CallPath<'a>]) -> Self {
        // The kernel's frames and the wrappers would leave no room for a wait's site.
        let (frames, origins) = (&path.frames[path.below_site..], &path.origins[path.below_site..]);
        let mut worth = Vec::with_capacity(frames.len());
        for run in origins.chunk_by(|a, b| (*a == Authorship::Own) == (*b == Authorship::Own)) {
            let frames = &frames[worth.len()..];
            worth.extend((0..run.len()).map(|at| match run[at] {
                Authorship::Own => Worth::Own,
                _ if run.len() <= LONGEST_RUN || at == 0 || at == run.len() - 1 => Worth::Library,
                // The system call says what the kernel was asked for.
                _ if is_system_call(&frames[at]) => Worth::Library,
                _ => Worth::Hidden,
            }));
        }
        worth[0] = Worth::Needed;
        origins
            .iter()
            .position(|&it| it == Authorship::Own)
            .into_iter()
            .for_each(|at| worth[at] = Worth::Needed);
        let others = all.iter().filter(|it| (it.comm, it.state) == (path.comm, path.state));
        let mut end = origins.iter().rposition(|&it| it != Authorship::Entry).unwrap_or(0) + 1;
        for other in others.map(|it| &it.frames[it.below_site..]).filter(|&it| it != frames) {
            let shared = frames.iter().zip(other).take_while(|(a, b)| a == b).count();
            let differing = shared.min(frames.len() - 1);
            (worth[differing], end) = (Worth::Needed, end.max(differing + 1));
        }
        let mut folded: Vec<(ShownFrame, usize, Worth)> = Vec::new();
        for (&frame, worth) in frames[..end].iter().zip(worth) {
            match folded.last_mut() {
                Some((last, times, best)) if *last == frame => {
                    (*times, *best) = (*times + 1, worth.max(*best));
                }
                _ => folded.push((frame, 1, worth)),
            }
        }
        for (.., worth) in folded.iter_mut().filter(|it| it.2 != Worth::Hidden).skip(MOST_FRAMES) {
            *worth = if *worth == Worth::Needed { Worth::Needed } else { Worth::Hidden };
        }
        Self(folded)
    }

    pub fn parts(&self) -> impl Iterator<Item = StackPart<'a>> {
        let runs = self.0.chunk_by(|a, b| (a.2, b.2) == (Worth::Hidden, Worth::Hidden));
        runs.map(|run| match run[0] {
            (.., Worth::Hidden) => StackPart::Gap,
            (frame, times, _) => StackPart::Frame(frame, times),
        })
    }

    /// Hides the outermost frame that can be spared, and says whether there was one.
    pub fn drop_one(&mut self) -> bool {
        let spare = self.0.iter_mut().rfind(|it| matches!(it.2, Worth::Library | Worth::Own));
        spare.map(|it| it.2 = Worth::Hidden).is_some()
    }
}

fn is_system_call(frame: &ShownFrame) -> bool {
    frame.is_kernel && frame.name.starts_with("__") && frame.name.contains("_sys_")
}
