//! What the user has selected, in a form that outlasts a refresh.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use crate::model::profile::{Module, Thread};
use crate::model::query::summary::{ShownFrame, Summary};

/// Identifies a row, a function or a box across refreshes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id(u64);

impl Id {
    pub fn of(thing: impl Hash) -> Self {
        Self(FixedState::default().hash_one(thing))
    }
}

/// What a key or a menu acts on.
#[derive(Clone)]
pub struct Subject {
    /// The row's task key.
    pub context: Option<Id>,
    pub function: Option<(Id, String)>,
    pub module: Option<Module>,
    /// The thread with the most samples in it.
    pub thread: Thread,
    pub process: String,
}

impl Subject {
    /// Finds the selection's thread and module. `fits` tests a location, and `frame` is the
    /// function, if one is selected.
    pub fn find(
        summary: &Summary,
        context: Option<Id>,
        frame: Option<ShownFrame>,
        fits: impl Fn(&crate::model::profile::Location) -> bool,
    ) -> Option<Self> {
        let profile = summary.profile;
        let fitting: Vec<bool> = profile.locations.iter().map(fits).collect();
        let (mut weights, mut module) = (vec![0u64; profile.threads.len()], None);
        for (source, amount) in &summary.stacks {
            let found = profile[source.stack].iter().find(|at| fitting[at.0 as usize]);
            if let Some(&at) = found
                && context.is_none_or(|context| context == Id::of(summary.context(source)))
            {
                let weight = &mut weights[source.thread.0 as usize];
                (*weight, module) =
                    (weight.saturating_add(amount.weight), Some(profile[at].module));
            }
        }
        let (_, thread) = weights.into_iter().zip(&profile.threads).max_by_key(|(it, _)| *it)?;
        Some(Self {
            context,
            function: frame.map(|frame| (Id::of(frame), frame.name.to_owned())),
            module: Some(profile[module?].clone()),
            thread: thread.clone(),
            process: summary.process_name(thread.pid).to_owned(),
        })
    }

    pub fn is(&self, frame: &ShownFrame) -> bool {
        self.function.as_ref().is_some_and(|(id, name)| frame.name == name && Id::of(frame) == *id)
    }
}

/// Case counts only if the search has a capital.
pub fn matches(text: &str, search: &str) -> bool {
    text.contains(search)
        || !search.contains(char::is_uppercase) && text.to_lowercase().contains(search)
}
