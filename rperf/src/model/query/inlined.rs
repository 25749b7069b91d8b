//! The inlined functions that a row's time is in.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::key::SortKey;
use super::rows::Row;
use super::summary::{Amount, Summary};
use crate::model::profile::{Line, Location, Profile};
use crate::model::wait::Layer;

/// A row needs this percent to have its inlined functions named, and each of them that one.
const LEAST_OF_ROW: f64 = 5.0;
const LEAST_OF_FUNCTION: f64 = 1.0;
const MOST_NAMED: usize = 3;

pub type InlinedParts<'a> = Vec<(&'a str, Amount)>;

impl<'a> Summary<'a> {
    /// By the index of each hot row whose time is mostly inlined code, the hottest of that code.
    pub fn inlined_in(&self, rows: &[Row<'a>]) -> HashMap<usize, InlinedParts<'a>> {
        let view = self.view;
        let is_wanted = !view.ranks_inlined
            && view.keys.contains(&SortKey::Symbol)
            && !view.keys.contains(&SortKey::Srcline);
        let is_hot =
            |(_, row): &(usize, &Row)| is_wanted && row.own.percent_of(self.total) >= LEAST_OF_ROW;
        let hot: HashMap<_, usize> = rows
            .iter()
            .enumerate()
            .filter(is_hot)
            .map(|(index, row)| ((row.context, row.code), index))
            .collect();
        let mut leaves: HashMap<_, (_, Amount)> = HashMap::default();
        for (source, amount) in self.stacks.iter().filter(|_| !hot.is_empty()) {
            let leaf = self.profile[source.stack][0];
            if self.profile[leaf].lines.len() > 1 && self.row_site(source).is_none() {
                let entry = leaves.entry((source.thread, source.cpu, leaf));
                entry.or_insert((source, Amount::default())).1 += *amount;
            }
        }
        let mut parts: HashMap<usize, HashMap<&str, Amount>> = HashMap::default();
        for ((.., leaf), (source, amount)) in leaves {
            let leaf = &self.profile[leaf];
            if let Some(&index) = hot.get(&(self.context(source), self.code(leaf))) {
                let name = &self.profile[most_telling(self.profile, leaf).function].name;
                *parts.entry(index).or_default().entry(name).or_default() += amount;
            }
        }
        let parts = parts.into_iter().filter_map(|(index, parts)| {
            let all = parts.values().fold(0u64, |sum, it| sum.saturating_add(it.weight));
            let mut parts: InlinedParts = parts.into_iter().collect();
            parts.sort_unstable_by_key(|&(name, amount)| (Reverse(amount.weight), name));
            parts.retain(|(_, amount)| amount.percent_of(self.total) >= LEAST_OF_FUNCTION);
            parts.retain(|&(name, _)| rows[index].code.symbol.is_none_or(|own| own.name != name));
            parts.truncate(MOST_NAMED);
            (all > rows[index].own.weight / 2 && !parts.is_empty()).then_some((index, parts))
        });
        parts.collect()
    }
}

/// The innermost inlined function of the user's own, or else the one that the symbol calls. The
/// innermost of all is most often some trifle of the standard library.
fn most_telling<'a>(profile: &Profile, location: &'a Location) -> &'a Line {
    let (inlined, module) =
        (&location.lines[..location.lines.len() - 1], &profile[location.module]);
    let own = inlined.iter().find(|line| Layer::of(&profile[line.function], module) >= Layer::Own);
    own.unwrap_or(&inlined[inlined.len() - 1])
}
