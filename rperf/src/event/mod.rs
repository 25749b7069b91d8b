//! Events: their names, and how often to sample them.

mod catalogue;
mod rate;

pub use rate::{Frequency, Rate, whole_number};

use crate::error::{Error, Result};
use crate::sys::perf_event::{self, Attributes, abi};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The name to show, with its modifiers.
    pub name: String,
    pub kind: u32,
    pub config: u64,
    /// Whether it counts in user space.
    pub user: bool,
    /// Whether it counts in the kernel.
    pub kernel: bool,
}

impl Event {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        let refuse = |cause: &str| Error::usage(format!("cannot sample `{text}`: {cause}"));
        if text.contains([',', '{']) {
            return Err(refuse("a profile is of one event").hint("give `-e` one event"));
        }
        let (name, modifiers) = text.split_once(':').unwrap_or((&text, ""));
        let Some(entry) = catalogue::find(name) else {
            return Err(refuse("no such event").hint(match catalogue::nearest(name) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("the events are {}", catalogue::names().join(", ")),
            }));
        };
        if let Some(unknown) = modifiers.chars().find(|letter| !"uk".contains(*letter)) {
            return Err(refuse(&format!("`{unknown}` is not a modifier"))
                .hint("`:u` samples user space only, and `:k` the kernel only"));
        }
        Ok(Self {
            kind: entry.kind,
            config: entry.config.into(),
            user: modifiers.is_empty() || modifiers.contains('u'),
            kernel: modifiers.is_empty() || modifiers.contains('k'),
            name: text,
        })
    }

    /// Whether it counts nanoseconds.
    pub fn is_clock(&self) -> bool {
        let clocks = [abi::PERF_COUNT_SW_CPU_CLOCK, abi::PERF_COUNT_SW_TASK_CLOCK];
        self.kind == abi::PERF_TYPE_SOFTWARE && clocks.map(u64::from).contains(&self.config)
    }

    pub fn sampled_at(&self, rate: Rate) -> Attributes {
        let mut attributes = perf_event::attributes(self.kind, self.config);
        // A clock runs on in the mode that is left out, and the samples that the kernel then held
        // back would look lost. So the program gets them all, and chooses.
        if !self.is_clock() {
            attributes.set_exclude_user((!self.user).into());
            attributes.set_exclude_kernel((!self.kernel).into());
        }
        match rate {
            Rate::Frequency(hertz) => {
                attributes.set_freq(1);
                attributes.sample_freq = hertz;
            }
            Rate::Period(period) => attributes.sample_period = period,
        }
        attributes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_and_letter_case_give_the_same_event() {
        let encodings = ["context-switches", "cs", " CS "].map(|text| {
            let event = Event::parse(text).unwrap();
            (event.kind, event.config)
        });
        assert_eq!(encodings, [(1, 3); 3]);
    }

    #[test]
    fn modifiers_choose_the_modes() {
        let modes = ["cycles", "cycles:u", "cycles:k", "cycles:uk"].map(|text| {
            let event = Event::parse(text).unwrap();
            (event.user, event.kernel)
        });
        assert_eq!(modes, [(true, true), (true, false), (false, true), (true, true)]);
    }
}
