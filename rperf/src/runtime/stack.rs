//! A runtime's frames, and their places among the native ones.

use std::sync::Arc;

use rperf_common::runtime::{ENDS_GROUP, Ending};

use super::function::{Lines, Texts};
use super::list;
use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::binary::held::HeldBytes;
use crate::binary::script::ScriptFunction;
use crate::model::profile::missing::Missing;

/// What a function's id stands for.
pub struct Definition {
    function: Arc<ScriptFunction>,
    lines: Lines,
    _held: HeldBytes,
}

impl Definition {
    /// Reads a function's record, and gives its id too.
    pub fn of(record: &[u8]) -> Option<(u64, Self)> {
        let texts = Texts::of(record)?;
        let frames = list::by_id(texts.head.language)?;
        let (name, lines) = ((frames.name_function)(&texts), (frames.read_lines)(&texts));
        let name = if name.is_empty() { "[unnamed]".to_owned() } else { name };
        let function = ScriptFunction::new(frames.name, name, texts.file, texts.head.first_line)?;
        Some((texts.head.id, Self { function, _held: HeldBytes::take(lines.size())?, lines }))
    }
}

/// The frames of one walk.
pub struct RuntimeStack {
    /// `None` if there was no walk.
    language: Option<&'static str>,
    /// The innermost first.
    frames: Vec<Address>,
    /// The index in `frames` after each group.
    groups: Vec<usize>,
    /// Why there are no more.
    missing: Option<Missing>,
    /// Whether the first frame stands for unknown ones, which may be in any number of groups.
    is_open: bool,
}

/// A native frame of the interpreter's loop.
#[derive(Clone, Copy)]
struct LoopCall {
    depth: usize,
    /// How many other files' runs of frames lie inside it.
    stretch: usize,
}

impl RuntimeStack {
    /// For a sample whose runtime has not been walked, if it has one.
    pub fn unwalked(cause: Missing) -> Self {
        Self {
            language: None,
            frames: Vec::new(),
            groups: Vec::new(),
            missing: Some(cause),
            is_open: false,
        }
    }

    /// `frames` are as [`rperf_common::runtime::FrameSink::push`] got them.
    pub fn new<'a>(
        language: u64,
        frames: &[[u64; 2]],
        ending: Ending,
        definition: impl Fn(u64) -> Option<&'a Definition>,
    ) -> Self {
        let missing = match ending {
            Ending::Whole => None,
            Ending::NoThread => Some(Missing::NoThread),
            Ending::TooDeep => Some(Missing::TooDeep),
            Ending::Unreadable => Some(Missing::Unreadable),
            Ending::Invalid => Some(Missing::Invalid),
            Ending::Unsent => Some(Missing::Unnamed),
        };
        let language = list::by_id(language).map(|it| it.name);
        let mut stack = Self { language, missing, ..Self::unwalked(Missing::NotYet) };
        // What led to a wild pointer or round a cycle may be no frame either.
        let is_sound = !matches!(ending, Ending::Invalid | Ending::Unreadable);
        for &[function, position] in frames.iter().filter(|_| is_sound) {
            if function != 0 {
                let Some(Definition { function, lines, .. }) = definition(function) else {
                    stack.missing = Some(Missing::Unnamed);
                    break;
                };
                let offset = lines.at(position as u32).into();
                stack.frames.push(Address { code: Code::Script(Arc::clone(function)), offset });
            }
            stack.groups.extend((position & ENDS_GROUP != 0).then_some(stack.frames.len()));
        }
        // The last group ends with the frames, whether or not the walk has seen its mark.
        stack.groups.retain(|&end| end < stack.frames.len());
        stack.groups.extend((!stack.frames.is_empty()).then_some(stack.frames.len()));
        stack
    }

    /// The frames, if the walk has reached their root.
    pub fn whole(&self) -> Option<&[Address]> {
        self.missing.is_none().then_some(&self.frames)
    }

    /// The outermost `count` frames. The innermost of those loses its line unless it `has_line`. With a
    /// `cause`, a frame for the missing ones lies inside them.
    #[must_use]
    pub fn outer(&self, count: usize, has_line: bool, cause: Option<Missing>) -> Self {
        let marker =
            self.language.zip(cause).map(|(language, it)| Address::of(Code::Missing(language, it)));
        let (dropped, added) = (self.frames.len() - count, usize::from(marker.is_some()));
        let mut frames: Vec<Address> =
            marker.into_iter().chain(self.frames[dropped..].iter().cloned()).collect();
        if let Some(innermost) = frames.get_mut(added).filter(|_| !has_line) {
            innermost.offset = 0;
        }
        let groups =
            self.groups.iter().filter(|&&end| end > dropped).map(|end| end - dropped + added);
        Self { frames, groups: groups.collect(), is_open: added != 0, ..*self }
    }

    /// Puts each group of frames into `native`, as the callers of the call of the loop that runs it.
    /// `is_whole` tells whether the native frames reach their root.
    pub fn merge_into(&self, native: &mut CallChain, is_whole: bool) {
        let own = |code: &Code| {
            let is_own = |language| self.language.is_none_or(|own| own == language);
            code.interpreter()
                .filter(|it| is_own(it.language))
                .map(|it| (it.language, it.walk.is_some()))
        };
        let found = native.runs().find_map(|(code, _)| own(code));
        // A stack that is whole and outside the interpreter is not the one that its frames belong to.
        let hidden = self.language.filter(|_| !is_whole).map(|language| (language, true));
        let Some((language, is_known)) = found.or(hidden) else { return };
        let calls = loop_calls(native, language);
        if self.frames.is_empty() && (calls.is_empty() || self.missing.is_none()) {
            return;
        }
        let mut places = self.places(&calls, is_whole && !has_switcher(native, language));
        // Groups whose calls are not there go outside the last that is, or else inside the root.
        let rest = if is_whole {
            places.last().copied().or_else(|| innermost(native, language))
        } else {
            None
        };
        places.resize(self.groups.len().max(1), rest.unwrap_or(native.len()));
        let cause = if is_known { self.missing } else { Some(Missing::UnknownVersion) };
        let marker = cause.map(|cause| Address::of(Code::Missing(language, cause)));
        *native = self.merged(native, &places, marker);
    }

    /// For each group that has a call of the loop, how many native frames lie inside it.
    fn places(&self, calls: &[LoopCall], may_skip: bool) -> Vec<usize> {
        if self.frames.is_empty() {
            return calls.last().map(|call| call.depth + 1).into_iter().collect();
        }
        if self.is_open && may_skip {
            let outer = &calls[calls.len().saturating_sub(self.groups.len())..];
            return outer.iter().map(|call| call.depth + 1).collect();
        }
        // A call may have yet to push its first frame, and Perl nests its loop to catch exceptions.
        let mut spare = calls.len().saturating_sub(self.groups.len());
        if !may_skip || self.missing.is_some() {
            spare = 0;
        }
        let nested = calls.windows(2).filter(|pair| pair[0].stretch == pair[1].stretch).count();
        let is_first_empty = spare > nested;
        let running = calls.iter().enumerate().filter(|&(index, call)| {
            let is_nested = calls.get(index + 1).is_some_and(|outer| outer.stretch == call.stretch);
            let is_spare = spare > 0 && (is_nested || index == 0 && is_first_empty);
            spare -= usize::from(is_spare);
            !is_spare
        });
        running.take(self.groups.len()).map(|(_, call)| call.depth + 1).collect()
    }

    fn merged(&self, native: &CallChain, places: &[usize], marker: Option<Address>) -> CallChain {
        let mut merged = CallChain::with_capacity(native.len() + self.frames.len() + 2);
        let (mut inside, mut added) = (0, 0);
        let ends = self.groups.iter().copied().chain([0]);
        for (&place, end) in places.iter().zip(ends) {
            merged.push_part(native, inside..place);
            merged.extend(self.frames[added..end].iter().cloned());
            (inside, added) = (place, end);
        }
        merged.extend(marker);
        merged.push_part(native, inside..native.len());
        merged
    }
}

/// The innermost first.
fn loop_calls(native: &CallChain, language: &str) -> Vec<LoopCall> {
    let (mut calls, mut depth, mut stretch) = (Vec::new(), 0, 0);
    for (code, offsets) in native.runs() {
        match code.interpreter().filter(|it| it.language == language) {
            Some(interpreter) => {
                let is_loop = |offset: &u64| interpreter.loops.iter().any(|it| it.contains(offset));
                let own = (depth..).zip(offsets).filter(|(_, offset)| is_loop(offset));
                calls.extend(own.map(|(depth, _)| LoopCall { depth, stretch }));
            }
            None => stretch += usize::from(matches!(code, Code::File(_))),
        }
        depth += offsets.len();
    }
    calls
}

/// How many frames lie inside the interpreter's innermost, that one included.
fn innermost(native: &CallChain, language: &str) -> Option<usize> {
    let is_own = |it: Address| it.code.interpreter().is_some_and(|it| it.language == language);
    native.addresses().position(is_own).map(|depth| depth + 1)
}

/// Whether the outer calls of the loop may be those of another of the runtime's stacks.
fn has_switcher(native: &CallChain, language: &str) -> bool {
    let Some(switcher) = list::walked().find(|it| it.name == language).and_then(|it| it.switcher)
    else {
        return false;
    };
    native.runs().any(|(code, _)| {
        let Code::File(file) = code else { return false };
        file.path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(switcher.as_bytes()))
    })
}
