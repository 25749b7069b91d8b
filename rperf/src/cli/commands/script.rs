//! `rperf script`.

use clap::ValueEnum;
use log::warn;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::flags::input::{self, InputArgs};
use crate::cli::output;
use crate::model::event_names::is_tracepoint;
use crate::model::profile::Profile;
use crate::view::script::{self, ScriptField, ScriptLayout};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rperf script | inferno-collapse-perf      for a tool that reads perf's
  rperf script -F comm,ip,sym --time 2,3    some fields of one second")]
pub struct Args {
    /// What to print of comm, pid, tid, cpu, time, period, event, state, ip, sym, symoff and dso; `+pid` and
    /// `-dso` change the default, which is all but pid and state
    #[arg(short = 'F', long, value_name = "FIELDS", value_parser = fields, allow_hyphen_values = true)]
    fields: Option<Fields>,

    /// Print times to the nanosecond
    #[arg(long)]
    ns: bool,

    /// Start with comments that describe the recording
    #[arg(long)]
    header: bool,

    /// Print no hints, and not the file's name
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(false, args.quiet);
    let (mut profile, view) = args.input.read(&args.input.search.resolve()?)?;
    if args.fields.as_ref().is_some_and(|fields| fields.has_trace) {
        do_without_trace(&profile)?;
    }
    profile.retain(view.filter.compile(&profile));
    input::hint_if_empty(profile.samples().next().is_none(), &profile);
    let layout = ScriptLayout {
        fields: args.fields.clone().map_or_else(usual_fields, |fields| fields.printed),
        decimals: if args.ns { 9 } else { 6 },
        with_header: args.header,
    };
    output::print(|out| script::write(&profile, &layout, out)).map(|()| 0)
}

#[derive(Clone)]
struct Fields {
    printed: Vec<ScriptField>,
    has_trace: bool,
}

/// Recipes ask for `trace` whatever the event, and perf too leaves it out where there is no tracepoint.
fn do_without_trace(profile: &Profile) -> Result<()> {
    let Some(event) = profile.events.iter().find(|it| is_tracepoint(&it.name)) else {
        warn!("`trace` is left out, since only a tracepoint has that field");
        return Ok(());
    };
    Err(Error::usage(format!(
        "cannot print `trace`: the samples of {} are added up without their fields",
        event.name
    ))
    .hint("leave `trace` out; `rperf hist --by FIELD` counts by those fields"))
}

fn usual_fields() -> Vec<ScriptField> {
    ScriptField::value_variants()
        .iter()
        .copied()
        .filter(|&field| ![ScriptField::Pid, ScriptField::State].contains(&field))
        .collect()
}

fn fields(text: &str) -> std::result::Result<Fields, String> {
    let words: Vec<&str> = text.split([',', ' ']).filter(|word| !word.is_empty()).collect();
    let is_change = words.iter().any(|word| word.starts_with(['+', '-']));
    let mut fields = if is_change { usual_fields() } else { Vec::new() };
    let mut has_trace = false;
    for word in words {
        if word.trim_start_matches(['+', '-']).eq_ignore_ascii_case("trace") {
            has_trace = !word.starts_with('-');
            continue;
        }
        let field =
            ScriptField::from_str(word.trim_start_matches(['+', '-']), true).map_err(|_| {
                format!("there is no field `{word}`; `rperf script --help` lists the fields")
            })?;
        fields.retain(|&other| other != field);
        fields.extend((!word.starts_with('-')).then_some(field));
    }
    Ok(Fields { printed: fields, has_trace })
}
