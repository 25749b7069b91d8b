//! The cgroups of `--for-each-cgroup`.

use indexmap::IndexSet;
use regex_lite::Regex;

use crate::base::error::{Error, Result};
use crate::base::text::list_items;
use crate::os::cgroups;

/// As in perf, a name with a pattern's marks stands for each cgroup whose path starts with a match.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let mut names = IndexSet::new();
    for item in list_items(list) {
        if !item.contains(['{', '[', '(', '|', '*', '+', '?', '^', '$']) {
            names.insert(item.to_owned());
            continue;
        }
        let refuse = |cause: &str| {
            Error::usage(format!("`{item}` {cause}")).hint("write it like `'system.slice/.*'`")
        };
        let pattern = Regex::new(&format!("^(?:{})", item.trim_start_matches('/')))
            .map_err(|cause| refuse(&format!("is no regular expression: {cause}")))?;
        let (root, mut found) = (cgroups::perf_event_root().unwrap_or_default(), Vec::new());
        cgroups::walk(&root, &mut |folder| {
            let path = folder.strip_prefix(&root).unwrap_or(folder).to_string_lossy();
            let path = if path.is_empty() { "/" } else { &path };
            found.extend(pattern.is_match(path).then(|| path.to_owned()));
            true
        });
        if found.is_empty() {
            return Err(refuse("matches no cgroup"));
        }
        found.sort();
        names.extend(found);
    }
    if names.is_empty() {
        return Err(Error::usage("--for-each-cgroup names no cgroup")
            .hint("give paths, such as `system.slice`"));
    }
    Ok(names.into_iter().collect())
}
