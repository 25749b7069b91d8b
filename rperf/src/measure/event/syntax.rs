//! Parses an `-e` list into tokens, each with its position for error messages.
//!
//! ```text
//! list  = item ("," item)*
//! item  = event | [name] "{" event ("," event)* "}" [":" modifiers]
//! event = words | words "/" [term ("," term)*] "/" [modifiers]
//! term  = name ["=" value]
//! ```

use std::ops::Range;

use crate::base::error::Error;

/// The longest list. The kernel allows no longer argument.
const LONGEST: usize = 128 << 10;

/// A token of the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Its offset in the list.
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn whole(text: &'a str) -> Self {
        Self { text, start: 0 }
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        Self { start: self.start + range.start, text: &self.text[range] }
    }

    pub fn skip(self, bytes: usize) -> Self {
        self.slice(bytes..self.text.len())
    }

    /// What is before the first `separator`, and what is after it if there is one.
    pub fn split(self, separator: char) -> (Self, Option<Self>) {
        match self.text.find(separator) {
            Some(at) => (self.slice(0..at), Some(self.skip(at + separator.len_utf8()))),
            None => (self, None),
        }
    }

    fn trim(self) -> Self {
        let rest = self.skip(self.text.len() - self.text.trim_start().len());
        rest.slice(0..rest.text.trim_end().len())
    }

    /// Decimal, or hexadecimal after `0x`.
    pub fn number(self) -> Result<u64, SyntaxError> {
        let digits = self.text.strip_prefix("0x").or_else(|| self.text.strip_prefix("0X"));
        digits.map_or_else(|| self.text.parse(), |digits| u64::from_str_radix(digits, 16)).map_err(
            |_| {
                self.mistake(format!("`{}` is not a number of up to 64 bits", self.text))
                    .hint("write it in decimal, or in hexadecimal after `0x`")
            },
        )
    }

    pub fn mistake(self, cause: impl Into<String>) -> SyntaxError {
        SyntaxError {
            place: self.start..self.start + self.text.len(),
            cause: cause.into(),
            hint: None,
        }
    }
}

#[derive(Debug)]
pub struct SyntaxError {
    place: Range<usize>,
    pub cause: String,
    hint: Option<String>,
}

impl SyntaxError {
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn in_text(self, text: &str) -> Error {
        let hint = self
            .hint
            .unwrap_or_else(|| "`rperf list` shows the events and their syntax".to_owned());
        Error::usage(format!("bad event: {}", self.cause)).pointing_at(text, self.place).hint(hint)
    }
}

#[derive(Debug)]
pub struct ListItem<'a> {
    pub events: Vec<EventSyntax<'a>>,
    pub is_group: bool,
    /// The group's modifiers.
    pub modifiers: Option<Token<'a>>,
}

/// One event as it was written.
#[derive(Debug)]
pub struct EventSyntax<'a> {
    pub all: Token<'a>,
    /// All that is before the terms. Without terms, it may end in modifiers.
    pub head: Token<'a>,
    pub terms: Option<Vec<Term<'a>>>,
    /// The modifiers after the terms.
    pub modifiers: Option<Token<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Term<'a> {
    pub name: Token<'a>,
    pub value: Option<Token<'a>>,
}

pub fn parse(text: &str) -> Result<Vec<ListItem<'_>>, SyntaxError> {
    let mut rest = Token::whole(text);
    if text.len() > LONGEST {
        return Err(rest.slice(0..0).mistake(format!("the list is longer than {LONGEST} bytes")));
    }
    let mut items = Vec::new();
    loop {
        items.push(item(&mut rest)?);
        match take_mark(&mut rest) {
            None => return Ok(items),
            Some(mark) if mark.text == "," => {}
            Some(mark) => return Err(mark.mistake(format!("`{}` is out of place", mark.text))),
        }
    }
}

/// Reads a list of terms, such as `event=0x3c,inv,name='a,b'`.
pub fn terms(mut rest: Token<'_>) -> Result<Vec<Term<'_>>, SyntaxError> {
    let mut terms = Vec::new();
    let mut more = !rest.text.trim().is_empty();
    while more {
        let mut quoted = false;
        let term = take_until(&mut rest, |letter| {
            quoted ^= letter == '\'';
            letter == ',' && !quoted
        });
        let (name, value) = term.split('=');
        let (name, value) = (name.trim(), value.map(Token::trim));
        if let Some(missing) =
            [Some(name), value].into_iter().flatten().find(|word| word.text.is_empty())
        {
            return Err(missing
                .mistake("a term is incomplete")
                .hint("write terms like `cpu/event=0x3c,umask=0/`"));
        }
        terms.push(Term { name, value });
        more = take_mark(&mut rest).is_some();
    }
    Ok(terms)
}

fn item<'a>(rest: &mut Token<'a>) -> Result<ListItem<'a>, SyntaxError> {
    let mut ahead = *rest;
    // A group may have a name, which nothing shows.
    take_until(&mut ahead, |letter| ",{}/".contains(letter));
    let Some(brace) = take_mark(&mut ahead).filter(|mark| mark.text == "{") else {
        return Ok(ListItem { events: vec![event(rest)?], is_group: false, modifiers: None });
    };
    *rest = ahead;
    let mut events = Vec::new();
    loop {
        events.push(event(rest)?);
        match take_mark(rest) {
            Some(mark) if mark.text == "," => {}
            Some(mark) if mark.text == "}" => break,
            Some(mark) => return Err(mark.mistake("a group cannot hold another")),
            None => {
                return Err(brace
                    .mistake("this group is never closed")
                    .hint("write it like `'{cycles,instructions}'`"));
            }
        }
    }
    let after = take_until(rest, |letter| ",{}".contains(letter)).trim();
    match after.split(':') {
        (before, modifiers) if before.text.is_empty() => {
            Ok(ListItem { events, is_group: true, modifiers })
        }
        (before, _) => Err(before.mistake("only `:` and modifiers may follow a group")),
    }
}

fn event<'a>(rest: &mut Token<'a>) -> Result<EventSyntax<'a>, SyntaxError> {
    let start = *rest;
    // The slash of a breakpoint comes before its length.
    let is_breakpoint =
        start.trim().text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("mem:"));
    let head =
        take_until(rest, |letter| ",{}".contains(letter) || (letter == '/' && !is_breakpoint))
            .trim();
    if head.text.is_empty() {
        return Err(head.mistake("an event's name is missing"));
    }
    if !rest.text.starts_with('/') {
        return Ok(EventSyntax { all: head, head, terms: None, modifiers: None });
    }
    let (inside, Some(after)) = rest.skip(1).split('/') else {
        return Err(rest
            .slice(0..1)
            .mistake("these terms are never closed")
            .hint("end them with `/`, as in `msr/tsc/`"));
    };
    *rest = after;
    let modifiers = take_until(rest, |letter| ",{}".contains(letter)).trim();
    Ok(EventSyntax {
        all: start.slice(0..rest.start - start.start).trim(),
        head,
        terms: Some(terms(inside)?),
        modifiers: (!modifiers.text.is_empty())
            .then(|| modifiers.skip(modifiers.text.starts_with(':').into())),
    })
}

fn take_until<'a>(rest: &mut Token<'a>, stop: impl FnMut(char) -> bool) -> Token<'a> {
    let end = rest.text.find(stop).unwrap_or(rest.text.len());
    let taken = rest.slice(0..end);
    *rest = rest.skip(end);
    taken
}

/// Takes the punctuation that `take_until` stopped at.
fn take_mark<'a>(rest: &mut Token<'a>) -> Option<Token<'a>> {
    let mark = (!rest.text.is_empty()).then(|| rest.slice(0..1))?;
    *rest = rest.skip(1);
    Some(mark)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::measure::event::Machine;

    #[test]
    fn commas_inside_terms_and_groups_do_not_end_an_item() {
        let items = parse("cs, cpu/event=1,name='a,b'/u,g{a, mem:0x10/8:w}:k").unwrap();
        let events: Vec<Vec<_>> = items
            .iter()
            .map(|item| item.events.iter().map(|event| event.all.text).collect())
            .collect();
        assert_eq!(
            events,
            [vec!["cs"], vec!["cpu/event=1,name='a,b'/u"], vec!["a", "mem:0x10/8:w"]]
        );
        assert_eq!(items[1].events[0].terms.as_ref().unwrap()[1].value.unwrap().text, "'a,b'");
        assert_eq!(items[2].modifiers.unwrap().text, "k");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

        #[test]
        fn any_text_gives_events_or_a_place_within_it(
            text in "(cs|cycles|mem:|0x|r|3|software|config|name|LLC|-loads|[,{}/=:'*u é\\[]){0,9}",
        ) {
            let machine = Machine { tracefs: Err("none".to_owned()).into(), ..Machine::default() };
            match machine.parse(&text) {
                Ok(groups) => prop_assert!(!groups.is_empty() && groups.iter().all(|group| !group.is_empty())),
                Err(error) => prop_assert!(text.get(error.context.unwrap().1).is_some()),
            }
        }
    }
}
