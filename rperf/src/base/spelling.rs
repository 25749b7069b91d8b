//! Spelling hints for unknown names.

use indexmap::IndexSet;

/// The similarity, out of 1, from which one name is taken for a typo of another.
const ALIKE: f64 = 0.66;

/// A candidate this far behind the best is offered too.
const AS_GOOD: f64 = 0.02;

/// No event's name is longer, and comparing takes time in proportion.
const LONGEST: usize = 128;

/// A "did you mean" for the few candidates that are most like `name`, if any is close.
pub fn nearest(name: &str, candidates: impl Iterator<Item = String>) -> Option<String> {
    let name = Some(name.to_ascii_lowercase()).filter(|name| name.len() <= LONGEST)?;
    let likeness = |candidate: &str| {
        let candidate = candidate.to_ascii_lowercase();
        // A tracepoint's subsystem is easy to forget.
        let forms = [&candidate, candidate.rsplit(':').next().unwrap_or_default()];
        forms
            .map(|form| strsim::normalized_damerau_levenshtein(&name, form))
            .into_iter()
            .fold(0.0, f64::max)
    };
    // Names that differ so much in length cannot be alike, and most tracepoints' are long.
    let is_close = |candidate: &String| {
        let short = candidate.len() - candidate.find(':').unwrap_or(0);
        short <= name.len() * 2 && name.len() <= candidate.len() * 2
    };
    let scored = candidates
        .filter(is_close)
        .map(|candidate| (likeness(&candidate), candidate))
        .filter(|(score, _)| *score >= ALIKE);
    let mut scored: Vec<(f64, String)> = scored.collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = scored.first()?.0;
    let near = scored.iter().take_while(|(score, _)| best - score <= AS_GOOD);
    let near: IndexSet<String> = near.map(|(_, name)| format!("`{name}`")).collect();
    Some(format!("did you mean {}?", near.into_iter().take(3).collect::<Vec<_>>().join(" or ")))
}

/// [`nearest`], if there is one, followed by `advice`.
pub fn nearest_and(name: &str, candidates: impl Iterator<Item = String>, advice: &str) -> String {
    nearest(name, candidates).map_or_else(|| advice.to_owned(), |near| format!("{near} {advice}"))
}
