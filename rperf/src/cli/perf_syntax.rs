//! Reads what perf's parser takes and clap's does not: flags that change nothing here, abbreviations,
//! and `--no-` before any switch.
//!
//! Each is looked up only once clap has stumbled over it. So it costs other runs nothing, and is in no
//! help, man page or completion.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap::builder::PossibleValuesParser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Command, Parser};

use super::accepted::{self, Takes};
use super::unsupported;

enum Meaning {
    /// One of the command's own flags, by its id.
    Own(String),
    /// The opposite of one of its own switches.
    Undoes(String),
    Ignored(Takes),
    Refused,
}

pub fn parse<Cli: Parser>(words: &[OsString]) -> Result<Cli, clap::Error> {
    let name = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    let (mut words, mut added) = (words.to_vec(), Vec::<Arg>::new());
    loop {
        let mut cli = Cli::command();
        if !added.is_empty() {
            cli = cli.mut_subcommand(name, |command| command.args(&added));
        }
        let error = match cli.try_get_matches_from_mut(&words) {
            Ok(mut matches) => {
                return Cli::from_arg_matches_mut(&mut matches).map_err(|it| it.format(&mut cli));
            }
            Err(error) => error,
        };
        let (ErrorKind::UnknownArgument, Some(ContextValue::String(typed)), Some(command)) =
            (error.kind(), error.get(ContextKind::InvalidArg), cli.find_subcommand(name))
        else {
            return Err(error);
        };
        let known = meanings(command);
        // After `--`, it is no flag.
        if added.iter().any(|arg| arg.get_id() == typed.as_str()) {
            return Err(error);
        } else if let Some((_, meaning)) = known.iter().find(|(flag, _)| flag == typed) {
            added.push(match meaning {
                Meaning::Ignored(takes) => hidden(typed, *takes),
                Meaning::Undoes(id) => {
                    hidden(typed, Takes::Nothing).overrides_with(&*id.clone().leak())
                }
                Meaning::Own(_) | Meaning::Refused => return Err(error),
            });
        } else if !in_full(typed, &known).is_some_and(|flag| respell(&mut words, typed, flag)) {
            return Err(error);
        }
    }
}

/// Every flag that the command knows of. Of two with one spelling, the first counts.
fn meanings(command: &Command) -> Vec<(String, Meaning)> {
    let Some(ignored) = accepted::flags(command.get_name()) else { return Vec::new() };
    let (mut all, mut opposites) = (Vec::new(), Vec::new());
    for arg in command.get_arguments() {
        let (id, is_switch) =
            (arg.get_id(), matches!(arg.get_action(), ArgAction::SetTrue | ArgAction::Count));
        for long in arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default()) {
            all.push((format!("--{long}"), Meaning::Own(id.to_string())));
            let undoing = opposites_of(long).filter(|_| is_switch);
            opposites.extend(undoing.map(|flag| (flag, Meaning::Undoes(id.to_string()))));
        }
    }
    let refused = unsupported::flags(command.get_name()).map(|flag| (flag, Meaning::Refused));
    for (flag, meaning) in ignored.map(|(it, takes)| (it, Meaning::Ignored(takes))).chain(refused) {
        all.push((flag.to_owned(), meaning));
        // What rperf never does can be turned off. What it always does has a row that refuses that.
        let undoing = flag.strip_prefix("--").into_iter().flat_map(opposites_of);
        opposites.extend(undoing.map(|flag| (flag, Meaning::Ignored(Takes::Nothing))));
    }
    all.extend(opposites);
    all
}

/// perf takes both `--inherit` and `--no-no-inherit`.
fn opposites_of(long: &str) -> impl Iterator<Item = String> + use<> {
    [format!("--no-{long}")].into_iter().chain(long.strip_prefix("no-").map(|it| format!("--{it}")))
}

/// The one flag that starts so.
fn in_full<'a>(typed: &str, known: &'a [(String, Meaning)]) -> Option<&'a str> {
    let mut fitting = known.iter().filter(|(flag, _)| flag.starts_with(typed));
    let (first, meaning) = fitting.next().filter(|_| typed.starts_with("--"))?;
    let is_same = |(flag, other): &(String, Meaning)| {
        flag == first || matches!((meaning, other), (Meaning::Own(a), Meaning::Own(b)) if a == b)
    };
    fitting.all(is_same).then_some(first)
}

/// Says whether it found the abbreviation.
fn respell(words: &mut [OsString], typed: &str, flag: &str) -> bool {
    let found = words.iter_mut().find_map(|word| {
        let value = word.as_bytes().strip_prefix(typed.as_bytes())?;
        let whole = matches!(value, [] | [b'=', ..]).then(|| [flag.as_bytes(), value].concat())?;
        Some((word, whole))
    });
    found.map(|(word, whole)| *word = OsString::from_vec(whole)).is_some()
}

fn hidden(flag: &str, takes: Takes) -> Arg {
    // clap keeps its names for ever.
    let flag: &'static str = flag.to_owned().leak();
    let arg = match flag.strip_prefix("--") {
        Some(long) => Arg::new(flag).long(long),
        None => Arg::new(flag).short(flag.chars().nth(1)),
    };
    let arg = arg.hide(true);
    match takes {
        Takes::Nothing => arg.action(ArgAction::SetTrue),
        Takes::Value => arg.value_name("VALUE"),
        Takes::AttachedValue => arg.value_name("VALUE").num_args(0..=1).require_equals(true),
        Takes::OneOf(values) => {
            arg.value_name("VALUE").value_parser(PossibleValuesParser::new(values.split('|')))
        }
    }
}
