//! Why samples were lost or stacks truncated, in words.

use crate::base::text::count;
use crate::model::hist::tally::Misses;

/// The words for a cause, from its key in JSON.
pub fn explain(key: &'static str) -> &'static str {
    match key {
        "ring_full" => "the ring buffer was full",
        "undefined" => "their stacks never arrived",
        "unsampled" => "the kernel never delivered them",
        "full" => "a table in the kernel was full",
        "moved" => "the kernel moved their pages",
        "skipped" => "another probe was running on their CPU",
        "unpaired" => "a start or an end had no partner",
        "too_deep" => "too many frames",
        "no_table" => "no unwind information",
        "unsupported_rule" => "unsupported unwind rule",
        "unreadable_memory" => "unreadable stack memory",
        "behind" => "rperf fell behind",
        "not_yet" => "rperf had yet to recognise the runtime",
        "unknown_version" => "an unknown version",
        "no_access" => "eBPF could not read them",
        "no_thread" => "the runtime had no record of the thread",
        "absent_page" => "their memory could not be read",
        "half_built" => "a frame was half built",
        "unnamed" => "a name never arrived",
        "unsteady" => "the inner ones change too often to be read without eBPF",
        "unmounted" => "a virtual thread's older ones were in the heap",
        other => other,
    }
}

/// Joins the descriptions of losses.
pub fn list(losses: &[String]) -> String {
    if losses.is_empty() { "none lost".to_owned() } else { losses.join("; ") }
}

/// What a trace has lost.
pub fn misses(lost: Misses) -> String {
    let lost = lost.by_cause().into_iter().filter(|(_, number)| *number > 0);
    let lost = lost.map(|(cause, it)| format!("{} lost ({})", count(it), explain(cause)));
    list(&lost.collect::<Vec<String>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::profile::Losses;
    use crate::model::profile::truncation::TRUNCATION_NAMES;

    #[test]
    fn every_cause_has_words() {
        let losses = Losses::default().by_cause().into_iter().chain(Misses::default().by_cause());
        for key in losses.map(|(key, _)| key).chain(TRUNCATION_NAMES) {
            assert_ne!(explain(key), key);
        }
    }
}
