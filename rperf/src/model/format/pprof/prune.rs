//! Takes out the frames that a file's `drop_frames` names.

use crate::model::profile::{LocationId, Profile};

/// Removes from each stack the outermost dropped function and its callees, unless nothing would be
/// left.
pub fn prune(profile: &mut Profile, is_dropped: impl Fn(&str) -> bool) {
    let names = profile.functions.iter().map(|function| without_parameters(&function.name));
    let functions: Vec<bool> = names.map(is_dropped).collect();
    // For each location with a dropped function: 1 if the location itself goes, or 0 if only its
    // inlined lines do.
    let cuts = profile.locations.iter_mut().map(|location| {
        let last = location.lines.iter().rposition(|line| functions[line.function.0 as usize])?;
        let is_own = last + 1 == location.lines.len();
        location.lines.drain(..if is_own { 0 } else { last + 1 });
        Some(usize::from(is_own))
    });
    let cuts: Vec<Option<usize>> = cuts.collect();
    let cut = |at: &LocationId| cuts[at.0 as usize];
    for stack in &mut profile.stacks {
        let outermost_kept = stack.iter().rposition(|at| cut(at).is_none()).unwrap_or(0);
        let mut callees = stack[..outermost_kept].iter().enumerate().rev();
        if let Some(first) = callees.find_map(|(depth, at)| Some(depth + cut(at)?)) {
            *stack = stack[first..].into();
        }
    }
}

fn without_parameters(name: &str) -> &str {
    let is_part_of_name = |at: usize| {
        name[at..].starts_with("(anonymous namespace)") || name[..at].ends_with("operator")
    };
    let end = name.match_indices('(').map(|(at, _)| at).find(|&at| !is_part_of_name(at));
    &name[..end.unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::format::folded;

    #[test]
    fn a_dropped_frame_takes_its_callees_along() {
        let mut profile = folded::read("new;main;new(int);malloc 1\nnew 1\n").unwrap();
        prune(&mut profile, |name| name == "new");
        assert_eq!(profile.stacks.iter().map(|it| it.len()).collect::<Vec<_>>(), [2, 1]);
    }

    #[test]
    fn an_inlined_one_leaves_its_holder() {
        let mut profile = folded::read("main;make;malloc 1\nnew 1\n").unwrap();
        let (holder, inlined) = (profile.stacks[0][1], profile[profile.stacks[1][0]].lines[0]);
        profile.locations[holder.0 as usize].lines.insert(0, inlined);
        prune(&mut profile, |name| name == "new");
        assert_eq!((profile.stacks[0][0], profile[holder].lines.len()), (holder, 1));
    }
}
