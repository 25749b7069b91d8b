//! Finds in a JIT's map the name that an address had when it was sampled.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::lines::{self, WrittenOffsets};
use crate::os::budget;

/// An address, and how much of the map had been written at its samples.
pub type JitQuery = (u64, WrittenOffsets);

#[derive(Clone, Default)]
pub struct NameAtTime {
    name: Option<Arc<str>>,
    /// Whether other code may have been there instead.
    is_ambiguous: bool,
    /// Whether the line may predate the samples. If so, lines written after them are ignored.
    pub is_timely: bool,
}

impl NameAtTime {
    pub fn has_line(&self) -> bool {
        self.name.is_some()
    }

    pub fn into_name(self) -> Option<Arc<str>> {
        self.name.filter(|_| !self.is_ambiguous)
    }
}

/// Fills in `answers` from the map. Fails if that exceeds its owner's budget.
pub fn answer(map: &[u8], answers: &mut BTreeMap<JitQuery, NameAtTime>) -> Option<()> {
    for line in lines::parse(map) {
        budget::spend(line.name.len() as u64 + 16).ok()?;
        let name = LazyCell::new(|| Arc::<str>::from(String::from_utf8_lossy(line.name)));
        let [start, end] =
            [line.addresses.start, line.addresses.end].map(|it| (it, WrittenOffsets::default()));
        for ((_, written), answer) in answers.range_mut(start..end) {
            budget::spend(16).ok()?;
            let is_timely = line.end <= written.maybe;
            if is_timely || !answer.is_timely {
                let differs = answer.name.as_ref().is_some_and(|earlier| *earlier != *name);
                let is_ambiguous = line.end > written.surely && (answer.is_ambiguous || differs);
                *answer = NameAtTime { name: Some(Arc::clone(&name)), is_ambiguous, is_timely };
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::growth::Growth;
    use super::*;
    use crate::base::units::Timestamp;

    #[test]
    fn an_address_has_the_name_of_its_time_or_none() {
        let batches =
            [(10, "100 10 early\n200 10 only\n"), (30, "100 8 late\n"), (50, "300 4 a\n300 4 b\n")];
        let mut growth = Growth::default();
        for (time, text) in batches {
            growth.saw_no_change(Timestamp(time - 5));
            growth.saw_more(Timestamp(time), text.as_bytes());
        }
        growth.saw_no_change(Timestamp(99));
        let map: String = batches.iter().map(|(_, text)| *text).collect();
        for (address, first, last, expected) in [
            (0x104, 11, 24, Some("early")),
            (0x104, 6, 8, Some("early")),
            (0x104, 11, 28, None),
            (0x104, 27, 60, None),
            (0x104, 30, 60, Some("late")),
            (0x10c, 11, 60, Some("early")),
            (0x200, 1, 2, Some("only")),
            (0x300, 1, 2, None),
            (0x300, 50, 60, Some("b")),
            (0x400, 1, 60, None),
        ] {
            let query = (address, growth.written(address, Timestamp(first), Timestamp(last)));
            let mut answers = BTreeMap::from([(query, NameAtTime::default())]);
            answer(map.as_bytes(), &mut answers).unwrap();
            let name = answers.remove(&query).unwrap().into_name();
            assert_eq!(name.as_deref(), expected, "{address:#x} from {first} to {last}");
        }
    }
}
