//! The patterns of `~`, in the syntax of the kernel's filters: `*`, `?`, `[a-z]`, `[!a-z]` and `\`.

use rperf_common::trace::plan::{Glob, TracePlan};

/// The globs of one filter, which share the bits of a word for their states.
pub struct Globs {
    /// See [`TracePlan::glob_steps`].
    pub steps: [u64; 256],
    states: u32,
}

impl Globs {
    pub fn new() -> Self {
        Self { steps: [0; _], states: 0 }
    }

    /// Gives `None` if there are too few states left.
    pub fn add(&mut self, pattern: &str) -> Option<Glob> {
        let start = self.new_state()?;
        let (mut glob, mut rest) = (Glob { start, stars: 0, end: start }, pattern.as_bytes());
        while !rest.is_empty() {
            if let [b'*', after @ ..] = rest {
                (glob.stars, rest) = (glob.stars | glob.end, after);
                continue;
            }
            let (allowed, after) = letter(rest);
            (glob.end, rest) = (self.new_state()?, after);
            for (step, _) in self.steps.iter_mut().zip(allowed).filter(|(_, allowed)| *allowed) {
                *step |= glob.end;
            }
        }
        Some(glob)
    }

    fn new_state(&mut self) -> Option<u64> {
        self.states += 1;
        1u64.checked_shl(self.states - 1)
    }
}

/// The bytes that the first letter of a pattern allows, and the rest of the pattern.
fn letter(pattern: &[u8]) -> ([bool; 256], &[u8]) {
    let only = |byte: u8| std::array::from_fn(|it| it == usize::from(byte));
    match pattern {
        [b'?', rest @ ..] => ([true; _], rest),
        [b'[', rest @ ..] => class(rest).unwrap_or((only(b'['), rest)),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (only(*byte), rest),
        [] => ([false; _], pattern),
    }
}

/// The same for what follows a `[`, unless it is never closed. Its first member may be `]`.
fn class(pattern: &[u8]) -> Option<([bool; 256], &[u8])> {
    let negated = pattern.strip_prefix(b"!");
    let (mut allowed, mut rest) = ([negated.is_some(); 256], negated.unwrap_or(pattern));
    loop {
        let (members, after) = match rest {
            [first, b'-', last, after @ ..] if *last != b']' => (*first..=*last, after),
            [only, after @ ..] => (*only..=*only, after),
            [] => return None,
        };
        members.for_each(|byte| allowed[usize::from(byte)] = negated.is_none());
        if let [b']', after @ ..] = after {
            return Some((allowed, after));
        }
        rest = after;
    }
}

/// Whether a string passes the plan's test of that index, as it would in the kernel.
pub fn text_passes(plan: &TracePlan, index: usize, string: &str) -> bool {
    let test = &plan.tests[index];
    if test.glob.start != 0 {
        return matches(&test.glob, &plan.glob_steps, string);
    }
    let [wanted, mask] = [&test.text, &test.text_mask].map(bytemuck::bytes_of);
    let bytes = string.bytes().chain(std::iter::repeat(0));
    bytes.zip(wanted).zip(mask).all(|((own, wanted), mask)| (own ^ wanted) & mask == 0)
}

fn matches(glob: &Glob, steps: &[u64; 256], text: &str) -> bool {
    let step = |states, byte| glob.step(states, steps[usize::from(byte)]);
    text.bytes().fold(glob.start, step) & glob.end != 0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn each_glob_of_a_filter_matches_what_it_would_in_a_shell(
            patterns in [r"(\*?([ab?]|\[!?[ab]\]|\[a-c\]|\[\]a\])){0,3}\*?"; 2],
            text in r"[abc\]]{0,4}",
        ) {
            let mut all = Globs::new();
            let globs = patterns.each_ref().map(|it| all.add(it).unwrap());
            for (glob, pattern) in globs.iter().zip(&patterns) {
                let expected = glob::Pattern::new(pattern).unwrap().matches(&text);
                prop_assert_eq!(matches(glob, &all.steps, &text), expected);
            }
        }
    }
}
