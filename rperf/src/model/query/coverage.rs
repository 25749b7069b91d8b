//! How many of the samples in a language's code have its frames, and why the others lack some.

use std::collections::BTreeSet;

use super::summary::Summary;
use crate::model::profile::Role;
use crate::model::profile::missing::MISSING_NAMES;

/// Numbers of samples.
#[derive(Default)]
pub struct Coverage<'a> {
    pub languages: BTreeSet<&'a str>,
    /// The samples that have all of their runtime's frames.
    pub present: u64,
    /// The others, by [`crate::model::profile::missing::Missing`].
    missing: [u64; MISSING_NAMES.len()],
}

impl Coverage<'_> {
    pub fn by_cause(&self) -> impl Iterator<Item = (&'static str, u64)> {
        MISSING_NAMES.into_iter().zip(self.missing)
    }

    /// All samples in a language's code.
    pub fn all(&self) -> u64 {
        self.missing.iter().fold(self.present, |all, &missing| all.saturating_add(missing))
    }
}

impl<'a> Summary<'a> {
    pub fn coverage(&self) -> Coverage<'a> {
        let (profile, mut coverage) = (self.profile, Coverage::default());
        // Stacks that have been cut short no longer tell.
        if profile.header.call_graph.is_none()
            || profile.modules.iter().all(|module| module.role == Role::Native)
        {
            return coverage;
        }
        for (source, amount) in &self.stacks {
            let own = profile[source.stack].iter().filter_map(|&at| {
                match &profile[profile[at].module].role {
                    Role::Script(language) => Some((language, None)),
                    Role::Missing(language) => Some((language, Some(profile[at].offset as usize))),
                    Role::Native | Role::Interpreter(_) => None,
                }
            });
            let Some((language, cause)) = own.max_by_key(|(_, cause)| *cause) else { continue };
            coverage.languages.insert(language);
            let count = match cause {
                Some(cause) => &mut coverage.missing[cause % MISSING_NAMES.len()],
                None => &mut coverage.present,
            };
            *count = count.saturating_add(amount.samples);
        }
        coverage
    }
}
