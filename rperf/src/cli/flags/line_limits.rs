//! The terms of an event of `trace`, as in `sched:*switch/nr=2,max-stack=8/`.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::rc::Rc;

use glob::Pattern;

use super::rows::positive;
use super::sampling::split_events;
use crate::base::error::{Error, Result};
use crate::collect::trace::names_probe;
use crate::measure::event::ANY_CASE;

#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// The most lines of each tracepoint.
    pub lines: Option<u64>,
    pub frames: Option<usize>,
}

#[derive(Default)]
pub struct LineLimits {
    by_glob: Vec<(Pattern, Terms)>,
    /// What each tracepoint has left.
    left: HashMap<Rc<str>, Terms>,
    /// The tracepoints that may have more lines, if all that is traced has a limit.
    unfinished: Option<usize>,
}

impl LineLimits {
    /// Also gives the events of each of the `lists`, without their terms.
    pub fn parse(lists: &[String]) -> Result<(Self, Vec<Vec<String>>)> {
        let (mut limits, mut events) = (Self::default(), Vec::new());
        for mut rest in lists.iter().map(String::as_str) {
            let mut bare = Vec::new();
            while let Some(at) = ["/nr=", "/max-stack="].iter().filter_map(|it| rest.find(it)).min()
            {
                let (terms, after) =
                    rest[at + 1..].split_once('/').unwrap_or((&rest[at + 1..], ""));
                let name = rest[..at].rsplit(',').next().unwrap_or_default().trim();
                let is_tracepoint = name.contains(':') && !names_probe(name);
                let glob = Pattern::new(name).ok().filter(|_| is_tracepoint);
                let limit = glob.zip(Terms::parse(terms)).ok_or_else(|| {
                    Error::usage(format!("cannot read `{name}/{terms}/`")).hint(
                        "a tracepoint takes terms such as `sched:sched_switch/nr=2,max-stack=8/`",
                    )
                })?;
                limits.by_glob.push(limit);
                bare.push(rest[..at].to_owned());
                rest = after.trim_start_matches(',');
            }
            bare.extend((!rest.is_empty()).then(|| rest.to_owned()));
            events.push(split_events(&bare));
        }
        Ok((limits, events))
    }

    pub fn wants_stacks(&self) -> bool {
        self.by_glob.iter().any(|(_, terms)| terms.frames.is_some())
    }

    /// Takes the names of the tracepoints and probes that are traced.
    pub fn begin<'a>(&mut self, names: impl ExactSizeIterator<Item = &'a String>, has_calls: bool) {
        let all = names.len();
        for name in names {
            let own = self.by_glob.iter().rfind(|(glob, _)| glob.matches_with(name, ANY_CASE));
            self.left.extend(own.map(|(_, terms)| (name.as_str().into(), *terms)));
        }
        let limited = self.left.values().filter(|terms| terms.lines.is_some()).count();
        self.unfinished = (limited == all && !has_calls).then_some(all);
    }

    /// Counts a line, and gives its event's terms unless it is one too many.
    pub fn admit(&mut self, name: &str) -> Option<Terms> {
        let Some(terms) = self.left.get_mut(name) else { return Some(Terms::default()) };
        if let Some(lines) = &mut terms.lines {
            *lines = lines.checked_sub(1)?;
            self.unfinished = self.unfinished.map(|it| it - usize::from(*lines == 0));
        }
        Some(*terms)
    }

    /// Whether no event can have another line.
    pub fn are_reached(&self) -> bool {
        self.unfinished == Some(0)
    }
}

impl Terms {
    fn parse(text: &str) -> Option<Self> {
        text.split(',').try_fold(Self::default(), |terms, term| match term.split_once('=')? {
            ("nr", number) => {
                Some(Self { lines: Some(positive::<NonZeroU64>(number).ok()?.get()), ..terms })
            }
            ("max-stack", number) => Some(Self { frames: Some(number.parse().ok()?), ..terms }),
            _ => None,
        })
    }
}
