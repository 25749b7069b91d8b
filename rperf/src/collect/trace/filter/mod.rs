//! The syntax of `--filter`: comparisons of a field with a constant, joined by `&&`, `||` and `!`.

mod constant;
mod glob;

use std::ops::Range;

use rperf_common::trace::plan::MOST_TESTS;

pub use self::glob::{Globs, text_passes};
use crate::base::error::{Error, Result};

const DEEPEST: usize = 32;
const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];
const EXAMPLE: &str = "write it like 'count > 0 && comm == \"dd\"'";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    Equal,
    Less,
    Greater,
    SharesNoBits,
    Matches,
}

/// Each operator's relation, and whether it negates that. Longer spellings come first.
const OPERATORS: [(&str, Relation, bool); 10] = [
    ("==", Relation::Equal, false),
    ("!=", Relation::Equal, true),
    ("<=", Relation::Greater, true),
    (">=", Relation::Less, true),
    ("!~", Relation::Matches, true),
    ("=", Relation::Equal, false),
    ("<", Relation::Less, false),
    (">", Relation::Greater, false),
    ("~", Relation::Matches, false),
    ("&", Relation::SharesNoBits, true),
];

pub struct FieldComparison {
    /// Where its field and its constant are written.
    pub field: Range<usize>,
    constant: Range<usize>,
    relation: Relation,
}

enum Expression {
    Passed(usize),
    Not(Box<Expression>),
    All(Vec<Expression>),
    Any(Vec<Expression>),
}

impl Expression {
    fn holds(&self, passed: usize) -> bool {
        match self {
            Self::Passed(index) => passed >> index & 1 != 0,
            Self::Not(node) => !node.holds(passed),
            Self::All(nodes) => nodes.iter().all(|node| node.holds(passed)),
            Self::Any(nodes) => nodes.iter().any(|node| node.holds(passed)),
        }
    }
}

pub struct TraceFilter<'a> {
    pub text: &'a str,
    pub comparisons: Vec<FieldComparison>,
    /// See [`rperf_common::trace::plan::TracePlan::rejects`].
    pub rejects: [u64; (1 << MOST_TESTS) / 64],
    at: usize,
}

impl<'a> TraceFilter<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut filter = Self { text, comparisons: Vec::new(), rejects: [0; _], at: 0 };
        let node = filter.any(0)?;
        if !filter.rest().is_empty() {
            return Err(filter.expected("`&&`, `||` or the end"));
        }
        for passed in (0..1 << MOST_TESTS).filter(|&passed| !node.holds(passed)) {
            filter.rejects[passed / 64] |= 1 << (passed % 64);
        }
        Ok(filter)
    }

    pub fn mistake(&self, message: &str, place: Range<usize>) -> Error {
        Error::usage(format!("cannot read the filter: {message}")).pointing_at(self.text, place)
    }

    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    /// Takes the first of these that comes next.
    fn take(&mut self, spellings: &[&str]) -> bool {
        let rest = self.rest();
        let is_next = |spelling: &&&str| {
            let is_word =
                |text: &str| text.starts_with(|it: char| it.is_alphanumeric() || it == '_');
            rest.strip_prefix(**spelling)
                .is_some_and(|after| !(is_word(spelling) && is_word(after)))
        };
        spellings.iter().find(is_next).map(|spelling| self.at += spelling.len()).is_some()
    }

    fn expected(&mut self, what: &str) -> Error {
        let length = self.rest().split(' ').next().unwrap_or_default().len();
        self.mistake(&format!("expected {what}"), self.at..self.at + length).hint(EXAMPLE)
    }

    fn any(&mut self, depth: usize) -> Result<Expression> {
        let mut alternatives = vec![vec![self.one(depth)?]];
        loop {
            if self.take(&["||", "or"]) {
                alternatives.push(Vec::new());
            } else if !self.take(&["&&", "and"]) {
                return Ok(Expression::Any(
                    alternatives.into_iter().map(Expression::All).collect(),
                ));
            }
            let node = self.one(depth)?;
            alternatives.last_mut().expect("it starts with one").push(node);
        }
    }

    fn one(&mut self, depth: usize) -> Result<Expression> {
        if depth > DEEPEST {
            return Err(self.expected("fewer brackets"));
        } else if self.take(&["!", "not"]) {
            return Ok(Expression::Not(self.one(depth + 1)?.into()));
        } else if self.take(&["("]) {
            let node = self.any(depth + 1)?;
            return if self.take(&[")"]) { Ok(node) } else { Err(self.expected("`)`")) };
        }
        let field = self.field()?;
        let is_joint = self.rest().starts_with("&&");
        let operator =
            OPERATORS.into_iter().find(|(spelling, ..)| !is_joint && self.take(&[spelling]));
        let (_, relation, is_opposite) =
            operator.ok_or_else(|| self.expected("a comparison, such as `==`, `<` or `&`"))?;
        let constant = self.constant()?;
        if self.comparisons.len() == MOST_TESTS {
            let message = format!("it has more than {MOST_TESTS} comparisons");
            return Err(self
                .mistake(&message, field.start..constant.end)
                .hint("`--by` tells many values apart"));
        }
        // As in the kernel, a pattern that starts with `!` is negated.
        let is_negated = relation == Relation::Matches
            && self.text[constant.clone()].trim_matches(QUOTES).starts_with('!');
        self.comparisons.push(FieldComparison { field, constant, relation });
        let node = Expression::Passed(self.comparisons.len() - 1);
        Ok(if is_opposite == is_negated { node } else { Expression::Not(node.into()) })
    }

    fn field(&mut self) -> Result<Range<usize>> {
        let is_part = |it: char| it.is_ascii_alphanumeric() || "_[]:".contains(it);
        let name = self.word("a field", is_part)?;
        if &self.text[name.clone()] != "str" || !self.take(&["("]) {
            return Ok(name);
        }
        self.word("a field", is_part)?;
        if self.take(&[")"]) { Ok(name.start..self.at) } else { Err(self.expected("`)`")) }
    }

    /// A shell may have taken a string's quotes away.
    fn constant(&mut self) -> Result<Range<usize>> {
        let (rest, start) = (self.rest(), self.at);
        let Some(quote) = rest.chars().next().filter(|it| QUOTES.contains(it)) else {
            return self.word("a number or a string", |it| {
                !it.is_whitespace() && !"()&|!<>=~".contains(it)
            });
        };
        let is_end = |it: char| {
            if quote.is_ascii() { it == quote } else { !it.is_ascii() && QUOTES.contains(&it) }
        };
        let end = rest.char_indices().skip(1).find(|&(_, it)| is_end(it));
        let (end, closing) = end.ok_or_else(|| {
            self.mistake("the string has no end", start..self.text.len()).hint(EXAMPLE)
        })?;
        self.at += end + closing.len_utf8();
        Ok(start..self.at)
    }

    fn word(&mut self, what: &str, is_part: impl Fn(char) -> bool) -> Result<Range<usize>> {
        let rest = self.rest();
        let length = rest.find(|it| !is_part(it)).unwrap_or(rest.len());
        if length == 0 {
            return Err(self.expected(what));
        }
        self.at += length;
        Ok(self.at - length..self.at)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rperf_common::trace::plan::{Operand, source};

    use super::*;
    use crate::collect::trace::{Field, FieldKind};

    fn accepts(text: &str, value: i64) -> bool {
        let operand = Operand { source: source::SIGNED, size: 8, ..Operand::default() };
        let field = [Field { name: "x".into(), operand, shape: FieldKind::Number }];
        let filter = TraceFilter::parse(text).unwrap();
        let holds = |it| {
            filter.test(it, &field, &mut Globs::new()).unwrap().is_passed_by(value.cast_unsigned())
        };
        let passed: usize =
            filter.comparisons.iter().zip(0..).map(|(it, bit)| usize::from(holds(it)) << bit).sum();
        filter.rejects[passed / 64] >> (passed % 64) & 1 == 0
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_filter_means_what_it_would_in_c(
            [x, a, b, c] in [prop_oneof![-3..3i64, any::<i64>(), Just(i64::MIN), Just(i64::MAX)].boxed(), (-3..3i64).boxed(), any::<i64>().boxed(), (-3..3i64).boxed()],
        ) {
            prop_assert_eq!(accepts(&format!("x<{a}||x>={b} && !(x=={c})"), x), x < a || x >= b && x != c);
            prop_assert_eq!(accepts(&format!("(x <= {a} or x > {b}) and x & {c}"), x), (x <= a || x > b) && x & c != 0);
        }

        #[test]
        fn any_text_is_read_or_pointed_at(text in "[x0 ()!&|<=>~\"“”é*-]{0,24}") {
            if let Err(error) = TraceFilter::parse(&text) {
                prop_assert!(text.get(error.context.unwrap().1).is_some());
            }
        }
    }
}
